package scenario

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/database"
)

func jeapRoles(s script) {
	s = s.serve(ehs.WithTracker(mailTracker{}))
	s.seed()
	const view, retry, remove = "_@error_#view", "_@error_#retry", "_@error_#delete"
	const viewGroups, editGroups = "_@errorgroup_#view", "_@errorgroup_#edit"
	for _, route := range []struct {
		role, line, body string
		status           int
	}{
		{view, "POST /api/error/", "{}", 200},
		{view, "POST /api/error/group?errorGroupId=" + groupID("1"), "{}", 200},
		{view, "GET /api/error/permanent", "", 200},
		{view, "GET /api/error/temporary", "", 200},
		{view, "GET /api/error/eventsources", "", 200},
		{view, "GET /api/error/errorcodes", "", 200},
		{view, "GET /api/error/eventnames", "", 200},
		{view, details("a"), "", 200},
		{view, payloadOf(errorID("a")), "", 200},
		{viewGroups, "POST /api/error-group", "", 200},
		{viewGroups, "GET /api/error-group/" + groupID("1"), "", 200},
		{editGroups, setTicket, update("1", `"ticketNumber": "OPS-2"`), 200},
		{editGroups, setNotes, update("1", `"freeText": ""`), 200},
		{editGroups, issue("2"), "", 200},
		{retry, "POST /api/error/" + errorID("a") + "/event/retry", "", 200},
		{retry, "POST /api/error/event/retry", idList("bc"), 200},
		{retry, reactivate + "100000", "", 202},
		{remove, "DELETE /api/error/" + errorID("d"), "", 200},
		{remove, "POST /api/error/delete", idList("f"), 200},
	} {
		anonymous := s
		anonymous.token = ""
		s.equal("the challenge", anonymous.want(401, route.line, route.body).Header().Get("WWW-Authenticate"), "Bearer")
		others := slices.DeleteFunc([]string{view, retry, remove, viewGroups, editGroups, "_@errorpayload"}, func(role string) bool {
			return role == route.role
		})
		s.as(others...).want(403, route.line, route.body)
		s.as(route.role).want(route.status, route.line, route.body)
	}
	s.lists("0: ", "POST /api/error/", `{"states": ["unresolved"]}`)
}

func jeapListsNeedApproval(s script) {
	s = s.serve(ehs.WithApproval(ehs.Approval{Bulk: true, BulkSize: 2}))
	s.seed()
	for _, line := range []string{"POST /api/error/event/retry", "POST /api/error/delete"} {
		s.contains(line, s.want(403, line, idList("abc")).Body.String(), "a second user's approval")
	}
	s.want(200, "POST /api/error/event/retry", idList("bc"))
}

