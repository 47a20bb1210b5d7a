package scenario

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/operator"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
)

// awaitResend waits until the error's resend has the outcome, and a reason that holds the text.
func (a api) awaitResend(e es.Error, outcome es.Outcome, reason string) (r operator.Resend) {
	a.Helper()
	a.await(fmt.Sprintf("the outcome %s, %q", outcome, reason), func() bool {
		if shown := ask[operator.Detail](a, "GET "+at(e, ""), "").Resend; shown != nil {
			r = *shown
		}
		return r.Outcome == outcome && strings.Contains(r.Reason, reason)
	})
	return r
}

// ofBilling makes a report name billing's group.
func (w *world) ofBilling(more ...string) []string {
	return append([]string{"ehs-group=" + w.group("billing"), "ehs-code=BANK_DOWN", "ehs-stack-hash=1"}, more...)
}

func waitingResendSaysWhyAndIsKept(w *world) {
	orders := w.topic("orders", 1)
	first, second := w.serve(ehs.WithServices(resend.Service{Name: "BILL*", SettleTime: 24 * time.Hour}), ehs.WithSettleTime(0),
		ehs.WithRetention(time.Hour))
	w.produce(orders, es.Record{Value: []byte("slow")})
	w.produce(w.errorTopic, report(orders, "v", w.ofBilling("ehs-temporality=permanent")...))
	e := w.awaitState(1, es.Permanent)[0]
	first.act(e, "resend", http.StatusNoContent)
	w.equal("overdue at once", second.awaitResend(e, es.OutcomeWaiting, "is down").Overdue, false)

	goOn := make(chan struct{})
	w.service("billing", orders, func(ctx context.Context, _ *sarama.ConsumerMessage) error {
		select {
		case <-goOn:
		case <-ctx.Done():
		}
		return ctx.Err()
	})
	second.awaitResend(e, es.OutcomeWaiting, "lagging by 2")
	w.produce(w.errorTopic, report(orders, "expires", "ehs-temporality=permanent"))
	first.act(w.awaitState(1, es.Permanent)[0], "close", http.StatusNoContent)
	w.advance(2 * time.Hour)
	w.await("housekeeping", func() bool { return w.count() == 1 })
	w.equal("overdue, and spared", second.awaitResend(e, es.OutcomeWaiting, "").Overdue, true)
	w.await("the gauge", func() bool {
		_, body := w.get(first.handler, "/metrics")
		return strings.Contains(body, "eh_resends_overdue 1\n")
	})
	overdue, _ := first.list("outcome=Overdue")
	w.equal("the filter", len(overdue), 1)
	close(goOn)
	second.awaitResend(e, es.OutcomeWaiting, "has passed it")
}

func lateFailureCorrectsTheOutcome(w *world) {
	orders := w.topic("orders", 1)
	first, second := w.serve(ehs.WithSettleTime(time.Hour),
		ehs.WithServices(resend.Service{Name: "billing", ConsumerGroup: w.system + "-*"}))
	w.service("billing", orders, failing(0).handle)
	original := report(orders, "v", "ehs-id=first", "ehs-temporality=permanent")
	w.produce(w.errorTopic, original, report(orders, "v", "ehs-service=mail", "ehs-temporality=permanent"))
	errs := w.awaitState(2, es.Permanent)
	first.act(errs[0], "resend", http.StatusNoContent)
	first.act(errs[1], "resend", http.StatusNoContent)
	second.awaitResend(errs[1], es.OutcomeUnknown, "EHS_SERVICES")
	second.awaitResend(errs[0], es.OutcomeWaiting, "has passed it")
	w.advance(time.Hour)
	second.awaitResend(errs[0], es.OutcomeConsumed, "")

	w.produce(w.errorTopic, original)
	w.awaitIntake()
	w.equal("failures, after the first report was delivered twice", w.count(p.Is(p.Outcome, es.OutcomeFailedAgain)), 0)

	w.produce(w.errorTopic, report(orders, "v", "ehs-resend-id="+errs[0].ID.String(), "ehs-temporality=permanent"))
	next := second.awaitResend(errs[0], es.OutcomeFailedAgain, "").NextID
	w.equal("the link", next, w.awaitState(1, es.Permanent)[0].ID)
	w.equal("the group", ask[operator.Group](first, "GET /groups/"+errs[0].GroupID.String(), "").Outcomes,
		operator.Outcomes{FailedAgain: 1})
}

