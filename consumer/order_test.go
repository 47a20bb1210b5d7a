package consumer

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/identity"
)

// orderRun feeds one partition's messages to a keyOrder. The handler fails on the values in failing.
type orderRun struct {
	*testing.T
	handler *GroupHandler
	order   *keyOrder
	failing []string
	handled []string
	// reports holds the latest report for each value.
	reports map[string]*report
	offset  int64
}

func newOrderRun(t *testing.T, policy string, failing ...string) *orderRun {
	server, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	r := &orderRun{T: t, failing: failing, reports: map[string]*report{}}
	r.ok(server.CreateTopic("order", 1, map[string]string{"cleanup.policy": policy}))
	config := Config{Kafka: Kafka{Brokers: server.ListenAddrs()}, Group: "billing", ErrorTopic: "failed", OrderTopic: "order"}
	r.handler, err = Wrap(config, func(_ context.Context, m *sarama.ConsumerMessage) error {
		if slices.Contains(r.failing, string(m.Value)) {
			return Temporary(nil, "DOWN", "")
		}
		r.handled = append(r.handled, string(m.Value))
		return nil
	})
	r.ok(err)
	t.Cleanup(r.handler.Close)
	return r
}

func (r *orderRun) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// restart forgets all that is not on the order topic.
func (r *orderRun) restart() {
	var err error
	r.order, err = r.handler.readOrder(r.Context(), "orders", 0)
	r.ok(err)
}

func (r *orderRun) deliver(record Record) {
	record.Topic, record.Offset = "orders", r.offset
	r.offset++
	failed, changes, err := r.order.take(kafka.Message(record), func(m *sarama.ConsumerMessage) (*report, error) {
		return r.handler.config.process(r.Context(), r.handler.handler, m, &messageCopy{})
	})
	r.ok(errors.Join(err, r.handler.reporter.saveOrder(r.Context(), changes)))
	if failed != nil {
		r.reports[string(record.Value)] = failed
	}
}

// send delivers new messages, whose key is the first letter of their value.
func (r *orderRun) send(values ...string) {
	for _, value := range values {
		r.deliver(Record{Key: []byte(value[:1]), Value: []byte(value)})
	}
}

func (r *orderRun) resend(value string, first bool) {
	failed := r.reports[value]
	mark := identity.ResendMark{ID: "id", TargetService: "billing", Order: failed.Failure.Order, First: first}
	r.deliver(mark.Add(failed.Original.Record))
}

func (r *orderRun) expect(handled string, codes map[string]string) {
	r.Helper()
	if got := strings.Join(r.handled, " "); got != handled {
		r.Errorf("handled %q, want %q", got, handled)
	}
	for value, code := range codes {
		if got := r.reports[value].Failure.Code; got != code {
			r.Errorf("%s was reported as %s, want %s", value, got, code)
		}
	}
}

func TestLaterMessagesWaitAcrossRestartsAndComeBackInOrder(t *testing.T) {
	r := newOrderRun(t, "compact", "a1")
	r.restart()
	r.send("a1", "a2", "b1")
	r.restart()
	r.send("a3")
	r.resend("a2", false)
	r.resend("a1", true)
	r.expect("b1", map[string]string{"a1": "DOWN", "a2": errorstate.CodeWaiting, "a3": errorstate.CodeWaiting})
	r.failing = nil
	for _, value := range []string{"a1", "a2", "a3"} {
		r.restart()
		r.resend(value, value != "a3")
	}
	r.restart()
	r.send("a4")
	r.resend("a2", true) // a repeat must not undo a4
	r.expect("b1 a1 a2 a3 a4", nil)
}

func TestAKeyCatchesUpFromMemory(t *testing.T) {
	r := newOrderRun(t, "compact", "a1", "a3")
	r.restart()
	r.send("a1", "a2", "a3", "a4")
	r.failing = r.failing[1:]
	r.resend("a1", true)
	r.expect("a1 a2", nil)
	r.failing = nil
	r.resend("a2", true)
	r.resend("a3", false)
	r.send("a5")
	r.resend("a4", false)
	r.expect("a1 a2 a3 a4 a5", nil)
}

func TestAClosedMessageIsPassedButNeverDropped(t *testing.T) {
	r := newOrderRun(t, "compact", "a1")
	r.restart()
	r.send("a1", "a2")
	r.failing = nil
	r.resend("a2", true)
	r.restart()
	r.send("a3")
	r.resend("a1", true)
	r.expect("a2 a3", map[string]string{"a1": "EHS_OUT_OF_ORDER"})
	r.resend("a1", false)
	r.expect("a2 a3 a1", nil)
}

func TestALostOrderTopicLosesNoMessage(t *testing.T) {
	r, fresh := newOrderRun(t, "compact", "a1"), newOrderRun(t, "compact")
	r.restart()
	r.send("a1")
	fresh.restart()
	fresh.reports = r.reports
	fresh.resend("a1", true)
	fresh.expect("", map[string]string{"a1": "EHS_OUT_OF_ORDER"})
}

func TestAnOrderTopicMustBeCompacted(t *testing.T) {
	for _, policy := range []string{"delete", "compact,delete"} {
		_, err := newOrderRun(t, policy).handler.readOrder(t.Context(), "orders", 0)
		if err == nil || !strings.Contains(err.Error(), "to compact") {
			t.Errorf("%s: got %v", policy, err)
		}
	}
}

func TestAResendFromBeforeTheOrderGoesAheadOfWhatWaits(t *testing.T) {
	r := newOrderRun(t, "compact", "a2")
	r.restart()
	r.send("a2")
	r.failing = nil
	r.deliver(identity.ResendMark{ID: "id"}.Add(Record{Topic: "orders", Key: []byte("a"), Value: []byte("a1")}))
	r.resend("a2", true)
	r.expect("a1 a2", nil)
}

func TestAnOutdatedResendPassesNoMessageThatHasFailedSince(t *testing.T) {
	r := newOrderRun(t, "compact", "a2")
	r.restart()
	r.send("a1", "a2")
	r.restart()
	r.offset, r.failing = 0, []string{"a1"}
	r.send("a1")
	r.offset = 2
	r.resend("a2", true)
	r.expect("a1", map[string]string{"a1": "DOWN", "a2": errorstate.CodeWaiting})
}
