package scenario

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
)

// identityScenarios show that an equal position or service name is not enough to treat two failures as the same.
var identityScenarios = []func(*world){
	resendsOnAReplacedTopicAreNotConsumed, recordOnARecreatedTopicIsNoAttempt,
	twoGroupsOfOneServiceHaveSeparateErrors, renamedServiceGetsItsResend,
}

func resendsOnAReplacedTopicAreNotConsumed(w *world) {
	orders := w.topic("orders", 1)
	w.create(w.errorTopic, 1)
	w.create(w.deadLetterTopic, 1)
	handler, stop := w.stoppableInstance(ehs.WithSettleTime(0), ehs.WithSchedules(ehs.Schedules{Resend: "50ms", Outcomes: "1h"}))
	w.api(handler)
	w.produce(w.errorTopic, numbered(20, orders, w.ofBilling()...)...)
	w.awaitState(20, es.TemporaryRetryPending)
	w.advance(time.Hour)
	lost := w.awaitState(20, es.TemporaryRetried)
	stop() // so that no instance sees the deletion

	w.recreate(orders, numbers("new", 30)...)
	w.service("billing", orders, failing(0).handle)
	w.awaitCommitted(w.group("billing"), orders)
	a := w.api(w.instance(ehs.WithSettleTime(0)))
	w.produce(w.errorTopic, report(orders, "later", w.ofBilling(permanent)...))
	later := w.awaitState(1, es.Permanent)[0]
	a.act(later, "resend", http.StatusNoContent)
	a.awaitResend(later, es.OutcomeConsumed, "")
	for _, e := range lost {
		a.awaitResend(e, es.OutcomeUnknown, "recreated")
	}
}

func recordOnARecreatedTopicIsNoAttempt(w *world) {
	orders := w.topic("orders", 1)
	a, _ := w.serve(ehs.WithoutHolds())
	w.produce(w.errorTopic, reportAt(orders, 70, "ada"), reportAt(orders, 71, "ada"), reportAt(orders, 72, "ada", "ehs-message-id=1"))
	w.awaitState(3, es.TemporaryRetryPending)
	w.advance(time.Hour)
	resent := w.awaitState(3, es.TemporaryRetried)

	w.recreate(orders)
	later := fmt.Sprint("ehs-timestamp=", time.Now().Add(time.Minute).UnixMilli())
	w.produce(w.errorTopic,
		reportAt(orders, resent[0].Resend.Offset, "grace"),
		reportAt(orders, resent[1].Resend.Offset, "ada", later),
		reportAt(orders, resent[2].Resend.Offset, "grace", "ehs-message-id=1"))
	for _, e := range w.awaitState(3, es.TemporaryRetryPending) {
		w.equal("attempt and previous error", []any{e.Attempt, e.PreviousID}, []any{1, uuid.Nil})
	}
	w.equal("failed again", w.count(p.Is(p.Outcome, es.OutcomeFailedAgain)), 0)
	for _, e := range resent {
		a.act(e, "erase", http.StatusNoContent)
	}
	w.awaitState(3, es.TemporaryRetryPending)
}

func twoGroupsOfOneServiceHaveSeparateErrors(w *world) {
	orders := w.topic("orders", 1)
	a, _ := w.serve(ehs.WithSettleTime(0), ehs.WithServices(resend.Service{Name: "billing", SharedTopics: true}))
	repaired, poisoned := failing(1), broken(consumer.Permanent)
	for group, handler := range map[string]consumer.Handler{"mended": repaired.handle, "poisoned": poisoned.handle} {
		config := consumer.Config{
			Kafka: w.kafka(), Service: "billing", Group: w.group(group), Topics: []string{orders}, ErrorTopic: w.errorTopic, Logger: w.log,
		}
		w.background(func(ctx context.Context) error { return consumer.Run(ctx, config, handler) })
	}
	w.produce(orders, es.Record{Value: []byte("v")})
	pending, open := w.awaitState(1, es.TemporaryRetryPending)[0], w.awaitState(1, es.Permanent)[0]
	w.equal("groups", []string{pending.Failure.ConsumerGroup, open.Failure.ConsumerGroup}, []string{w.group("mended"), w.group("poisoned")})

	for _, e := range []es.Error{pending, open} {
		w.produce(w.errorTopic,
			reportAt(orders, 0, "v", "ehs-group="+e.Failure.ConsumerGroup, fmt.Sprint("ehs-timestamp=", e.Event.Timestamp.UnixMilli())))
	}
	w.awaitIntake()
	w.equal("errors after each has reported again", w.count(), 2)

	w.advance(time.Hour)
	w.awaitState(2, es.Permanent) // the other group fails on the resend too
	a.awaitResend(pending, es.OutcomeConsumed, "")
}

func renamedServiceGetsItsResend(w *world) {
	orders := w.topic("orders", 1)
	a, _ := w.serve(ehs.WithSettleTime(0))
	stop := w.service("billing", orders, failing(1).handle)
	w.produce(orders, es.Record{Value: []byte("v")})
	e := w.awaitState(1, es.TemporaryRetryPending)[0]
	stop()
	renamed := failing(0)
	config := consumer.Config{
		Kafka: w.kafka(), Service: "invoicing", Group: w.group("billing"),
		Topics: []string{orders}, ErrorTopic: w.errorTopic, Logger: w.log,
	}
	w.background(func(ctx context.Context) error { return consumer.Run(ctx, config, renamed.handle) })
	w.advance(time.Hour)
	a.awaitResend(e, es.OutcomeUnknown, "service name invoicing")

	open := w.awaitState(1, es.Permanent)[0]
	w.equal("the open error, and the messages handled", []any{open.Failure.Service, open.PreviousID, len(renamed.all())},
		[]any{"invoicing", e.ID, 0})
	a.act(open, "resend", http.StatusNoContent)
	a.awaitResend(open, es.OutcomeConsumed, "")
	w.equal("handled", string(renamed.all()[0].Value), "v")
	a.act(e, "erase", http.StatusNoContent)
	w.equal("erased", w.count(p.Is(p.Erased, true)), 2)
}
