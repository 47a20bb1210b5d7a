package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
)

func message(headers ...string) *sarama.ConsumerMessage {
	m := &sarama.ConsumerMessage{Topic: "orders", Partition: 1, Offset: 7, Value: []byte("v")}
	for _, h := range headers {
		key, value, _ := strings.Cut(h, "=")
		m.Headers = append(m.Headers, &sarama.RecordHeader{Key: []byte(key), Value: []byte(value)})
	}
	return m
}

func deliver(
	t *testing.T, config consumer.Config, m *sarama.ConsumerMessage, handler consumer.Handler,
) []failure.MessageProcessingFailedEvent {
	t.Helper()
	recorder := consumer.Recorder{Config: config}
	if err := recorder.Deliver(t.Context(), handler, m); err != nil {
		t.Fatal(err)
	}
	return recorder.Reports()
}

type brokenError struct{ cause error }

func (e *brokenError) Error() string { return e.cause.Error() }
func (e *brokenError) Unwrap() error { return e.cause }

func explode() error { panic("boom") }

func TestWhatIsReported(t *testing.T) {
	down := errors.New("down")
	for want, fail := range map[string]func() error{
		"TEMPORARY|BANK|Wait.|charge: down|true": func() error {
			return fmt.Errorf("charge: %w", consumer.Temporary(down, "BANK", "Wait."))
		},
		"PERMANENT|OUTER||down|true": func() error {
			return consumer.Permanent(consumer.Temporary(down, "INNER", ""), "OUTER", "")
		},
		"TEMPORARY|JOINED||down\ndown|true":             func() error { return errors.Join(down, consumer.Temporary(down, "JOINED", "")) },
		"PERMANENT|BAD|No price.|BAD: No price.|true":   func() error { return consumer.Permanent(nil, "BAD", "No price.") },
		"UNKNOWN|UNKNOWN_ERROR||down|false":             func() error { return down },
		"UNKNOWN|UNKNOWN_ERROR||context canceled|false": func() error { return context.Canceled },
		"UNKNOWN|UNKNOWN_ERROR||<nil>|false":            func() error { return (*brokenError)(nil) },
		"UNKNOWN|PANIC||panic: boom|true":               explode,
	} {
		handler := func(context.Context, *sarama.ConsumerMessage) error { return fail() }
		f := deliver(t, consumer.Config{Group: "billing"}, message(), handler)[0].Failure
		hasStack := strings.Contains(f.StackTrace, "consumer_test.go:")
		got := fmt.Sprintf("%s|%s|%s|%s|%t", f.Temporality, f.Code, f.Description, f.Message, hasStack)
		if got != want || f.Service != "billing" || f.Code == "PANIC" && !strings.Contains(f.StackTrace, "explode()") {
			t.Errorf("got %q from %+v, want %q", got, f, want)
		}
	}
}

func TestTheReportHoldsTheOriginalWhateverTheHandlerDoes(t *testing.T) {
	identify := func(m *sarama.ConsumerMessage) (string, string) { return "Order", string(m.Value) }
	config := consumer.Config{Service: "billing", Redeliveries: 1, Identify: identify}
	var seen []string
	resent := message("a=1", "ehs-resend-id=e1", "jeap_eh_target_service=billing")
	original := deliver(t, config, resent, func(_ context.Context, m *sarama.ConsumerMessage) error {
		seen = append(seen, fmt.Sprintf("%s %d", m.Value, len(m.Headers)))
		m.Value[0], m.Headers[0].Value[0], m.Topic = 'x', 'x', "elsewhere"
		return errors.New("no")
	})[0].Original
	want := errorstate.CausingEvent{Type: "Order", ID: "v", Record: consumer.Record{
		Topic: "orders", Partition: 1, Offset: 7, Value: []byte("v"),
		Headers: []consumer.Header{
			{Key: "a", Value: []byte("1")},
			{Key: "ehs-resend-id", Value: []byte("e1")},
			{Key: "jeap_eh_target_service", Value: []byte("billing")},
		},
	}}
	if !reflect.DeepEqual(original, want) || !reflect.DeepEqual(seen, []string{"v 1", "v 1"}) {
		t.Errorf("the handler saw %q, and the report holds %+v", seen, original)
	}
}

