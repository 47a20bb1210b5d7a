package scenario

import (
	"fmt"
	"net/http"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/intake"
)

func reactivationGuessesNoOrigin(w *world) {
	orders, refunds := w.topic("orders", 1), w.topic("refunds", 1)
	a, _ := w.serve(ehs.WithSources(failure.Source{ErrorTopic: w.errorTopic, Topic: orders, Service: "billing", Targeted: true}))
	letter := func(cluster, errorTopic string, record es.Record) es.Record {
		record.Topic = errorTopic
		record = intake.NewDeadLetter(record, cluster, "")
		record.Partition = 0
		return record
	}
	junk, poisoned := es.Record{Value: []byte("junk")}, es.Record{Value: []byte("v"), Headers: headers("topic_poisoned=" + refunds)}
	w.produce(w.deadLetterTopic, letter("retired", w.errorTopic, report(orders, "far")), letter("default", "retired", junk),
		letter("default", "retired", poisoned),
		letter("default", w.errorTopic, junk), letter("default", w.errorTopic, junk),
		letter("default", "retired", report(refunds, "v", "ehs-service=mail", permanent)))
	reactivate := func(want int, offset int, topic string) {
		w.Helper()
		status, answer := a.try("POST /dead-letters/reactivate", fmt.Sprintf(`{"ids": ["0-%d"], "topic": %q}`, offset, topic))
		w.equal(fmt.Sprint("the answer for letter ", offset, ": ", answer), status, want)
	}
	reactivate(http.StatusConflict, 0, "")   // it would be resent on another cluster
	reactivate(http.StatusBadRequest, 1, "") // another topic's source would say where it came from
	reactivate(http.StatusConflict, 2, "")   // or whom its resend is for
	for offset, topic := range []string{refunds, "", ""} {
		reactivate(http.StatusNoContent, 3+offset, topic)
		w.awaitIntake() // they can land on different partitions, which have no order
	}
	w.produce(w.errorTopic, w.read(w.errorTopic)...) // as after a crash between sending a letter and taking it off the list
	w.awaitIntake()
	var got []any
	for _, e := range w.errors() {
		got = append(got, e.Event.Topic, e.Failure.Service, len(e.Event.Headers))
	}
	w.equal("origins, services and headers", got, []any{refunds, "billing", 0, orders, "billing", 0, refunds, "mail", 0})
}

// Only the native format reserves the name ehs-id.
func messageHeaderCannotSetTheReportID(w *world) {
	w.start()
	for _, value := range []string{"first", "second"} {
		w.produce(w.errorTopic, es.Record{Value: []byte(value), Headers: headers("ehs-id=site-7", "__connect.errors.topic=orders")})
	}
	w.awaitIntake()
	w.equal("the errors", w.count(), 2)
	w.equal("the headers", w.errors()[0].Event.Headers, headers("ehs-id=site-7"))
}

func sourceFillsInAMissingOrigin(w *world) {
	w.start(ehs.WithSources(failure.Source{ErrorTopic: w.errorTopic, Topic: "orders"}))
	w.produce(w.errorTopic, es.Record{Headers: headers("topic_poisoned=")}, es.Record{Headers: headers("topic_poisoned=refunds")})
	errs := w.awaitState(2, es.Permanent)
	w.equal("the origins", []string{errs[0].Event.Topic, errs[1].Event.Topic}, []string{"orders", "refunds"})
}
