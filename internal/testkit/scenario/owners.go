package scenario

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
	"github.com/ehs/ehs/tasks/jira"
)

var ownerScenarios = []func(*world){tasksGoToTheirTeams, teamsWebhookNeedsNoDefault, ticketsGoToTheirTeamsProjects}

// receiver is a server that records the bodies of POST requests.
type receiver struct {
	// url holds the secret, as a webhook's does.
	url    string
	mu     sync.Mutex
	bodies []string
}

func (w *world) receiver(answer http.HandlerFunc) *receiver {
	r := &receiver{}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if body, _ := io.ReadAll(request.Body); request.Method == http.MethodPost {
			r.mu.Lock()
			r.bodies = append(r.bodies, string(body))
			r.mu.Unlock()
		}
		answer(response, request)
	}))
	w.Cleanup(server.Close)
	r.url = server.URL + "/" + secret
	return r
}

func confirm(http.ResponseWriter, *http.Request) {}

func (r *receiver) all() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.bodies)
}

// events returns the type, the team, the service and the problem of each of a webhook's events.
func (w *world) events(r *receiver) (all []string) {
	for _, body := range r.all() {
		var event struct {
			Type string
			Data struct{ Team, Service, GroupID string }
		}
		w.ok(json.Unmarshal([]byte(body), &event))
		all = append(all, strings.Join([]string{event.Type, event.Data.Team, event.Data.Service, event.Data.GroupID}, " "))
	}
	return all
}

func owned(service, team string, r *receiver) resend.Service {
	return resend.Service{Name: service, Team: team, Webhook: r.url, WebhookSecret: secret + " of sixteen bytes"}
}

func tasksGoToTheirTeams(w *world) {
	repaired := make(chan struct{})
	pay, fallback := w.receiver(confirm), newPager()
	care := w.receiver(func(response http.ResponseWriter, r *http.Request) {
		select {
		case <-repaired:
		default:
			http.Error(response, "no such hook: "+r.URL.Path, http.StatusBadGateway)
		}
	})
	a, _ := w.serve(ehs.WithTaskManager(fallback),
		ehs.WithServices(owned("bill*", "pay", pay), owned("mail", "care", care), resend.Service{Name: "stock", Team: "pay"}))
	const broken = 30
	for i := range broken {
		w.produce(w.errorTopic, report("orders", fmt.Sprint(i), permanent, "ehs-service=mail", fmt.Sprint("ehs-code=C", i)))
	}
	w.awaitLog("the task manager failed")
	closed, erased, stock := w.failWith("refused"), w.failWith("reset", "ehs-code=RESET"), w.failWith("empty", "ehs-service=stock")
	w.equal("the team's problems", ask[operator.GroupPage](a, "GET /groups?team=PAY", "").Total, 3)
	overview := ask[operator.Overview](a, "GET /overview?team=pay", "")
	w.equal("its overview", []any{overview.Open, overview.TaskBacklog, overview.Team.Services},
		[]any{int64(3), int64(0), []string{"billing", "stock"}})
	w.contains("an unknown team", a.expect(http.StatusBadRequest, "GET /groups?team=pya", ""), "There are: care, pay.")
	w.await("the team's gauge", func() bool {
		_, body := w.get(a.handler, "/metrics")
		return strings.Contains(body, `eh_permanent_open_by_service{causing_service="billing",team="pay"} 2`+"\n")
	})

	a.act(closed, "close", http.StatusNoContent)
	w.awaitState(1, es.Deleted)
	a.act(erased, "erase", http.StatusNoContent)
	a.act(stock, "close", http.StatusNoContent)
	w.awaitState(3, es.Deleted)
	w.equal("the team's events", w.events(pay), []string{
		"task.opened pay billing " + closed.GroupID.String(), "task.opened pay billing " + erased.GroupID.String(),
		"task.closed pay billing " + closed.GroupID.String(), "task.closed pay billing " + erased.GroupID.String(),
	})
	created, closings := fallback.calls()
	w.equal("the default's calls", []any{len(created), created[0].Team, len(closings), closings[0].Team}, []any{1, "pay", 1, "pay"})
	w.checkClosings(fallback)
	w.equal("tables that hold a webhook's URL", w.tablesWith(secret), []string(nil))

	close(repaired)
	w.await("the other team's tasks", func() bool {
		w.advance(day)
		return w.count(p.Is(p.Service, "mail"), p.Is(p.State, es.Permanent)) == broken
	})
	w.equal("its events", len(slices.Compact(slices.Sorted(slices.Values(w.events(care))))), broken)
}

func teamsWebhookNeedsNoDefault(w *world) {
	chat := w.receiver(confirm)
	a, _ := w.serve(ehs.WithServices(resend.Service{Name: "billing", Team: "pay", Webhook: chat.url, WebhookFormat: "slack"}))
	billing, mail := w.failWith("refused"), w.failWith("full", "ehs-service=mail")
	w.equal("which has a task", []bool{billing.TaskID != uuid.Nil, mail.TaskID != uuid.Nil}, []bool{true, false})
	a.act(mail, "close", http.StatusNoContent)
	a.act(billing, "close", http.StatusNoContent)
	w.awaitState(2, es.Deleted)
	w.equal("messages", len(chat.all()), 2)
	w.contains("the first", chat.all()[0], "Team: pay")
	w.contains("the second", chat.all()[1], "Closed: billing")
}

func ticketsGoToTheirTeamsProjects(w *world) {
	server := w.receiver(func(response http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(response, `{"key": "X-1"}`) })
	tracker, err := jira.New(jira.Config{URL: server.url, Project: "OPS", Token: secret})
	w.ok(err)
	a, _ := w.serve(ehs.WithTracker(tracker), ehs.WithServices(resend.Service{Name: "billing", Team: "Payments", JiraProject: "pay"}))
	for _, e := range []es.Error{w.failWith("refused"), w.failWith("full", "ehs-service=mail")} {
		a.expect(http.StatusNoContent, "POST /groups/"+e.GroupID.String()+"/ticket", "")
	}
	issues := server.all()
	w.contains("the team's issue", issues[0], `"project":{"key":"PAY"}`)
	w.contains("its description", issues[0], "Team:         Payments")
	w.contains("another service's issue", issues[1], `"project":{"key":"OPS"}`)
}
