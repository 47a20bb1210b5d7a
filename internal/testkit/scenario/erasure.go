package scenario

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/operator"
	p "github.com/ehs/ehs/persistence"
)

// erasureScenarios show that erasing reaches every copy and every later report of a message, and no other message.
var erasureScenarios = []func(*world){
	erasingEndsTheRetries, erasingReachesOtherServicesAndLaterReports, erasingCountsTheCopiesItMayNotErase,
	erasingReachesAReportThatIsBeingStored, erasingIsRefusedDuringASend, erasedDeadLetterIsHidden,
}

const eraseOnRequest = `{"action": "erase", "reason": "request 17"}`

func (w *world) wantNoTraceOfSecret() {
	w.Helper()
	w.equal("tables that hold the secret", w.tablesWith(secret), []string(nil))
	for _, e := range w.errors() {
		if strings.Contains(string(e.Event.Value), secret) {
			w.Fatalf("error %s of %s holds the secret", e.ID, e.Failure.Service)
		}
	}
}

func erasingEndsTheRetries(w *world) {
	const n = 100
	orders := w.topic("orders", 3)
	a, _ := w.serve(retries(1000, time.Nanosecond), ehs.WithoutHolds())
	w.service("billing", orders, broken(consumer.Temporary).handle)
	w.service("mail", orders, broken(consumer.Permanent).handle)
	records := make([]es.Record, n)
	for i := range records {
		records[i] = es.Record{Partition: int32(i % 3), Value: fmt.Append(nil, secret, i)}
	}
	w.produce(orders, records...)
	w.await("some rounds of retries", func() bool {
		return w.count(p.Is(p.Service, "billing")) > 3*n && w.count(p.Is(p.Service, "mail")) == n
	})
	a.finish(a.begin("service=billing", eraseOnRequest))
	sent := w.ends(orders)
	w.awaitCommitted(w.group("billing"), orders)
	w.awaitIntake()
	w.wantNoTraceOfSecret()
	w.equal("errors that are not erased, and the topic's ends", []any{w.count(p.Is(p.Erased, false)), w.ends(orders)}, []any{0, sent})
}

func erasingReachesOtherServicesAndLaterReports(w *world) {
	orders, bytes := w.topic("orders", 1), "ada"
	a, _ := w.serve()
	of := func(service string, offset int64, more ...string) es.Record {
		return reportAt(orders, offset, bytes,
			append([]string{permanent, "ehs-service=" + service, "ehs-timestamp=1700000000000"}, more...)...)
	}
	reference := of("stock", 70, "ehs-reference-only=true")
	reference.Value = nil
	named := func(service string) es.Record {
		return report(orders, bytes, permanent, "ehs-service="+service, "ehs-message-id=m1")
	}
	w.produce(w.errorTopic, of("billing", 70, "ehs-message-id=m1"), of("mail", 70), reference, named("watermill"),
		of("billing", 71, "ehs-message-id=m2", "ehs-code=ORDERED_TWICE"), of("mail", 71, "ehs-code=ORDERED_TWICE"))
	w.awaitState(6, es.Permanent)
	e := w.errors(p.Is(p.Service, "billing"), p.Is(p.FirstOffset, 70))[0]
	a.act(e, "resend", http.StatusNoContent)
	resend := w.read(orders)[0]
	a.act(e, "erase", http.StatusNoContent)
	kept := func() (codes []string) {
		for _, e := range w.errors(p.Is(p.Erased, false)) {
			codes = append(codes, e.Failure.Code)
		}
		return codes
	}
	w.equal("kept", kept(), []string{"ORDERED_TWICE", "ORDERED_TWICE"})

	w.produce(w.errorTopic, of("billing", 70), of("late", 70), named("later"),
		report(orders, "serialized again", "ehs-service=mail", "ehs-resend-id="+e.ID.String()),
		reportAt(orders, resend.Offset, bytes), reportAt(orders, resend.Offset, "serialized again",
			fmt.Sprint("ehs-timestamp=", resend.Timestamp.UnixMilli()), "ehs-reference-only=true"),
		of("billing", 72, "ehs-code=NEW"), of("billing", 70, "ehs-timestamp=1800000000000", "ehs-code=NEW_TOPIC"))
	w.awaitIntake()
	w.equal("kept later, and all errors", []any{kept(), w.count()},
		[]any{[]string{"ORDERED_TWICE", "ORDERED_TWICE", "NEW", "NEW_TOPIC"}, 8})
}

