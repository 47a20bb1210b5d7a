package scenario

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/operator"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/tasks"
)

// maskingScenarios show that masked text reaches no user who may not see it, and that masks are never stored.
var maskingScenarios = []func(*world){allFreeTextIsMasked, masksAreNeverStored}

const iban = "CH9300762011623852957"

func (w *world) maskIBANs() ehs.Option {
	redactor, err := redact.New(redact.Rules{Patterns: []string{`CH\d{19}`}})
	w.ok(err)
	return ehs.WithRedactor(redactor)
}

func allFreeTextIsMasked(w *world) {
	const words, reason = "paid to " + iban, `"reason": "paid to ` + iban + `"`
	pager := newPager()
	a, _ := w.serve(w.maskIBANs(), ehs.WithTaskManager(pager), ehs.WithTaskScope(tasks.PerError),
		ehs.WithTicketURL("https://tickets.example.org/{ticket}"), ehs.WithDestination(func(es.Error) string { return "to " + iban }))
	w.produce(w.errorTopic, numbered(3, "orders", permanent, iban+"=a header's name")...)
	errs := w.awaitState(3, es.Permanent)
	group := "/groups/" + errs[0].GroupID.String()
	resent := es.Error{
		ID: uuid.New(), State: es.PermanentRetried, GroupID: errs[0].GroupID,
		CreatedAt: w.now(), ResolvedAt: w.now(), Failure: errs[0].Failure,
		Escalation: words, Warnings: []string{words}, Setback: es.Setback{Count: 1, Reason: words},
		Resend: es.Resend{SentAt: w.now(), Outcome: es.OutcomeUnknown, Note: words},
	}
	halted := es.Operation{ID: uuid.New(), Action: es.ActionResend, State: es.OperationHalted, Obstacle: words}
	halted.CreatedAt, halted.UpdatedAt = w.now(), w.now()
	_, errAdd := w.store.Add(w.Context(), p.Batch{Errors: []es.Error{resent}})
	_, errSave := w.store.SaveOperation(w.Context(), p.OperationChange{Operation: halted})
	w.ok(errors.Join(errAdd, errSave))

	masked := func(what, answer string) {
		w.Helper()
		if strings.Contains(answer, iban) || !strings.Contains(answer, redact.Mask) {
			w.Errorf("%s is not masked: %.3000s", what, answer)
		}
	}
	a.expect(http.StatusNoContent, "PATCH "+group, fmt.Sprintf(`{"ticket": %q, "notes": %q}`, iban, words))
	a.expect(http.StatusNoContent, "POST "+at(errs[0], "/close"), "{"+reason+"}")
	a.finish(a.begin("id="+errs[1].ID.String(), `{"action": "close", `+reason+"}"))
	refused := a.begin("id="+errs[2].ID.String(), resendAtOnce)
	a.finish(refused)
	masked("a refusal", a.expect(http.StatusConflict, "POST "+at(errs[2], "/resend"), "{}"))
	masked("a new pause", a.expect(http.StatusOK, "POST /pauses", "{"+reason+"}"))
	masked("a new operation", a.expect(http.StatusOK, "POST /operations?ticket="+iban, `{"action": "close", "draft": true}`))

	for _, path := range []string{
		"/errors?state=all", at(errs[0], ""), at(resent, ""), group, "/operations/" + halted.ID.String(),
		"/operations/" + refused.ID.String(), "/holds", "/audit",
	} {
		_, page := w.get(a.handler, path)
		masked("the page "+path, page)
	}
	for _, path := range []string{
		"/errors", at(errs[0], ""), at(errs[0], "/message"), at(resent, ""), "/export", "/groups", group, "/operations",
		"/operations/" + refused.ID.String() + "/items", "/holds", "/overview", "/audit",
	} {
		masked(path, a.expect(http.StatusOK, "GET "+path, ""))
	}
	w.equal("in CSV", strings.Contains(a.expect(http.StatusOK, "GET /export?format=csv", ""), iban), false)
	w.awaitState(2, es.Deleted)
	_, closings := pager.calls()
	masked("the tasks' closings", fmt.Sprint(closings))

	for filter, want := range map[string]int{"reason=paid": 2, "reason=" + iban: 0, "reason=to+CH9": 0, "ticket=" + iban: 0} {
		page := ask[operator.ErrorPage](a, "GET /errors?limit=1&"+filter, "")
		exported := strings.Count(a.expect(http.StatusOK, "GET /export?"+filter, ""), "\n")
		w.equal(filter, []int{page.Total, a.draft(filter, "reopen").Total, exported}, []int{want, want, want})
	}
	a.expect(http.StatusBadRequest, "GET /errors?reason=paid&REASON="+url.QueryEscape(words), "")
}

func masksAreNeverStored(w *world) {
	const notes = "Ask for\n" + iban
	a, _ := w.serve(w.maskIBANs())
	starred := w.api(w.instance(ehs.WithRedactor(redact.RedactorFunc(func(c redact.Content) redact.Content {
		for i, text := range c.Texts {
			c.Texts[i] = strings.ReplaceAll(text, iban, "CH**")
		}
		return c
	}))))
	w.produce(w.errorTopic, report("orders", "v", permanent))
	group := "/groups/" + w.awaitState(1, es.Permanent)[0].GroupID.String()
	edit := func(a api, status int, ticket, notes, want string) {
		w.Helper()
		a.expect(status, "PATCH "+group, fmt.Sprintf(`{"ticket": %q, "notes": %q}`, ticket, notes))
		stored, err := w.store.FindGroups(w.Context(), p.Query{})
		w.ok(err)
		w.equal("stored", stored[0].Ticket+": "+stored[0].Notes, want)
	}
	edit(a, http.StatusNoContent, "T-1", notes, "T-1: "+notes)
	edit(a, http.StatusNoContent, "T-2", "Ask for\r\n"+redact.Mask, "T-2: "+notes)
	edit(a, http.StatusForbidden, "T-3", "Asked for "+redact.Mask+".", "T-2: "+notes)
	edit(starred, http.StatusForbidden, "T-3", "Asked for CH**.", "T-2: "+notes)
	edit(a, http.StatusNoContent, "T-2", "Asked", "T-2: Asked")

	op := a.begin("state=open", fmt.Sprintf(`{"action": "close", "draft": true, "reason": %q}`, notes))
	a.command(op, "start", fmt.Sprintf(`{"reason": %q}`, op.Reason))
	w.equal("the closing reason", w.awaitState(1, es.Deleted)[0].ClosingReason, notes)
}