func TestTheReportTellsNullFromEmpty(t *testing.T) {
	for _, b := range [][]byte{nil, {}} {
		m := &sarama.ConsumerMessage{Key: b, Value: b, Headers: []*sarama.RecordHeader{{Value: b}}}
		fail := func(context.Context, *sarama.ConsumerMessage) error { return errors.New("no") }
		got := deliver(t, consumer.Config{}, m, fail)[0].Original.Record
		if want := (consumer.Record{Key: b, Value: b, Headers: []consumer.Header{{Value: b}}}); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
}

func TestOnlyAResendForAnotherServiceIsSkipped(t *testing.T) {
	for headers, want := range map[string]bool{
		"a=1": true, "jeap_eh_target_service=billing": true, "jeap_eh_target_service=mail": false,
		"jeap_eh_target_service=mail ehs-resend-topic=orders": false, "jeap_eh_target_service=mail ehs-resend-topic=carts": true,
	} {
		handled := false
		m := message(strings.Fields(headers)...)
		deliver(t, consumer.Config{Service: " billing "}, m, func(context.Context, *sarama.ConsumerMessage) error {
			handled = true
			return nil
		})
		if handled != want {
			t.Errorf("%s: handled is %t", headers, handled)
		}
	}
}

func TestRedeliveries(t *testing.T) {
	for _, c := range []struct {
		err                      error
		failures, calls, reports int
	}{
		{consumer.Temporary(nil, "", ""), 3, 4, 0},
		{consumer.Temporary(nil, "", ""), 9, 4, 1},
		{errors.New("unmarked"), 9, 4, 1},
		{consumer.Permanent(nil, "", ""), 9, 1, 1},
	} {
		calls := 0
		reports := deliver(t, consumer.Config{Redeliveries: 3}, message(), func(context.Context, *sarama.ConsumerMessage) error {
			calls++
			if calls > c.failures {
				return nil
			}
			return c.err
		})
		if calls != c.calls || len(reports) != c.reports {
			t.Errorf("%+v: %d calls and %d reports", c, calls, len(reports))
		}
	}
}

type session struct {
	sarama.ConsumerGroupSession
	ctx context.Context
}

func (s session) Context() context.Context { return s.ctx }

type claim struct {
	sarama.ConsumerGroupClaim
	messages chan *sarama.ConsumerMessage
}

func (c claim) Messages() <-chan *sarama.ConsumerMessage { return c.messages }

// The session has no way to mark an offset, so a mark would panic.
func TestRedeliveriesBackOffUntilARebalanceEndsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var calls []time.Duration
		handler, err := consumer.Wrap(consumer.Config{
			Kafka: consumer.Kafka{Brokers: []string{"127.0.0.1:1"}}, Group: "billing", ErrorTopic: "failed",
			Redeliveries: 9, RedeliveryDelay: time.Second,
		}, func(context.Context, *sarama.ConsumerMessage) error {
			calls = append(calls, time.Since(start)/time.Second)
			return errors.New("no")
		})
		if err != nil {
			t.Fatal(err)
		}
		defer handler.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		c := claim{messages: make(chan *sarama.ConsumerMessage, 1)}
		c.messages <- message()
		if err := handler.ConsumeClaim(session{ctx: ctx}, c); err != nil || !reflect.DeepEqual(calls, []time.Duration{0, 1, 3, 7}) {
			t.Errorf("%v after calls at seconds %d", err, calls)
		}
	})
}

func TestRunNamesEveryProblem(t *testing.T) {
	err := consumer.Run(t.Context(), consumer.Config{}, nil)
	for _, want := range []string{"brokers", "handler", "Config.Group", "Config.ErrorTopic", "Config.Topics"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is missing from: %v", want, err)
		}
	}
}
