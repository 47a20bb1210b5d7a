package scenario

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/operator"
)

func filtersFindTheirErrors(w *world) {
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	a, _ := w.serve()
	reports := []es.Record{
		report("orders", `{"name": "Zoë"}`, permanent, "ehs-code=A", "ehs-message-type=Order", "ehs-message=100% wrong",
			"ehs-failed-at=2020-01-01T00:00:00Z"),
		report("refunds", "b", "ehs-code=B", "ehs-service=mail", "ehs-message-id=m-17", "traceparent=00-"+trace+"-00f067aa0ba902b7-01"),
		report("orders", "c", "ehs-code=C", "ehs-stack-trace=NullPointerException\n\tat Billing.run(Billing.java:12)", "tenant=acme"),
		report(w.system+"-missing", "d", "ehs-code=D", "ehs-description=Timed out"),
	}
	reports[2].Key = []byte("key-1")
	w.produce(w.errorTopic, reports...)
	open, pending := w.awaitState(1, es.Permanent)[0], w.awaitState(3, es.TemporaryRetryPending)
	a.expect(http.StatusNoContent, "POST "+at(pending[1], "/close"), `{"reason": "A Duplicate"}`)
	a.act(pending[2], "resend", http.StatusConflict)
	a.expect(http.StatusNoContent, "PATCH /groups/"+open.GroupID.String(), `{"ticket": "T-1"}`)
	for query, want := range map[string]string{
		"": "ABCD", "state=all": "ABCD", "state=unresolved": "ABD", "state=open,closed": "AC",
		"state=retrying": "BD", "state=resent": "", "state=PERMANENT": "A",
		"from=24h": "BCD", "to=2020-01-01T01:00:00%2B01:00": "A", "from=2020-01-01T00:00:00Z&to=24h": "A",
		"service=mail": "B", "topic=orders&topic=refunds": "ABC", "type=Order": "A", "code=C": "C", "topic=orders&code=B": "",
		"group=" + open.GroupID.String(): "A", "id=" + pending[0].ID.String(): "B", "id=" + uuid.Nil.String(): "",
		"ticket=T-1": "A", "ticket=none": "BCD", "stuck=true": "D", "stuck=false": "ABC", "reason=duplicate": "C",
		"identifier=key-1": "C", "identifier=m-17": "B", "identifier=" + trace: "B",
		"identifier=" + open.ID.String(): "A", "identifier=timed": "",
		"q=key-1": "C", "q=m-17": "B", "q=" + strings.ToUpper(trace): "B",
		"q=" + open.ID.String(): "A", "q=timed": "D", "q=%25": "A", "q=_": "",
		`stack=Billing\.java:\d%2B`: "C", "payload=ZOË": "A", "payload=acme": "C", "payload=key-": "C", "payload=acme&q=m-17": "",
	} {
		errs, _ := a.list("limit=1&sort=code&" + query)
		got := ""
		for _, e := range errs {
			got += e.Code
		}
		w.equal(query, []any{got, ask[operator.ErrorPage](a, "GET /errors?limit=1&"+query, "").Total}, []any{want, len(want)})
		w.equal("exported with "+query, strings.Count(a.expect(http.StatusOK, "GET /export?"+query, ""), "\n"), len(want))
	}
	const invalid = "state=gone from=yesterday group=7 stuck=maybe stack=( q=a&q=b sort=size limit=0 cursor=x servce=mail"
	for query := range strings.FieldsSeq(invalid) {
		a.expect(http.StatusBadRequest, "GET /errors?"+query, "")
	}
	a.expect(http.StatusBadRequest, "POST /operations?id=", resendAtOnce)
	overview := ask[operator.Overview](a, "GET /overview", "")
	w.equal("overview", []int64{overview.Open, overview.Retrying, overview.FailingResends}, []int64{1, 2, 1})
	w.equal("facets", ask[operator.Facets](a, "GET /facets", "").Services, []string{"billing", "mail"})
}

