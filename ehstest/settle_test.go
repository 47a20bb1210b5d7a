package ehstest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/errorstate"
)

func TestSettleDoesNotWaitForTheOutcomesOfAConsumerThatIsNotThere(t *testing.T) {
	t.Parallel()
	in := ehstest.Start(t)
	in.CreateTopic("orders", 1)
	in.Produce(consumer.Record{Topic: ehstest.ErrorTopic, Value: []byte("v"), Headers: []consumer.Header{
		{Key: "ehs-topic", Value: []byte("orders")}, {Key: "ehs-group", Value: []byte("billing")},
	}})
	in.Settle()
	response, err := http.Post(in.URL()+"/api/v1/operations?all=true", "application/json", strings.NewReader(`{"action": "resend"}`))
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	if outcome := in.Errors()[0].Resend.Outcome; outcome != errorstate.OutcomeWaiting {
		t.Errorf("the outcome is %q", outcome)
	}
}