func erasingCountsTheCopiesItMayNotErase(w *world) {
	orders := w.topic("orders", 1)
	all, _ := w.serve()
	limited := w.api(w.instance(ehs.WithAuthenticator(access.AuthenticatorFunc(func(*http.Request) (access.Principal, error) {
		return access.Principal{Name: "billing-team",
			Grants: []access.Grant{{Permissions: access.Permissions(), Services: []string{"billing"}}}}, nil
	}))))
	for offset := range int64(3) {
		w.produce(w.errorTopic, reportAt(orders, offset, secret, permanent))
	}
	w.produce(w.errorTopic, reportAt(orders, 0, secret, permanent, "ehs-service=mail"),
		reportAt(orders, 1, secret, permanent, "ehs-service=mail"))
	errs := w.awaitState(5, es.Permanent)
	w.equal("the answer", ask[operator.Erased](limited, "POST "+at(errs[0], "/erase"), `{"reason": "request 17"}`),
		operator.Erased{CopiesLeft: 1})
	op := limited.begin("service=billing", eraseOnRequest)
	w.equal("counts", limited.finish(op), counts{total: 2, done: 2})
	w.equal("copies left", ask[operator.Operation](limited, "GET /operations/"+op.ID.String(), "").CopiesLeft, 1)
	for i, want := range []int{1, 1, 0} {
		w.equal("warnings", len(ask[operator.Detail](limited, "GET "+at(errs[i], ""), "").Warnings), want)
	}

	w.produce(w.errorTopic, reportAt(orders, 2, secret, permanent, "ehs-service=mail"),
		reportAt(orders, 2, secret, permanent, "ehs-id=again"))
	w.awaitIntake()
	w.equal("mail's errors, and the others",
		[]int{w.count(p.Is(p.Erased, false), p.Is(p.Service, "mail")), w.count(p.Is(p.Erased, false))}, []int{3, 3})
	all.finish(all.begin("service=mail", eraseOnRequest))
	w.wantNoTraceOfSecret()
}

// slowStore runs a function between intake's check for erasures and its insert.
type slowStore struct {
	p.Store
	before *atomic.Pointer[func()]
}

func (s slowStore) Add(ctx context.Context, batch p.Batch) ([]uuid.UUID, error) {
	if len(batch.Errors) > 0 {
		if f := s.before.Swap(nil); f != nil {
			(*f)()
		}
	}
	return s.Store.Add(ctx, batch)
}

func erasingReachesAReportThatIsBeingStored(w *world) {
	orders, slow := w.topic("orders", 1), slowStore{w.open(), &atomic.Pointer[func()]{}}
	a, _ := w.serve(ehs.WithStore(slow))
	w.produce(w.errorTopic, reportAt(orders, 70, secret, permanent))
	e := w.awaitState(1, es.Permanent)[0]
	slow.before.Store(new(func() {
		status, _ := a.try("POST "+at(e, "/erase"), `{"reason": "request 17"}`)
		w.equal("status", status, http.StatusNoContent)
	}))
	w.produce(w.errorTopic, reportAt(orders, 70, secret, "ehs-service=mail", "ehs-message="+secret))
	w.awaitIntake()
	w.equal("erased", w.count(p.Is(p.Erased, true)), 2)
	w.wantNoTraceOfSecret()
}

func erasingIsRefusedDuringASend(w *world) {
	orders := w.topic("orders", 1)
	a, _ := w.serve()
	w.produce(w.errorTopic, reportAt(orders, 70, secret, permanent), reportAt(orders, 70, secret, permanent, "ehs-service=mail"))
	errs := w.awaitState(2, es.Permanent)
	leased, err := w.store.Lease(w.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, errs[1].ID)}}, time.Hour)
	w.ok(err)
	w.contains("the refusal", a.expect(http.StatusConflict, "POST "+at(errs[0], "/erase"), `{"reason": "request 17"}`), "being sent")
	_, err = w.store.Update(w.Context(), p.Batch{Errors: leased})
	w.ok(err)
	a.act(errs[0], "erase", http.StatusNoContent)
	w.wantNoTraceOfSecret()
}

func erasedDeadLetterIsHidden(w *world) {
	a, _ := w.serve()
	w.produce(w.errorTopic, es.Record{Key: []byte("k"), Value: []byte(secret), Headers: headers("customer=" + secret)},
		es.Record{Value: []byte("other")})
	w.awaitIntake()
	reactivate := fmt.Sprintf(`{"ids": ["0-0"], "topic": %q, "again": true}`, w.topic("orders", 1))
	a.expect(http.StatusNoContent, "POST /dead-letters/reactivate", reactivate)
	a.act(w.awaitState(1, es.Permanent)[0], "erase", http.StatusNoContent)
	for _, path := range []string{"/api/v1/dead-letters/0-0", "/dead-letters/0-0"} {
		if status, page := w.get(a.handler, path); status != http.StatusOK || strings.Contains(page, secret) ||
			!strings.Contains(page, "has been erased") {
			w.Errorf("%s: status %d: %s", path, status, page)
		}
	}
	w.contains("another letter", a.expect(http.StatusOK, "GET /dead-letters/0-1", ""), "other")
	a.expect(http.StatusConflict, "POST /dead-letters/reactivate", reactivate)
}