func sortedPagesKeepTiesInOrder(w *world) {
	const n = 24
	a, _ := w.serve()
	for i := range n {
		pick := func(values ...string) string { return values[i%len(values)] }
		w.produce(w.errorTopic, report(pick("orders", "refunds"), "v", pick(permanent, "a=b"), "ehs-service="+pick("billing", "mail", ""),
			"ehs-code="+pick("", "a b", "c"), "ehs-message-type="+pick("order", ""),
			"ehs-failed-at="+pick("2020-01-01T00:00:00.0001234Z", "2021-01-01T00:00:00Z")))
	}
	w.awaitState(n/2, es.Permanent)
	w.awaitState(n/2, es.TemporaryRetryPending)
	for sort, value := range map[string]func(operator.Summary) any{
		"failedAt":  func(e operator.Summary) any { return e.FailedAt.UnixMicro() },
		"createdAt": func(e operator.Summary) any { return e.CreatedAt.UnixMicro() },
		"service":   func(e operator.Summary) any { return e.Service }, "code": func(e operator.Summary) any { return e.Code },
		"type": func(e operator.Summary) any { return e.MessageType }, "topic": func(e operator.Summary) any { return e.Topic },
		"state": func(e operator.Summary) any { return e.State },
	} {
		want, _ := a.list("")
		slices.SortFunc(want, func(a, b operator.Summary) int {
			return cmp.Or(cmp.Compare(fmt.Sprint(value(a)), fmt.Sprint(value(b))), slices.Compare(a.ID[:], b.ID[:]))
		})
		up, _ := a.list("limit=5&sort=" + sort)
		down, _ := a.list("limit=4&sort=-" + sort)
		slices.Reverse(down)
		w.equal("by "+sort, []any{len(up), up, down}, []any{n, want, want})
	}
}

func searchThatIsCutShortGoesOn(w *world) {
	a, _ := w.serve(ehs.WithSearchTime(time.Nanosecond))
	w.produce(w.errorTopic, numbered(30, "orders", "ehs-failed-at=2020-01-01T00:00:00Z")...)
	w.awaitState(30, es.TemporaryRetryPending)
	found, cutShort := a.list("payload=1&limit=5")
	w.equal("found, and said to be cut short", []any{len(found), cutShort > 0}, []any{12, true})
	found, cutShort = a.list("service=billing")
	w.equal("a list that reads no message", []int{len(found), cutShort}, []int{30, 0})
	w.equal("an operation", a.finish(a.begin("payload=1", `{"action": "close", "reason": "obsolete"}`)), counts{total: 12, done: 12})
}

func maskedValueCannotBeFound(w *world) {
	const value = `{"iban": "` + secret + `", "shop": "acme"}`
	redactor, err := redact.New(redact.Rules{Fields: []string{"iban"}, Patterns: []string{"card-[a-z0-9]+"}})
	w.ok(err)
	orders, service := w.topic("orders", 1), newTaskService()
	a, _ := w.serve(ehs.WithRedactor(redactor), ehs.WithTaskManager(service))
	shortSearch := w.api(w.instance(ehs.WithRedactor(redactor), ehs.WithTaskManager(service), ehs.WithSearchTime(time.Nanosecond)))
	r := report(orders, value, permanent, "iban="+secret, "ehs-message=acme refused iban="+secret, "ehs-description=card-"+secret,
		"ehs-message-id=card-"+secret, "ehs-stack-trace=acme: card-"+secret, "ehs-offset=card-"+secret)
	r.Key = []byte("card-" + secret)
	w.produce(w.errorTopic, r, r)
	e := w.awaitState(2, es.Permanent)[0]

	for _, filter := range []string{"identifier=", "q=", "payload=", "stack="} {
		for word, want := range map[string]int{secret: 0, "card-" + secret: 0, "acme": 2} {
			if filter == "identifier=" {
				want = 0
			}
			page := ask[operator.ErrorPage](a, "GET /errors?limit=1&"+filter+word, "")
			op := a.draft(filter+word, "resend")
			exported := strings.Count(a.expect(http.StatusOK, "GET /export?"+filter+word, ""), "\n")
			w.equal(filter+word, []int{len(page.Errors), page.Total, op.Total, exported}, []int{min(want, 1), want, want, want})
		}
		w.equal("a search that is cut short", shortSearch.expect(http.StatusOK, "GET /errors?"+filter+secret, ""),
			shortSearch.expect(http.StatusOK, "GET /errors?"+filter+"absent", ""))
	}
	for _, path := range []string{
		"/errors", at(e, ""), at(e, "/message"), at(e, "/payload"), "/export", "/export?format=csv",
		"/groups", "/groups/" + e.GroupID.String(), "/operations", "/audit",
	} {
		w.equal("shown by "+path, strings.Contains(a.expect(http.StatusOK, "GET "+path, ""), secret), false)
	}
	created, _ := service.state()
	w.equal("tasks, and shown in them", []any{len(created), strings.Contains(fmt.Sprint(created), secret)}, []any{2, false})

	a.expect(http.StatusForbidden, "POST "+at(e, "/edit-and-resend"), `{"value": "{}"}`)
	a.act(e, "resend", http.StatusNoContent)
	w.equal("in bulk", a.finish(a.begin("payload=acme", resendAtOnce)), counts{total: 1, done: 1})
	for _, sent := range w.read(orders) {
		w.equal("resent", []string{string(sent.Key), string(sent.Value), string(sent.Headers[0].Value)},
			[]string{"card-" + secret, value, secret})
	}
}