func jeapBadInput(s script) {
	s = s.serve()
	s.seed()
	for _, c := range []struct {
		status           int
		line, body, says string
	}{
		{400, "POST /api/error/", "", "needs a JSON body"},
		{400, "POST /api/error/", "{", "JSON"},
		{400, "POST /api/error/", `{"states": "PERMANENT"}`, "States"},
		{400, "POST /api/error/", `{"states": ["OPENED"]}`, "no state"},
		{400, "POST /api/error/", `{"dateFrom": "2026-03-01T14:30:00"}`, "zone"},
		{400, "POST /api/error/", `{"stacktracePattern": "(?=x)"}`, "RE2"},
		{400, "POST /api/error/", `{"stacktracePattern": "` + strings.Repeat("x", 1001) + `"}`, "limit is 1000"},
		{400, "POST /api/error/", `{"sortField": "id; --"}`, "errorEventData.code"},
		{400, "POST /api/error/", `{"sortOrder": "up"}`, "sortOrder"},
		{413, "POST /api/error/", strings.Repeat(" ", 9<<20), "limit"},
		{400, "GET /api/error/permanent?pageSize=0", "", "pageSize"},
		{400, "GET /api/error/permanent?pageSize=1001", "", "1 to 1000"},
		{400, "GET /api/error/permanent?pageIndex=-1", "", "pageIndex"},
		{400, "POST /api/error/group", "{}", "errorGroupId"},
		{400, "GET /api/error/%00/details", "", "UUID"},
		{404, details("9"), "", "no such error"},
		{404, payloadOf(errorID("9")), "", "no such error"},
		{404, "POST /api/error/" + errorID("9") + "/event/retry", "", "no such error"},
		{404, "DELETE /api/error/" + errorID("9"), "", "no such error"},
		{400, "DELETE /api/error/x", "", "UUID"},
		{400, "POST /api/error/event/retry", `["` + errorID("a") + `", "x"]`, "UUID"},
		{400, "POST /api/error/event/retry", idList(strings.Repeat("a", 1001)), "limit is 1000"},
		{400, "POST /api/error/delete", idList(strings.Repeat("a", 1001)), "limit is 1000"},
		{400, "POST /api/error/delete", "null", "needs a JSON body"},
		{400, "POST /api/error-group", `{"dateTo": "today"}`, "zone"},
		{400, "POST /api/error-group?pageSize=x", "", "pageSize"},
		{400, "GET /api/error-group/x", "", "UUID"},
		{400, "GET /api/error-group/" + groupID("9"), "", "no such problem"},
		{400, setTicket, `{"errorGroupId": "x"}`, "errorGroupId"},
		{400, setTicket, update("9", `"ticketNumber": "OPS-1"`), "no such problem"},
		{400, setNotes, update("9", `"freeText": "x"`), "no such problem"},
		{400, reactivate, "", "1 to 100000"},
		{400, reactivate + "0", "", "1 to 100000"},
		{400, reactivate + "100001", "", "1 to 100000"},
		{404, "GET /api/configuration", "", "nothing"},
	} {
		s.contains(c.line, s.want(c.status, c.line, c.body).Body.String(), c.says)
	}
	s.lists("4: fdba", "GET /api/error/permanent", "")
}

func jeapServices(s script) {
	s.seed()
	s = s.serve(ehs.WithTracker(mailTracker{}), ehs.WithAccessRules(access.Rule{
		Claim: "team", Value: "billing", Grant: access.Grant{Permissions: access.Permissions(), Services: []string{"billing"}},
	})).with(object{"team": "billing"})
	s.lists("4: fdca", "POST /api/error/", "{}")
	s.lists("2: da", "POST /api/error/", `{"stacktracePattern": "java"}`)
	s.lists("0: ", "POST /api/error/group?errorGroupId="+groupID("2"), "")
	s.lists("2: 31", "POST /api/error-group", "")
	s.same("sources", json.RawMessage(s.want(200, "GET /api/error/eventsources", "").Body.Bytes()), []string{"billing"})
	s.same("errors of the message", s.read(details("a"), "")["errorCountForEvent"], 1)
	for _, line := range []string{
		details("b"), payloadOf(errorID("b")), "POST /api/error/" + errorID("b") + "/event/retry", "DELETE /api/error/" + errorID("b"),
	} {
		s.want(404, line, "")
	}
	s.want(404, "POST /api/error/event/retry", idList("b"))
	s.same("deleted", s.read("POST /api/error/delete", idList("ab")), object{"totalItems": 2, "totalErrors": 1})
	s.want(400, "GET /api/error-group/"+groupID("2"), "")
	s.want(400, setTicket, update("2", `"ticketNumber": "OPS-2"`))
	s.want(400, issue("2"), "")
	s.want(403, reactivate+"1", "")
	s.as("").lists("1: b", "POST /api/error/", `{"noTicket": true, "states": ["PERMANENT"]}`)
}