// A resend must not count as consumed while the report of its failure is on the error topic, but not stored yet.
func consumedWaitsForIntakeButNotForMarkers(w *world) {
	orders := w.topic("orders", 1)
	var stuck atomic.Bool
	first, _ := w.serve(ehs.WithSettleTime(time.Hour),
		ehs.WithDecoders(failure.DecoderFunc(func(context.Context, es.Record) (e failure.MessageProcessingFailedEvent, _ error) {
			return e, map[bool]error{true: failure.ErrUnavailable, false: failure.ErrNoReport}[stuck.Load()]
		})))
	w.produce(w.errorTopic, report(orders, "bad", w.ofBilling("ehs-temporality=permanent")...),
		report(orders, "good", w.ofBilling("ehs-temporality=permanent")...))
	errs := w.awaitState(2, es.Permanent)
	stuck.Store(true)
	w.service("billing", orders, func(_ context.Context, m *sarama.ConsumerMessage) error {
		return map[string]error{"bad": errors.New("no")}[string(m.Value)]
	})
	for _, e := range errs {
		first.act(e, "resend", http.StatusNoContent)
		first.awaitResend(e, es.OutcomeWaiting, "has passed it")
	}
	transactional, err := kgo.NewClient(kgo.SeedBrokers(w.brokers...), kgo.TransactionalID(w.system),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
	w.ok(err)
	defer transactional.Close()
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		w.ok(transactional.BeginTransaction())
		for partition := range int32(2) {
			w.ok(transactional.ProduceSync(w.Context(), &kgo.Record{Topic: w.errorTopic, Partition: partition,
				Headers: []kgo.RecordHeader{{Key: "ehs-topic", Value: fmt.Append(nil, end)}}}).FirstErr())
		}
		w.ok(transactional.EndTransaction(w.Context(), end))
	}
	w.advance(time.Hour)
	w.await("the barrier", func() bool {
		d, err := w.store.Document(w.Context(), "outcomes")
		return err == nil && strings.Contains(string(d.Value), `"ends"`)
	})
	w.equal("consumed while intake is behind", w.count(p.Is(p.Outcome, es.OutcomeConsumed)), 0)
	stuck.Store(false)
	first.awaitResend(errs[1], es.OutcomeConsumed, "")
	first.awaitResend(errs[0], es.OutcomeFailedAgain, "")
	w.equal("the reports of the committed and the aborted transaction",
		[]int{w.count(p.Is(p.Topic, "true")), w.count(p.Is(p.Topic, "false"))}, []int{2, 0})
}

// switchable is a handler that fails while it is broken.
type switchable struct {
	broken      atomic.Bool
	temporality func(error, string, string) error
}

func (s *switchable) handle(_ context.Context, m *sarama.ConsumerMessage) error {
	if s.broken.Load() || string(m.Value) == "poison" {
		return s.temporality(errors.New("the bank is down"), "BANK_DOWN", "")
	}
	return nil
}

func broken(temporality func(error, string, string) error) *switchable {
	s := &switchable{temporality: temporality}
	s.broken.Store(true)
	return s
}

func (a api) awaitHalt(op operator.Operation) operator.Operation {
	a.Helper()
	op = a.awaitOperation(op, func(op operator.Operation) bool {
		return op.State != es.OperationRunning && op.State != es.OperationCollecting && op.Outcomes.Waiting == 0
	})
	if op.State != es.OperationHalted || op.Done > 50 || op.Outcomes.FailedAgain != op.Done {
		a.Fatalf("no early halt: %+v", op)
	}
	return op
}

