package scenario

import (
	"encoding/binary"
	"net/http"
	"slices"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/operator"
	p "github.com/ehs/ehs/persistence"
)

func namedHeadersAreStoredButNotResent(w *world) {
	orders, refunds := w.topic("orders", 2), w.topic("refunds", 1)
	a, _ := w.serve(ehs.WithSources(failure.Source{
		ErrorTopic: w.errorTopic, DropHeaders: []string{"x-failed-*"},
		Headers: failure.HeaderNames{Topic: "x-source", Partition: "x-partition", Offset: "x-offset", Message: "x-reason"},
	}))
	order := es.Record{Partition: 1, Key: []byte("k"), Value: []byte(`{"total": 12.50}`), Headers: headers("a=1", "x-failed-on=old")}
	w.produce(orders, order)
	ofOrder := headers("X-Source="+orders, "x-partition="+string(binary.BigEndian.AppendUint32(nil, 1)),
		"x-offset="+string(binary.BigEndian.AppendUint64(nil, 0)), "x-reason=no stock", "x-failed-on=new")
	refund := es.Record{Value: []byte("v"), Headers: headers("b=2", "x-source="+refunds, "x-failed-on=new")}
	w.produce(w.errorTopic, es.Record{Key: order.Key, Value: []byte(`{"total":12.5}`), Headers: ofOrder}, refund,
		es.Record{Value: []byte("no origin")})
	w.awaitState(2, es.Permanent)
	w.awaitIntake()
	w.equal("the dead letters", len(w.read(w.deadLetterTopic)), 1)

	e := w.errors(p.Is(p.Topic, orders))[0]
	w.equal("the error", []any{e.Format, e.Failure.Message, len(e.Warnings)}, []any{"headers", "no stock", 0})
	w.equal("its headers", e.Event.Headers, slices.Concat(order.Headers, ofOrder))
	a.act(e, "resend", http.StatusNoContent)
	order.Headers = headers("a=1")
	w.equal("the resend", w.resends(orders), []es.Record{content(order)})

	e = w.errors(p.Is(p.Topic, refunds))[0]
	w.equal("what is dropped", ask[operator.Message](a, "GET "+at(e, "/message"), "").DroppedHeaders, []string{"x-failed-on", "x-source"})
	_, page := w.get(a.handler, at(e, ""))
	w.contains("its page", page, "<code>x-failed-on</code>, <code>x-source</code>")
	w.equal("the headers to edit", len(ask[operator.Editable](a, "GET "+at(e, "/editable"), "").Headers), 1)
	a.expect(http.StatusNoContent, "POST "+at(e, "/edit-and-resend"), `{"value": "edited"}`)
	w.equal("the edited resend", w.resends(refunds), []es.Record{{Value: []byte("edited"), Headers: headers("b=2")}})
	w.equal("the stored headers", w.errors(p.Is(p.Topic, refunds))[0].Event.Headers, refund.Headers)
}

func droppedHeadersAloneApplyToEveryFormat(w *world) {
	orders := w.topic("orders", 1)
	a, _ := w.serve(ehs.WithSources(failure.Source{ErrorTopic: w.errorTopic, DropHeaders: []string{"tries", "ehs-*"}}))
	original := es.Record{Value: []byte("v"), Headers: headers("Tries=3", "a=1")}
	w.produce(w.errorTopic, report(orders, "v", permanent, "Tries=3", "a=1"),
		springLetter(w.produce(orders, original)[0], "v", "java.io.IOException"))
	for _, e := range w.awaitState(2, es.Permanent) {
		w.equal("the stored headers", e.Event.Headers, original.Headers)
		a.act(e, "close", http.StatusNoContent)
		a.act(e, "reopen", http.StatusNoContent)
	}
	for _, reopened := range w.awaitState(2, es.Permanent) {
		a.act(reopened, "resend", http.StatusNoContent)
	}
	original.Headers = headers("a=1")
	w.equal("the resends, which keep their marks", w.resends(orders), []es.Record{original, original})
}