func jeapMasks(s script) {
	s.seed()
	redactor, err := redact.New(redact.Rules{Fields: []string{"iban"}, Patterns: []string{`order-\d+`}})
	s.ok(err)
	s = s.serve(ehs.WithRedactor(redactor))
	masked := s.as("_@error", "_@errorgroup")
	for line, body := range map[string]string{
		"POST /api/error/": "{}", details("a"): "", payloadOf(errorID("a")): "", "POST /api/error-group": `{"sortField": "errorCode"}`,
		"GET /api/error-group/" + groupID("1"): "", setNotes: update("1", `"freeText": "x"`),
	} {
		s.contains("unmasked "+line, s.want(200, line, body).Body.String(), "CH93")
		if got := masked.want(200, line, body).Body.String(); strings.Contains(got, "CH93") || strings.Contains(got, "order-77") ||
			!strings.Contains(got, redact.Mask) {
			s.Errorf("%s: %s", line, got)
		}
	}
	a := masked.read(details("a"), "")
	s.same("a hidden certificate", []any{a["signed"], a["jeapCert"]}, []any{true, nil})
	for _, c := range [][3]string{
		{"POST /api/error/", `{"stacktracePattern": "iban=CH9"}`, "1: a"},
		{"POST /api/error/", `{"eventId": "order-77"}`, "2: ba"},
		{"POST /api/error/group?errorGroupId=" + groupID("1"), `{"messagePattern": "CH9"}`, "1: a"},
	} {
		s.lists(c[2], c[0], c[1])
		masked.lists("0: ", c[0], c[1])
	}
	masked.lists("1: a", "POST /api/error/", `{"stacktracePattern": "charge"}`)
	for _, field := range []string{"errorEventData.message", "closingReason", "errorGroup.ticketNumber"} {
		masked.want(403, "POST /api/error/", `{"sortField": "`+field+`"}`)
		s.want(200, "POST /api/error/", `{"sortField": "`+field+`"}`)
	}

	s.want(200, "DELETE /api/error/"+errorID("d")+"?reason=see+order-88", "")
	s.want(200, setTicket, update("1", `"ticketNumber": "order-88"`))
	s.want(200, setNotes, update("1", `"freeText": "see order-88"`))
	masked.want(200, setNotes, update("1", `"freeText": "see `+redact.Mask+`"`))
	s.same("the notes", s.read(details("d"), "")["freeText"], "see order-88")
	for line, body := range map[string]string{
		"POST /api/error/": "{}", details("d"): "", "POST /api/error-group": "", "GET /api/error-group/" + groupID("1"): "",
	} {
		s.equal("shown by "+line, strings.Contains(masked.want(200, line, body).Body.String(), "order-88"), false)
	}
	for _, c := range [][3]string{
		{"POST /api/error/", `{"closingReason": "order-8"}`, "1: d"},
		{"POST /api/error/", `{"ticketNumber": "order-88"}`, "3: dca"},
		{"POST /api/error-group", `{"jiraTicket": "order-88"}`, "1: 1"},
	} {
		s.lists(c[2], c[0], c[1])
		masked.lists("0: ", c[0], c[1])
	}
	masked.lists("1: d", "POST /api/error/", `{"closingReason": "see"}`)
}

func jeapPublicRoutes(s script) {
	bare, set := s.serve(), s.serve(ehs.WithTracker(mailTracker{}), ehs.WithLogURL("https://logs.example.org/?q={traceId}"),
		ehs.WithTicketURL("https://jira.example.org/browse/{ticket}"))
	bare.token, set.token = "", ""
	for name, want := range map[string]string{"version": database.Release, "log-deeplink": "https://logs.example.org/?q={traceId}"} {
		answer := set.want(200, "GET /api/configuration/"+name, "")
		s.equal(name, answer.Body.String(), want)
		s.contains("its type", answer.Header().Get("Content-Type"), "text/plain")
	}
	s.same("error-list", set.read("GET /api/configuration/error-list", ""),
		object{"defaultNoTicketFilter": false, "defaultStateFilter": "PERMANENT"})
	groups := object{
		"ticketingSystemUrl": nil, "issueTrackingEnabled": false, "defaultSortField": "latestErrorAt", "defaultSortOrder": "DESC",
	}
	s.same("error-group", bare.read("GET /api/configuration/error-group", ""), groups)
	groups["ticketingSystemUrl"], groups["issueTrackingEnabled"] = "https://jira.example.org/browse/{ticketNumber}", true
	s.same("with a tracker", set.read("GET /api/configuration/error-group", ""), groups)
	for link, page := range map[string]string{
		"/error-details/" + errorID("A"):             "/errors/" + errorID("a"),
		"/error-group-details/" + groupID("1") + "/": "/groups/" + groupID("1"),
	} {
		s.equal(link, bare.want(302, "GET "+link, "").Header().Get("Location"), "/error-handling"+page)
	}
}