func replayHaltsAndResumes(w *world) {
	orders, billing := w.topic("orders", 3), broken(consumer.Permanent)
	first, second := w.serve(ehs.WithSettleTime(0))
	w.service("billing", orders, billing.handle)
	w.produce(w.errorTopic, numbered(w.many, orders, w.ofBilling("ehs-temporality=permanent")...)...)
	w.awaitState(w.many, es.Permanent)
	op := second.awaitHalt(first.begin("", `{"action": "resend", "rate": 0}`))
	w.contains("the reason", op.Obstacle, "failed again")

	// Resumed while the consumer still fails, it halts again after as few resends.
	first.command(op, "resume", "")
	op = second.awaitHalt(op)
	w.equal("resends, and unresolved messages", []int{w.count(p.Is(p.OperationID, op.ID)), op.Messages.Unresolved}, []int{20, op.Done})
	billing.broken.Store(false)
	second.command(op, "resume", "")
	end := first.awaitOperation(op, func(op operator.Operation) bool { return op.State != es.OperationRunning && op.Outcomes.Waiting == 0 })
	w.equal("the end", []any{end.State, end.Total, end.Outcomes}, []any{es.OperationFinished, w.many, operator.Outcomes{Consumed: w.many}})
	w.equal("unresolved errors", w.count(p.Is(p.State, es.StatesWhere(es.State.Unresolved)...)), 0)
}

func replayHaltsForAConsumerThatCommitsFirst(w *world) {
	orders, billing := w.topic("orders", 1), failing(0)
	first, second := w.serve()
	w.service("billing", orders, billing.handle)
	w.produce(w.errorTopic, numbered(w.many, orders, w.ofBilling("ehs-temporality=permanent")...)...)
	w.awaitState(w.many, es.Permanent)
	op := first.begin("", `{"action": "resend", "rate": 0}`)
	second.awaitOperation(op, func(op operator.Operation) bool { return strings.Contains(op.Obstacle, "settle time is running") })
	w.advance(5 * time.Second)
	for _, r := range w.read(orders) {
		id, _ := r.Header("ehs-resend-id")
		w.produce(w.errorTopic, report(orders, string(r.Value), w.ofBilling("ehs-temporality=permanent", "ehs-resend-id="+id)...))
	}
	second.awaitHalt(op)
}

func replayWithUnknownOutcomesKeepsToItsRate(w *world) {
	orders := w.topic("orders", 1)
	first, _ := w.serve()
	w.produce(w.errorTopic, numbered(100, orders, "ehs-temporality=permanent")...)
	w.awaitState(100, es.Permanent)
	op := first.begin("", `{"action": "resend", "rate": 1000}`)
	first.finish(op)
	w.equal("the outcomes", ask[operator.Operation](first, "GET /operations/"+op.ID.String(), "").Outcomes, operator.Outcomes{Unknown: 100})

	// The wave size that was reached with one service does not carry over to the next.
	payments := w.topic("payments", 1)
	w.service("billing", payments, broken(consumer.Permanent).handle)
	w.produce(w.errorTopic, numbered(60, orders, "ehs-service=mail", "ehs-temporality=permanent")...)
	w.produce(w.errorTopic, numbered(100, payments, w.ofBilling("ehs-temporality=permanent")...)...)
	w.awaitState(160, es.Permanent)
	op = first.awaitOperation(first.begin("", `{"action": "resend", "rate": 0}`), func(op operator.Operation) bool {
		return op.Done > 60 && op.State != es.OperationRunning && op.Outcomes.Waiting == 0
	})
	w.equal("the end", []any{op.State, op.Outcomes}, []any{es.OperationHalted, operator.Outcomes{Unknown: 60, FailedAgain: 10}})
}

func replayHoldsBackWhileItsConsumerIsDown(w *world) {
	orders := w.topic("orders", 1)
	first, _ := w.serve(ehs.WithSettleTime(0))
	w.produce(w.errorTopic, numbered(100, orders, w.ofBilling("ehs-temporality=permanent")...)...)
	w.awaitState(100, es.Permanent)
	op := first.awaitOperation(first.begin("", `{"action": "resend", "rate": 0}`), func(op operator.Operation) bool {
		return strings.Contains(op.Obstacle, "is down")
	})
	w.equal("sent", op.Done, 10)

	// After a pause the earlier outcomes are out of date, so the waves start small again.
	first.command(op, "pause", "")
	stop := w.service("billing", orders, failing(0).handle)
	w.awaitConsumed(10)
	stop()
	first.command(op, "resume", "")
	op = first.awaitOperation(op, func(op operator.Operation) bool { return op.Done > 10 && strings.Contains(op.Obstacle, "is down") })
	w.equal("sent after a pause", op.Done, 20)
	w.service("billing", orders, failing(0).handle)
	w.equal("the end", first.finish(op), counts{total: 100, done: 100})
}
