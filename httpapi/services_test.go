package httpapi_test

import (
	"strings"
	"testing"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/operator"
)

func grant(services string, permissions ...access.Permission) access.Grant {
	return access.Grant{Permissions: permissions, Services: strings.Fields(services)}
}

func TestALimitedPrincipalSeesNothingOfAnotherService(t *testing.T) {
	t.Parallel()
	w := start(t)
	mine, theirs, letter := w.fail("billing"), w.fail("payroll"), w.deadLetter()
	id, group := theirs.ID.String(), theirs.GroupID.String()
	w.fail("payroll")
	w.want(200, "GET /errors/"+id+"/message", "")
	w.want(200, "GET /export?service=payroll", "")
	w.want(204, "PATCH /groups/"+group, `{"ticket": "payroll-1"}`)
	paul := w.as("paul", grant("payroll billing", access.View, access.Close))
	operations := []string{w.draft("service=payroll"), w.draft("state=open"), paul.draft("state=open")}
	anna := w.as("anna", grant("billing", access.Permissions()...))
	if page := read[operator.OperationPage](anna, "GET /operations?limit=1", ""); page.Next != "" {
		t.Errorf("a cursor into others' operations: %+v", page)
	}

	for pattern := range w.routes {
		bodies := map[string]string{
			"close": `{"reason": "r"}`, "erase": `{"reason": "r"}`, "edit-and-resend": `{"value": "{}"}`,
			"rules": `{"action": "mute", "reason": "r"}`,
		}
		body := bodies[pattern[strings.LastIndex(pattern, "/")+1:]]
		switch {
		case strings.Contains(pattern, "/dead-letters") || strings.Contains(pattern, "/intake/"):
			anna.want(403, strings.ReplaceAll(pattern, "{id}", letter), "")
		case strings.Contains(pattern, "{id}"):
			for _, other := range append(operations, id, group) {
				anna.want(404, strings.ReplaceAll(pattern, "{id}", other), body)
			}
		}
	}
	lists := []string{
		"overview", "audit", "facets", "groups", "groups?service=payroll", "operations",
		"errors/" + mine.ID.String(), "groups/" + mine.GroupID.String(),
	}
	filters := []string{
		"", "service=payroll", "id=" + id, "group=" + group, "ticket=payroll-1",
		"q=payroll", "q=" + id, "identifier=" + id, "payload=payroll", "stack=payroll",
	}
	for _, filter := range filters {
		lists = append(lists, "errors?"+filter, "export?"+filter, "export?format=csv&"+filter)
		want := map[bool]int{true: 1}[filter == ""]
		if page := read[operator.ErrorPage](anna, "GET /errors?limit=1&"+filter, ""); page.Total != want || page.Next != "" {
			t.Errorf("%s: %+v", filter, page)
		}
		draft := anna.draft(strings.ReplaceAll(filter, "service=payroll", "code=none"))
		if op := read[operator.Operation](anna, "GET /operations/"+draft, ""); op.Total != want {
			t.Errorf("%s: %+v", filter, op)
		}
	}
	for _, list := range lists {
		body := string(anna.want(200, "GET /"+list, "").body)
		secrets := append(operations, "payroll", "paul", "admin", id, group)
		if list == "operations" { // her own repeat the filters that she typed
			secrets = operations
		}
		for _, secret := range secrets {
			if strings.Contains(body, secret) {
				t.Errorf("%s shows %s: %s", list, secret, body)
			}
		}
	}
	overview, failures := read[operator.Overview](anna, "GET /overview", ""), int64(0)
	for _, n := range overview.Failures.Counts {
		failures += n
	}
	groups := read[operator.GroupPage](anna, "GET /groups", "")
	if overview.Open != 1 || failures != 1 || overview.DeadLetters != nil || overview.IntakeLag != nil || groups.Total != 1 {
		t.Errorf("%+v, and %d groups", overview, groups.Total)
	}

	for _, action := range []string{"close", "reopen", "resend", "erase"} {
		anna.want(200, "POST /operations?from=1h", `{"action": "`+action+`", "reason": "r", "rate": 0}`)
		w.Settle()
	}
	for _, e := range w.Errors() {
		if untouched := e.State == errorstate.Permanent && !e.Erased; untouched != (e.Failure.Service == "payroll") {
			t.Errorf("%s: %s, erased %t", e.Failure.Service, e.State, e.Erased)
		}
	}
}

func TestGrantsForDifferentServicesDoNotAddUp(t *testing.T) {
	t.Parallel()
	redactor, _ := redact.New(redact.Rules{Fields: []string{"for"}})
	w := start(t, ehs.WithRedactor(redactor))
	billing, payroll := w.fail("billing"), w.fail("payroll")
	anna := w.as("anna", grant("billing", access.View, access.EditPayload, access.ViewGroups),
		grant("payroll", access.Resend, access.Close, access.EditGroups, access.Unmask))
	anna.want(404, "GET /errors/"+payroll.ID.String(), "")
	anna.want(404, "POST /errors/"+billing.ID.String()+"/resend", "")
	anna.want(404, "GET /groups/"+payroll.GroupID.String(), "")
	anna.want(404, "PATCH /groups/"+billing.GroupID.String(), `{"ticket": "OPS-1"}`)
	anna.want(403, "POST /operations?all=true", `{"action": "resend"}`)
	anna.want(403, "POST /operations/"+w.as("bob", grant("billing", access.View, access.Close)).draft("")+"/start", "")
	for _, e := range []errorstate.Error{billing, payroll} {
		anna.want(404, "POST /errors/"+e.ID.String()+"/edit-and-resend", `{"value": "{}"}`)
	}
	if value := anna.want(200, "GET /errors/"+billing.ID.String()+"/payload", "").body; string(value) != `{"for": "•••"}` {
		t.Errorf("the payload is %s", value)
	}

	viewer := w.as("vera", grant("", access.View), grant("payroll", access.Close))
	viewer.want(200, "POST /operations?all=true", `{"action": "close", "reason": "r"}`)
	if errs := w.Errors(); errs[0].State != errorstate.Permanent || errs[1].State != errorstate.Deleted {
		t.Errorf("billing is %s, and payroll %s", errs[0].State, errs[1].State)
	}
}
