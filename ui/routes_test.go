package ui_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/ui"
)

type tracker struct{}

func (tracker) CreateTicket(context.Context, tasks.Ticket) (string, error) { return "OPS-2", nil }

func TestEveryRouteNeedsExactlyItsPermissions(t *testing.T) {
	// The header names the permissions that its sender lacks.
	fromHeader := access.AuthenticatorFunc(func(r *http.Request) (access.Principal, error) {
		lacks := strings.Fields(r.Header.Get("X-Lacks"))
		if len(lacks) == 0 {
			return access.Principal{}, access.ErrUnauthenticated
		}
		has := slices.DeleteFunc(access.Permissions(), func(p access.Permission) bool { return slices.Contains(lacks, string(p)) })
		return access.Principal{Name: "anna", Grants: []access.Grant{{Permissions: has}}}, nil
	})
	in := ehstest.Start(t, ehs.WithTracker(tracker{}), ehs.WithAuthenticator(fromHeader))
	send := func(line, form, lacks, site string) (status int, body []byte) {
		method, path, _ := strings.Cut(line, " ")
		request, _ := http.NewRequestWithContext(t.Context(), method, in.URL()+path, strings.NewReader(form))
		request.Header = http.Header{"X-Lacks": {lacks}, "Sec-Fetch-Site": {site}, "Content-Type": {"application/x-www-form-urlencoded"}}
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		if !strings.Contains(response.Header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s has no strict policy", line)
		}
		body, _ = io.ReadAll(response.Body)
		return response.StatusCode, body
	}

	in.CreateTopic("orders", 1)
	open := func() string {
		in.Produce(consumer.Record{Topic: ehstest.ErrorTopic, Value: []byte("text"), Headers: []consumer.Header{
			{Key: "ehs-topic", Value: []byte("orders")}, {Key: "ehs-service", Value: []byte("billing")},
			{Key: "ehs-temporality", Value: []byte("PERMANENT")},
		}})
		errs := in.Errors()
		return errs[len(errs)-1].ID.String()
	}
	closed := func() string {
		id := open()
		send("POST /errors/"+id+"/close", "reason=r", "nothing", "same-origin")
		return id
	}
	draft := func() string {
		var op struct{ ID string }
		_, body := send("POST /api/v1/operations?code=none", `{"action": "close", "reason": "r", "draft": true}`, "nothing", "same-origin")
		_ = json.Unmarshal(body, &op)
		return op.ID
	}
	fixed := func(id string) func() string { return func() string { return id } }
	none, anError, aGroup := fixed(""), fixed(open()), fixed(in.Errors()[0].GroupID.String())
	letters := 0
	aLetter := func() string {
		in.Produce(consumer.Record{Topic: ehstest.ErrorTopic, Value: []byte("no report")})
		in.Settle()
		letters++
		return fmt.Sprint("0-", letters-1)
	}
	ticketless := func() string {
		send("POST /groups/"+aGroup(), "ticket=", "nothing", "same-origin")
		return aGroup()
	}
	in.Produce(consumer.Record{Topic: ehstest.ErrorTopic, Headers: []consumer.Header{
		{Key: "ehs-topic", Value: []byte("orders")}, {Key: "ehs-service", Value: []byte("billing")}, {Key: "ehs-code", Value: []byte("B")},
	}})
	other := in.Errors()[1].GroupID.String()
	merged := func() string {
		send("POST /groups/"+aGroup()+"/merge", "id="+other, "nothing", "same-origin")
		return other
	}
	paused := func() string {
		var pause struct{ ID string }
		_, body := send("POST /api/v1/pauses", `{"reason": "r"}`, "nothing", "same-origin")
		_ = json.Unmarshal(body, &pause)
		return pause.ID
	}
	idFrom := func(line, body string) string {
		var made struct{ ID string }
		_, answer := send(line, body, "nothing", "same-origin")
		_ = json.Unmarshal(answer, &made)
		return made.ID
	}
	resendDraft := func() string {
		return idFrom("POST /api/v1/operations?all=true", `{"action": "resend", "draft": true}`)
	}
	ruleless := func() string {
		var list struct{ Rules []struct{ ID string } }
		_, body := send("GET /api/v1/rules", "", "nothing", "none")
		_ = json.Unmarshal(body, &list)
		for _, rule := range list.Rules[:min(1, len(list.Rules))] {
			send("DELETE /api/v1/rules/"+rule.ID, "", "nothing", "same-origin")
		}
		return aGroup()
	}
	ruled := func() string {
		return idFrom("POST /api/v1/groups/"+ruleless()+"/rules", `{"action": "mute", "reason": "r"}`)
	}
	offered := func(id, lacks string) bool {
		_, page := send("GET /groups/"+id, "", lacks, "none")
		return strings.Contains(string(page), "/groups/"+id+"/ticket")
	}
	if !offered(ticketless(), "nothing") || offered(aGroup(), "edit-groups") {
		t.Error("the button for a ticket does not follow the permission")
	}
	send("POST /groups/"+aGroup()+"/ticket", "", "nothing", "same-origin")
	if offered(aGroup(), "nothing") {
		t.Error("a second ticket is offered")
	}

	untried := ui.Routes()
	for _, route := range []struct {
		pattern string
		// verb stands for :action or :command.
		verb, needs string
		id          func() string
		form        string
	}{
		{"GET /", "", "", none, ""},
		{"GET /groups/:id", "", "view-groups", aGroup, ""},
		{"POST /groups/:id", "", "edit-groups", aGroup, "ticket=OPS-1"},
		{"POST /groups/:id/ticket", "", "edit-groups", ticketless, ""},
		{"GET /groups/:id/merge", "", "view-groups edit-groups", aGroup, ""},
		{"POST /groups/:id/merge", "", "edit-groups", aGroup, "id=" + other},
		{"POST /groups/:id/unmerge", "", "edit-groups", merged, ""},
		{"POST /groups/:id/end-hold", "", "resend", aGroup, ""},
		{"POST /holds", "", "resend", aGroup, "reason=r&group=:id"},
		{"POST /groups/:id/rules", "", "close", ruleless, "action=mute&reason=r"},
		{"GET /rules", "", "view", none, ""},
		{"POST /rules/:id/end", "", "close", ruled, ""},
		{"POST /operations/:id/repair", "", "view edit-payload resend", resendDraft, "kind=text&what=a&to=b"},
		{"GET /holds", "", "view", none, ""},
		{"POST /holds/:id/end", "", "resend", paused, ""},
		{"GET /errors/:id/preflight", "", "view", anError, ""},
		{"GET /errors", "", "view", none, ""},
		{"POST /export", "", "view", none, "format=csv"},
		{"GET /errors/:id", "", "view", anError, ""},
		{"GET /errors/:id/edit", "", "view edit-payload resend", anError, ""},
		{"POST /errors/:id/edit", "", "view edit-payload resend", open, "value=other&step=send"},
		{"POST /errors/:id/:action", "resend", "resend", open, ""},
		{"POST /errors/:id/:action", "close", "close", open, "reason=r"},
		{"POST /errors/:id/:action", "reopen", "close", closed, ""},
		{"POST /errors/:id/:action", "erase", "erase", open, "reason=r"},
		{"GET /operations", "", "view", none, ""},
		{"POST /operations", "", "view resend", anError, "action=resend&id=:id"},
		{"POST /operations", "", "view close", anError, "action=close&id=:id"},
		{"POST /operations", "", "view close", anError, "action=reopen&id=:id"},
		{"POST /operations", "", "view erase", anError, "action=erase&id=:id"},
		{"GET /operations/:id", "", "view", draft, ""},
		{"POST /operations/:id/:command", "start", "view close", draft, ""},
		{"POST /operations/:id/:command", "cancel", "view close", draft, ""},
		{"GET /dead-letters", "", "view", none, ""},
		{"GET /dead-letters/:id", "", "view", aLetter, ""},
		{"POST /dead-letters/reactivate", "", "resend", aLetter, "id=:id&topic=orders"},
		{"POST /dead-letters/dismiss", "", "close", aLetter, "id=:id"},
		{"GET /intake", "", "view", none, ""},
		{"POST /intake/losses/:id/acknowledge", "", "close", aGroup, ""},
		{"GET /audit", "", "view", none, ""},
	} {
		untried = slices.DeleteFunc(untried, func(pattern string) bool { return pattern == route.pattern })
		for _, missing := range access.Permissions() {
			fill := strings.NewReplacer(":id", route.id(), ":action", route.verb, ":command", route.verb)
			want := func(status int, lacks, site string) {
				if got, _ := send(fill.Replace(route.pattern), fill.Replace(route.form), lacks, site); got != status {
					t.Errorf("%s %s %s, lacking %q, %s: got %d, want %d", route.pattern, route.verb, route.form, lacks, site, got, status)
				}
			}
			want(http.StatusUnauthorized, "", "same-origin")
			status := http.StatusOK
			if strings.HasPrefix(route.pattern, "POST") {
				status = http.StatusSeeOther
				want(http.StatusForbidden, "nothing", "cross-site")
			}
			switch path.Base(route.pattern) {
			case "end-hold":
				status = http.StatusConflict // there is none
			case "export":
				status = http.StatusOK
			case "acknowledge":
				status = http.StatusNotFound // there is no loss
			}
			if slices.Contains(strings.Fields(route.needs), string(missing)) {
				status = http.StatusForbidden
			}
			want(status, string(missing), "same-origin")
		}
	}
	if len(untried) > 0 {
		t.Errorf("the table lacks %q", untried)
	}
	if status, _ := send("GET /", "", "view view-groups", "none"); status != http.StatusForbidden {
		t.Errorf("the overview, with neither of its permissions: %d", status)
	}
	for _, path := range []string{"/assets/%25zz", "/assets/%00", "/assets/%ff"} {
		if status, _ := send("GET "+path, "", "", "none"); status != http.StatusNotFound {
			t.Errorf("%s: %d", path, status)
		}
	}
}
