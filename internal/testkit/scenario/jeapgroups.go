package scenario

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/tasks"
)

const (
	setTicket = "POST /api/error-group/update-ticket-number"
	setNotes  = "POST /api/error-group/update-free-text"
)

func update(digit, members string) string {
	return fmt.Sprintf(`{"errorGroupId": %q, %s}`, groupID(digit), members)
}

func issue(digit string) string { return "POST /api/error-group/" + groupID(digit) + "/issue" }

func jeapGroups(s script) {
	s = s.serve()
	s.lists("0: ", "POST /api/error-group", "")
	s.seed()
	first := object{
		"errorGroupId": groupID("1"), "errorCount": 2, "errorEvent": "Placed", "errorPublisher": "billing",
		"errorCode": "DOWN", "errorMessage": "no bank for iban=CH93",
		"firstErrorAt": s.shown(1), "latestErrorAt": s.shown(4), "ticketNumber": "OPS-1",
		"freeText": "Call the bank", "stackTraceHash": "0b",
	}
	s.same("a group", s.read("GET /api/error-group/"+groupID("1"), ""), first)
	first["errorCount"], first["firstErrorAt"] = 1, s.shown(4)
	s.same("within dates", s.read("POST /api/error-group", `{"dateFrom": "`+s.iso(3)+`", "dateTo": "`+s.iso(4)+`"}`),
		object{"totalErrorGroupCount": 1, "groups": []any{first}})
	for body, want := range map[string]string{
		`"source": " ", "errorCode": "", "messageType": null`: "3: 312", `"sortField": "nonsense", "sortOrder": "up"`: "3: 312",
		`"source": "billing"`: "2: 31", `"messageType": "Placed"`: "1: 1", `"errorCode": "BAD"`: "1: 3",
		`"jiraTicket": "OPS-1"`: "1: 1", `"noTicket": true`: "1: 2",
	} {
		s.lists(want, "POST /api/error-group", "{"+body+"}")
	}
	for field, want := range map[string]string{
		"errorCount": "231", "errorEvent": "312", "errorPublisher": "132", "errorCode": "312",
		"stackTraceHash": "213", "firstErrorAt": "123", "latestErrorAt": "213", "ticketNumber": "231",
	} {
		s.lists("3: "+want, "POST /api/error-group", `{"sortOrder": "asc", "sortField": "`+field+`"}`)
	}
	s.lists("3: 2", "POST /api/error-group?pageSize=2&pageIndex=1", "")
	s.lists("3: ", "POST /api/error-group/?pageIndex=1", "")
	s.want(400, "GET /api/error-group/"+groupID("4"), "")
}

func jeapGroupEdits(s script) {
	s.seed()
	s = s.serve().as("_@errorgroup_#edit")
	s.equal("a ticket", s.read(setTicket, update("2", `"ticketNumber": " OPS-2 "`))["ticketNumber"], "OPS-2")
	edited := s.read(setNotes, update("2", `"freeText": "<b>seen</b>"`))
	s.same("notes", []any{edited["ticketNumber"], edited["freeText"], edited["errorCount"]}, []any{"OPS-2", "<b>seen</b>", 1})
	s.equal("cleared by null", s.read(setTicket, update("2", `"ticketNumber": null`))["ticketNumber"], nil)
	s.equal("cleared by a blank", s.read(setTicket, update("1", `"ticketNumber": " "`))["ticketNumber"], nil)
	s.want(400, setNotes, update("2", `"freeText": null`))
	s.audited(es.ActionEditGroup, persistence.Is(persistence.GroupID, uuid.MustParse(groupID("2"))), 3)
	s.same("without open errors", s.read(setNotes, update("4", `"freeText": "done"`)), object{
		"errorGroupId": groupID("4"), "errorCount": 0, "errorEvent": "Placed",
		"errorPublisher": "stock", "errorCode": "GONE", "errorMessage": "",
		"firstErrorAt": nil, "latestErrorAt": nil, "ticketNumber": nil, "freeText": "done", "stackTraceHash": "0d",
	})
}

// mailTracker makes tickets for the service mail, and cannot be reached for others.
type mailTracker struct{}

func (mailTracker) CreateTicket(_ context.Context, ticket tasks.Ticket) (string, error) {
	if ticket.Service != "mail" {
		return "", errors.New("connection refused")
	}
	return strings.ToUpper(ticket.Service) + "-1", nil
}

func jeapTickets(s script) {
	s.seed()
	s.serve().want(501, issue("2"), "")
	s = s.serve(ehs.WithTracker(mailTracker{}))
	created := s.read(issue("2"), "")
	s.same("the group", []any{created["ticketNumber"], created}, []any{"MAIL-1", s.read("GET /api/error-group/"+groupID("2"), "")})
	s.contains("a second time", s.want(400, issue("2"), "").Body.String(), "MAIL-1")
	s.want(400, issue("9"), "")
	s.want(502, issue("4"), "")
}
