package httpapi_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/tasks"
)

type tracker struct{}

func (tracker) CreateTicket(context.Context, tasks.Ticket) (string, error) { return "OPS-2", nil }

func TestEveryRouteNeedsExactlyItsPermissions(t *testing.T) {
	t.Parallel()
	w := start(t, ehs.WithTracker(tracker{}), ehs.WithApproval(ehs.Approval{Bulk: true, BulkSize: 60}))
	for range 60 {
		w.report("bulk", nil)
	}
	first, letter := w.fail("billing"), w.deadLetter()
	fixed := func(id string) func() string { return func() string { return id } }
	none, anError, aGroup, aDraft := fixed(""), fixed(first.ID.String()), fixed(first.GroupID.String()), fixed(w.draft("service=billing"))
	open := func() string { return w.fail("billing").ID.String() }
	closed := func() string {
		id := open()
		w.want(204, "POST /errors/"+id+"/close", `{"reason": "r"}`)
		return id
	}
	ticketless := func() string {
		w.want(204, "PATCH /groups/"+aGroup(), `{"ticket": ""}`)
		return aGroup()
	}
	w.report("billing", nil, "ehs-code", "other")
	errs := w.Errors()
	other := fixed(errs[len(errs)-1].GroupID.String())
	merge := `{"groups": ["` + other() + `"]}`
	merged := func() string {
		w.want(204, "POST /groups/"+aGroup()+"/merge", merge)
		return other()
	}
	replay := fixed(read[struct{ ID string }](w, "POST /operations?service=billing", `{"action": "resend", "draft": true}`).ID)
	paused := func() string { return read[struct{ ID string }](w, "POST /pauses", `{"reason": "r"}`).ID }
	operation := func(commands ...string) func() string {
		return func() string {
			id := w.draft("service=bulk")
			for _, command := range commands {
				w.want(200, "POST /operations/"+id+"/"+command, "")
			}
			return id
		}
	}
	repaired := func() string {
		return read[struct{ ID string }](w.as("anna", access.Grant{Permissions: access.Permissions()}),
			"POST /operations?service=billing", `{"action": "resend", "draft": true, "repair": {"dropHeaders": ["origin"]}}`).ID
	}
	proposed := func() string {
		return read[struct{ ID string }](w, "POST /operations?all=true", `{"action": "close", "reason": "r", "rate": 1}`).ID
	}
	ruleless := func() string {
		for _, rule := range read[operator.RuleList](w, "GET /rules", "").Rules {
			if rule.State == "running" {
				w.want(204, "DELETE /rules/"+rule.ID.String(), "")
			}
		}
		return other()
	}
	const rule = `{"action": "mute", "reason": "r"}`
	ruled := func() string { return read[struct{ ID string }](w, "POST /groups/"+ruleless()+"/rules", rule).ID }
	table := map[string]struct {
		needs string
		// id makes what stands for {id} in the path and the body.
		id   func() string
		body string
	}{
		"GET /me":                              {"", none, ""},
		"GET /overview":                        {"view", none, ""},
		"GET /audit":                           {"view", none, ""},
		"GET /errors":                          {"view", none, ""},
		"GET /export":                          {"view", none, ""},
		"GET /facets":                          {"view", none, ""},
		"GET /errors/{id}":                     {"view", anError, ""},
		"GET /errors/{id}/message":             {"view", anError, ""},
		"GET /errors/{id}/payload":             {"view", anError, ""},
		"POST /errors/{id}/resend":             {"resend", open, ""},
		"POST /errors/{id}/close":              {"close", open, `{"reason": "r"}`},
		"POST /errors/{id}/reopen":             {"close", closed, ""},
		"POST /errors/{id}/erase":              {"erase", open, `{"reason": "r"}`},
		"POST /errors/{id}/edit-and-resend":    {"edit-payload resend", open, `{"value": "{}", "headers": [{"key": "k", "value": null}]}`},
		"GET /groups":                          {"view-groups", none, ""},
		"GET /groups/{id}":                     {"view-groups", aGroup, ""},
		"PATCH /groups/{id}":                   {"edit-groups", aGroup, `{"ticket": "OPS-1"}`},
		"POST /groups/{id}/ticket":             {"edit-groups", ticketless, ""},
		"POST /groups/{id}/merge":              {"edit-groups", aGroup, merge},
		"POST /groups/{id}/unmerge":            {"edit-groups", merged, ""},
		"POST /operations":                     {"view resend", none, `{"action": "resend", "draft": true}`},
		"GET /operations":                      {"view", none, ""},
		"GET /operations/{id}":                 {"view", aDraft, ""},
		"GET /operations/{id}/items":           {"view", aDraft, ""},
		"POST /operations/{id}/start":          {"view close", operation(), ""},
		"POST /operations/{id}/pause":          {"view close", operation("start"), ""},
		"POST /operations/{id}/resume":         {"view close", operation("start", "pause"), ""},
		"POST /operations/{id}/cancel":         {"view close", operation(), ""},
		"POST /operations/{id}/approve":        {"view close", proposed, ""},
		"POST /operations/{id}/reject":         {"view close", proposed, ""},
		"POST /operations/{id}/repair":         {"view edit-payload resend", repaired, `{"patch": [{"op": "remove", "path": "/a"}]}`},
		"GET /operations/{id}/preview":         {"view edit-payload resend", repaired, ""},
		"GET /errors/{id}/editable":            {"view edit-payload resend", anError, ""},
		"POST /errors/{id}/derive-repair":      {"view edit-payload resend", open, `{"headers": []}`},
		"GET /rules":                           {"view", none, ""},
		"POST /groups/{id}/rules":              {"close", ruleless, rule},
		"DELETE /rules/{id}":                   {"close", ruled, ""},
		"GET /errors/{id}/newer":               {"view", anError, ""},
		"GET /errors/{id}/preflight":           {"view", anError, ""},
		"POST /errors/{id}/preflight":          {"view edit-payload resend", open, `{"value": "{}"}`},
		"GET /operations/{id}/preflight":       {"view", replay, ""},
		"GET /holds":                           {"view", none, ""},
		"POST /groups/{id}/end-hold":           {"resend", aGroup, ""},
		"POST /pauses":                         {"resend", none, `{"reason": "r"}`},
		"DELETE /pauses/{id}":                  {"resend", paused, ""},
		"GET /intake":                          {"view", none, ""},
		"POST /intake/losses/{id}/acknowledge": {"close", aGroup, ""},
		"GET /dead-letters":                    {"view", none, ""},
		"GET /dead-letters/{id}":               {"view", fixed(letter), ""},
		"GET /dead-letters/{id}/payload":       {"view", fixed(letter), ""},
		"POST /dead-letters/reactivate":        {"resend", w.deadLetter, `{"ids": ["{id}"], "topic": "billing-topic"}`},
		"POST /dead-letters/dismiss":           {"close", w.deadLetter, `{"ids": ["{id}"]}`},
	}
	if served, tried := slices.Sorted(maps.Keys(w.routes)), slices.Sorted(maps.Keys(table)); !slices.Equal(served, tried) {
		t.Fatalf("served %q\ntried  %q", served, tried)
	}
	for _, pattern := range slices.Sorted(maps.Keys(table)) {
		route := table[pattern]
		for _, missing := range access.Permissions() {
			id := route.id()
			line, body := strings.ReplaceAll(pattern, "{id}", id), strings.ReplaceAll(route.body, "{id}", id)
			if pattern == "POST /operations" {
				line += "?all=true"
			}
			w.with("X-Principal", "").want(401, line, body)
			if !strings.HasPrefix(line, "GET") {
				w.with("Sec-Fetch-Site", "cross-site").want(403, line, body)
				w.with("Origin", "http://127.0.0.1:1").want(403, line, body)
			}
			status := 200
			switch {
			case slices.Contains(strings.Fields(route.needs), string(missing)):
				status = 403
			case strings.HasSuffix(pattern, "end-hold"):
				status = 409 // there is none
			case strings.HasSuffix(pattern, "acknowledge") || strings.HasSuffix(pattern, "newer"):
				status = 404 // there is no loss, and no newer message
			case w.routes[pattern].Operation.Responses.Status(204) != nil:
				status = 204
			}
			others := slices.DeleteFunc(access.Permissions(), func(p access.Permission) bool { return p == missing })
			w.as("anna", access.Grant{Permissions: others}).want(status, line, body)
			if strings.HasPrefix(pattern, "POST /operations/") {
				w.do("POST /operations/"+id+"/cancel", "")
			}
		}
	}
}

func TestABulkActionNeedsItsOwnPermission(t *testing.T) {
	t.Parallel()
	w := start(t)
	permissions := map[string]access.Permission{
		"resend": access.Resend, "close": access.Close, "reopen": access.Close, "erase": access.Erase,
	}
	for action, needed := range permissions {
		for _, permission := range access.Permissions() {
			status := map[bool]int{true: 200, false: 403}[permission == needed]
			anna := w.as("anna", grant("", access.View, permission))
			anna.want(status, "POST /operations?code=x", `{"action": "`+action+`", "draft": true}`)
		}
	}
}

func TestEmptyListsMatchTheDocument(t *testing.T) {
	t.Parallel()
	w := start(t)
	paths := strings.Fields("me overview intake holds audit errors facets groups operations dead-letters export export?format=csv")
	for _, path := range paths {
		w.want(200, "GET /"+path, "")
	}
	w.as("nobody").want(200, "GET /me", "")
	w.as("nobody", access.Grant{}).want(200, "GET /me", "")
}
