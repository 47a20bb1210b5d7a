package ehstest_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/errorstate"
)

func TestAnOperatorResendsAndCloses(t *testing.T) {
	e := ehstest.Start(t)
	e.Consume("billing", "orders", func(context.Context, *sarama.ConsumerMessage) error { return errors.New("no such customer") })
	e.Produce(consumer.Record{Topic: "orders", Value: []byte("v")})
	e.Resend(e.Errors()[0])
	e.Close(e.Errors()[1], `a "test" order`)
	errs := e.Errors()
	if len(errs) != 2 || errs[0].State != errorstate.PermanentRetried || errs[1].State != errorstate.Deleted ||
		errs[1].ClosingReason != `a "test" order` {
		t.Errorf("got %+v", errs)
	}
}

// fatalRecorder passes on the message of Fatalf, without failing the test.
type fatalRecorder struct {
	testing.TB
	message chan string
}

func (r fatalRecorder) Fatalf(format string, args ...any) {
	r.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestARefusedActionFailsTheTest(t *testing.T) {
	recorder := fatalRecorder{t, make(chan string, 1)}
	e := ehstest.Start(recorder)
	go func() {
		defer close(recorder.message)
		e.Resend(errorstate.Error{})
	}()
	if got := <-recorder.message; !strings.Contains(got, "cannot resend") || !strings.Contains(got, "status 404") {
		t.Errorf("failed with %q", got)
	}
}
