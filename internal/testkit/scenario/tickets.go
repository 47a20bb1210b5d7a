package scenario

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/tasks"
)

// tracker hands each call to the scenario, which answers with a number or an error.
type tracker struct {
	asked   chan tasks.Ticket
	answers chan any
}

func (tracker) TicketURL() string { return "https://jira.example.org/browse/{ticket}" }

func (t tracker) CreateTicket(ctx context.Context, ticket tasks.Ticket) (string, error) {
	t.asked <- ticket
	select {
	case answer := <-t.answers:
		number, _ := answer.(string)
		err, _ := answer.(error)
		return number, errors.Join(err, ctx.Err())
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// ticketing is two instances with a tracker, and a problem with two errors.
type ticketing struct {
	tracker
	first, second api
	path          string
}

func (w *world) ticketing() ticketing {
	t := ticketing{tracker: tracker{make(chan tasks.Ticket, 100), make(chan any, 100)}}
	redactor, err := redact.New(redact.Rules{Patterns: []string{secret}})
	w.ok(err)
	t.first, t.second = w.serve(ehs.WithTracker(t.tracker), ehs.WithRedactor(redactor))
	failure := report("orders", "v", permanent, "ehs-code=BAD", "ehs-message=no account for "+secret)
	w.produce(w.errorTopic, failure, failure)
	t.path = "/groups/" + w.awaitState(2, es.Permanent)[0].GroupID.String()
	return t
}

// click asks for a ticket, and has the tracker give the answer. It returns the tracker's input and the response's body.
func (t ticketing) click(answer any, want int) (tasks.Ticket, string) {
	t.first.Helper()
	t.answers <- answer
	body := t.first.expect(want, "POST "+t.path+"/ticket", "")
	return <-t.asked, body
}

// begin sends a request whose answer comes later.
func (t ticketing) begin(ctx context.Context, a api, statuses chan<- int) {
	go func() {
		response := httptest.NewRecorder()
		a.handler.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodPost, "/api/v1"+t.path+"/ticket", nil))
		statuses <- response.Code
	}()
}

func tenClicksCreateOneTicket(w *world) {
	t, statuses := w.ticketing(), make(chan int)
	browser, leave := context.WithCancel(w.Context())
	defer leave()
	for range 5 {
		t.begin(browser, t.first, statuses)
		t.begin(browser, t.second, statuses)
	}
	for range 9 {
		w.equal("a click too many", <-statuses, http.StatusConflict)
	}
	ticket := <-t.asked
	leave()
	t.second.expect(http.StatusNoContent, "PATCH "+t.path, `{"notes": "meanwhile"}`)
	t.answers <- "OPS-1"
	w.equal("the click that counts", <-statuses, http.StatusNoContent)
	w.equal("ticket", []any{ticket.ID, ticket.Service, ticket.Code, ticket.Errors, ticket.Message},
		[]any{ticket.GroupID, "billing", "BAD", int64(2), "no account for •••"})

	g := ask[operator.GroupDetail](t.second, "GET "+t.path, "")
	w.equal("group", []string{g.TicketURL, g.Notes}, []string{"https://jira.example.org/browse/OPS-1", "meanwhile"})
	w.equal("audit", []any{len(g.Audit), g.Audit[0].Action, g.Audit[0].Detail}, []any{2, es.ActionCreateTicket, "OPS-1"})
	w.contains("a later click", t.second.expect(http.StatusConflict, "POST "+t.path+"/ticket", ""), "OPS-1")

	t.second.expect(http.StatusNoContent, "PATCH "+t.path, `{"ticket": ""}`)
	next, _ := t.click("OPS-2", http.StatusNoContent)
	w.equal("a ticket that was taken off the group would be found again", next.ID == ticket.ID, false)
	w.api(w.instance()).expect(http.StatusNotImplemented, "POST "+t.path+"/ticket", "")
}

func unansweredTicketRequestIsNotRepeatedAtOnce(w *world) {
	t := w.ticketing()
	refused, body := t.click(&tasks.Refusal{Reason: "priority is required"}, http.StatusBadGateway)
	w.contains("a refusal", body, "priority is required")
	lost, _ := t.click(errors.New("504"), http.StatusBadGateway)
	t.second.expect(http.StatusConflict, "POST "+t.path+"/ticket", "")

	// This instance stalls for so long that its claim expires.
	w.advance(3 * time.Minute)
	statuses := make(chan int)
	t.begin(w.Context(), t.second, statuses)
	stalled := <-t.asked
	w.advance(3 * time.Minute)
	t.begin(w.Context(), t.first, statuses)
	last := <-t.asked
	w.equal("the same id on every try", []any{lost.ID, stalled.ID, last.ID}, []any{refused.ID, refused.ID, refused.ID})

	t.first.expect(http.StatusNoContent, "PATCH "+t.path, `{"ticket": "BY-HAND"}`)
	for range 2 {
		t.answers <- "OPS-1"
		w.equal("a click that was overtaken", <-statuses, http.StatusConflict)
	}
	w.equal("ticket", ask[operator.GroupDetail](t.first, "GET "+t.path, "").Ticket, "BY-HAND")
}
