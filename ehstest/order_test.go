package ehstest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/internal/operator"
)

func TestWaitingMessagesAreNoFailures(t *testing.T) {
	t.Parallel()
	in := ehstest.Start(t)
	var mu sync.Mutex
	var handled []string
	in.ConsumeInOrder("billing", "orders", func(_ context.Context, m *sarama.ConsumerMessage) error {
		mu.Lock()
		defer mu.Unlock()
		if string(m.Value) == "bad" {
			return consumer.Permanent(nil, "BAD", "")
		}
		handled = append(handled, string(m.Value))
		return nil
	})
	for _, value := range []string{"bad", "second", "third"} {
		in.Produce(consumer.Record{Topic: "orders", Key: []byte("k"), Value: []byte(value)})
	}
	in.Produce(consumer.Record{Topic: "orders", Key: []byte("other"), Value: []byte("free")})
	in.Advance(time.Hour)
	call := func(method, path, body string, answer any) {
		request, _ := http.NewRequestWithContext(t.Context(), method, in.URL()+"/api/v1"+path, strings.NewReader(body))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		_ = json.NewDecoder(response.Body).Decode(answer)
	}
	var overview operator.Overview
	var problems operator.GroupPage
	call(http.MethodGet, "/overview", "", &overview)
	call(http.MethodGet, "/groups", "", &problems)
	var failures int64
	for _, n := range overview.Failures.Counts {
		failures += n
	}
	got := fmt.Sprint(overview.Open, overview.Retrying, overview.Waiting, failures, problems.Total)
	if got != "1 0 2 1 1" {
		t.Errorf("open, retrying, waiting, failures and problems: %s", got)
	}

	call(http.MethodPost, "/errors/"+in.Errors()[0].ID.String()+"/close", `{"reason": "invalid"}`, nil)
	in.Settle()
	in.Produce(consumer.Record{Topic: "orders", Key: []byte("k"), Value: []byte("fourth")})
	errs := in.Errors()
	mu.Lock()
	defer mu.Unlock()
	if got := fmt.Sprint(handled, len(errs)); got != "[free second third fourth] 3" {
		t.Errorf("handled, and errors: %s", got)
	}
}
