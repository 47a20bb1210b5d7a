package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/persistence"
)

func details(letter string) string { return "GET /api/error/" + errorID(letter) + "/details" }
func payloadOf(id string) string   { return "GET /api/error/" + id + "/event/payload" }

func idList(letters string) string {
	var ids []string
	for _, letter := range letters {
		ids = append(ids, errorID(string(letter)))
	}
	list, _ := json.Marshal(ids)
	return string(list)
}

func jeapFields(s script) {
	s = s.serve()
	s.lists("0: ", "POST /api/error/", "{}")
	s.equal("no sources", s.want(200, "GET /api/error/eventsources", "").Body.String(), "[]\n")
	s.seed()
	a := object{
		"id": errorID("a"), "timestamp": s.shown(-1), "errorState": "PERMANENT",
		"errorMessage": "no bank for iban=CH93", "errorCode": "DOWN", "errorPublisher": "billing",
		"eventName": "Placed", "eventId": "order-77", "eventPublisher": "shop", "eventTimestamp": s.shown(-30), "nextResendTimestamp": nil,
		"originalTraceIdString": "4bf92f3577b34da6a3ce929d0e0e4736", "closingReason": "",
		"errorGroupId": groupID("1"), "ticketNumber": "OPS-1", "freeText": "Call the bank",
		"jeapCert": "0A 1B", "signed": true, "canRetry": true, "canDelete": true,
		"errorTemporality": nil, "stacktrace": nil, "errorCountForEvent": 0,
		"eventTopicDetails": nil, "eventClusterName": nil, "auditLogDTOs": nil,
	}
	viewer := s.as("_@error_#view")
	s.same("in a list", viewer.read("POST /api/error/", `{"eventId": "order-77", "eventSource": "billing"}`),
		object{"totalErrorCount": 1, "errors": []any{a}})
	maps.Copy(a, object{
		"errorTemporality": "PERMANENT", "stacktrace": "BankException: iban=CH93\n\tat Billing.charge(Billing.java:7)",
		"errorCountForEvent": 2,
		"eventTopicDetails":  s.orders + ", Partition 1, Offset 1", "eventClusterName": "default", "auditLogDTOs": []any{},
	})
	s.same("details", s.read(details("a"), ""), a)
	a["canRetry"] = false
	s.same("details for one who may only delete", s.as("_@error_#view", "_@error_#delete").read(details("a"), ""), a)
	a["canDelete"] = false
	s.same("details for a viewer", viewer.read(details("a"), ""), a)
	s.same("the least that an error has", s.read(details("e"), ""), object{
		"id": errorID("e"), "timestamp": s.shown(-5), "errorState": "DELETED",
		"errorMessage": nil, "errorCode": "GONE", "errorPublisher": "stock",
		"eventName": "Placed", "eventId": "", "eventPublisher": "", "eventTimestamp": nil, "nextResendTimestamp": nil,
		"originalTraceIdString": nil, "closingReason": "Not 100% needed", "errorGroupId": nil, "ticketNumber": nil, "freeText": nil,
		"jeapCert": nil, "signed": false, "canRetry": false, "canDelete": false,
		"errorTemporality": "PERMANENT", "stacktrace": nil, "errorCountForEvent": 1,
		"eventTopicDetails": s.orders + ", Partition 1, Offset 5", "eventClusterName": "default", "auditLogDTOs": []any{},
	})
	s.equal("while only observing", s.serve(ehs.WithObserveOnly()).read(details("a"), "")["canRetry"], false)
	s.equal("a long code", s.read(details("b"), "")["errorCode"], strings.Repeat("É", 47)+"...")
	s.equal("the next resend", s.read(details("c"), "")["nextResendTimestamp"], s.shown(600))
	for route, want := range map[string][]string{
		"eventsources": {"billing", "mail", "stock"}, "errorcodes": {"BAD", "DOWN", "GONE", longCode},
		"eventnames": {"Cancelled", "Placed", "Shipped"},
	} {
		s.same(route, json.RawMessage(s.want(200, "GET /api/error/"+route, "").Body.Bytes()), want)
	}
}

func jeapSearches(s script) {
	s = s.serve()
	s.seed()
	const blanks = `"dateFrom": " ", "eventName": "", "traceId": null, "states": [], "stacktracePattern": " ", ` +
		`"closingReason": "", "noTicket": false, "sortField": ""`
	for body, want := range map[string]string{
		`"somethingElse": 1`: "6: fedcba",
		blanks:               "6: fedcba",

		fmt.Sprintf(`"dateFrom": %q, "dateTo": %q`, s.iso(2),
			s.iso(4)+"[Asia/Kolkata]"): "3: dcb",

		`"dateFrom": "0001-01-01T00:00:00Z"`:                 "6: fedcba",
		`"eventName": "Placed"`:                              "4: edca",
		`"eventName": "Place"`:                               "0: ",
		`"traceId": " 4BF92F3577B34DA6A3CE929D0E0E4736"`:     "1: a",
		`"eventId": "order-77"`:                              "2: ba",
		`"eventSource": "billing", "eventName": "Placed"`:    "3: dca",
		`"eventSource": ""`:                                  "0: ",
		`"errorCode": ""`:                                    "0: ",
		`"errorCode": "BAD"`:                                 "1: f",
		`"errorCode": "` + longCode + `"`:                    "1: b",
		`"errorCode": "` + strings.Repeat("É", 47) + `..."`:  "1: b",
		`"ticketNumber": "OPS-1"`:                            "3: dca",
		`"noTicket": true`:                                   "2: eb",
		`"states": ["DELETED", "temporary_retry_pending"]`:   "2: ec",
		`"closingReason": "t 100%"`:                          "1: e",
		`"closingReason": "not"`:                             "0: ",
		`"closingReason": "N_t"`:                             "0: ",
		`"stacktracePattern": "^Bank.*(charge|refund)"`:      "2: da",
		`"stacktracePattern": "\\mMail\\y\\.[[:alpha:]]+"`:   "1: b",
		`"stacktracePattern": "bankexception"`:               "0: ",
		`"stacktracePattern": "java", "eventSource": "mail"`: "1: b",
		`"eventSource": "'; \u0000 ?", "ticketNumber": "%"`:  "0: ",
	} {
		s.lists(want, "POST /api/error/", "{"+body+"}")
	}
	s.lists("6: fedcba", "POST /api/error", "{}")
	s.lists("4: fdba", "GET /api/error/permanent", "")
	s.lists("1: c", "GET /api/error/temporary", "")
	inGroup := "POST /api/error/group?errorGroupId=" + groupID("1")
	for body, want := range map[string]string{
		"": "2: da", `{"sortOrder": "ASC"}`: "2: ad", `{"messagePattern": "^no b"}`: "1: a", `{"stacktracePattern": "refund"}`: "1: d",
		`{"stacktracePattern": "refund", "messagePattern": "bank"}`: "0: ", `{"dateTo": "` + s.iso(3) + `"}`: "1: a",
	} {
		s.lists(want, inGroup, body)
	}
	s.lists("0: ", "POST /api/error/group?errorGroupId="+groupID("9"), "{}")

	shortSearch := s.serve(ehs.WithSearchTime(time.Nanosecond))
	s.contains("out of time", shortSearch.want(422, "POST /api/error/", `{"stacktracePattern": "Bank"}`).Body.String(), "EHS_SEARCH_TIME")
	shortSearch.lists("2: ba", "POST /api/error/", `{"eventId": "order-77"}`)
}

func jeapSortsAndPages(s script) {
	s = s.serve(ehs.WithSearchTime(time.Minute))
	s.seed()
	for field, want := range map[string]string{
		"created": "abcdef", "id": "abcdef", "state": "eabdfc", "errorEventMetadata.created": "fedcba",
		"errorEventMetadata.publisher.service": "acdfbe",
		"causingEvent.metadata.type.name":      "facdeb", "errorEventData.message": "efbdac",
		"ERROREVENTDATA.TEMPORALITY": "abdefc", "errorGroup.ticketNumber": "befacd",
		"causingEvent.metadata.id": "cdefab", "causingEvent.metadata.publisher.service": "bcdefa",
		"closingReason": "abcdfe", "originalTraceContext.traceIdString": "bcdefa",
		"errorEventData.description": "abcdef", "causingEvent.message.topic": "abcdef", "causingEvent.message.clusterName": "abcdef",
	} {
		s.lists("6: "+want, "POST /api/error/", `{"sortOrder": "Asc", "sortField": "`+field+`"}`)
	}
	s.lists("4: dcaf", "POST /api/error/", `{"sortField": "errorEventData.code", "eventSource": "billing"}`)
	s.lists("5: fbdca", "POST /api/error/", `{"sortField": "errorGroup.id", "states": ["unresolved"]}`)
	s.lists("1: a", "POST /api/error/", `{"sortField": "causingEvent.metadata.created", "stacktracePattern": "charge"}`)
	for page, want := range map[string]string{"0": "6: fedc", "1": "6: ba", "2": "6: ", "9223372036854775807": "6: "} {
		s.lists(want, "POST /api/error/?pageSize=4&pageIndex="+page, "{}")
	}
	s.lists("4: ba", "GET /api/error/permanent?pageSize=2&pageIndex=1", "")
	s.lists("3: a", "POST /api/error/?pageSize=2&pageIndex=1", `{"stacktracePattern": "java"}`)
	s.lists("3: ", "POST /api/error/?pageSize=2&pageIndex=2", `{"stacktracePattern": "java"}`)

	many := make([]es.Error, 2500) // more than a search reads at once, all at the same time
	for i := range many {
		many[i] = es.Error{
			ID: uuid.New(), State: es.Permanent, CreatedAt: s.start,
			Failure: es.Failure{Service: "bulk", StackTrace: fmt.Sprint("Exception ", i%2)},
		}
	}
	_, err := s.store.Add(s.Context(), persistence.Batch{Errors: many})
	s.ok(err)
	s.equal("the default size", len(s.read("GET /api/error/permanent", "")["errors"].([]any)), 10)
	for body, want := range map[string]int{`{"eventSource": "bulk"}`: 2500, `{"stacktracePattern": "Exception 1"}`: 1250} {
		seen := map[any]bool{}
		for page := range 3 {
			answer := s.read(fmt.Sprint("POST /api/error/?pageSize=1000&pageIndex=", page), body)
			s.same("the total", answer["totalErrorCount"], want)
			for _, e := range answer["errors"].([]any) {
				seen[e.(object)["id"]] = true
			}
		}
		s.equal("errors on all pages of "+body, len(seen), want)
	}
}

func jeapPayloads(s script) {
	s = s.serve()
	for want, value := range map[string][]byte{
		`{"total":  1.10}`: []byte(`{"total":  1.10}`), "<b>plain</b>": []byte("<b>plain</b>"),
		"": {}, "!tombstone": nil, "!not text": {0xff, '"'},
	} {
		e := es.Error{ID: uuid.New(), State: es.Permanent, Event: es.CausingEvent{Cluster: "default", Record: es.Record{Value: value}}}
		_, err := s.store.Add(s.Context(), persistence.Batch{Errors: []es.Error{e}})
		s.ok(err)
		answer := s.want(200, payloadOf(e.ID.String()), "")
		s.contains("the type", answer.Header().Get("Content-Type"), "text/plain")
		if problem, undecodable := strings.CutPrefix(want, "!"); undecodable {
			var got map[string]string
			s.ok(json.Unmarshal(answer.Body.Bytes(), &got))
			s.equal("members", []any{len(got), got["error"] != ""}, []any{2, true})
			s.contains("the reason", got["message"], problem)
		} else {
			s.equal("the payload", answer.Body.String(), want)
		}
		s.audited(es.ActionViewMessage, persistence.Is(persistence.ErrorID, e.ID), 1)
		s.same("jEAP's audit log lists no views", s.read("GET /api/error/"+e.ID.String()+"/details", "")["auditLogDTOs"], []any{})
	}
}

// firstSchema is a registry whose only schema has the id 1.
type firstSchema struct{ registry.Registry }

func (firstSchema) Schema(_ context.Context, id registry.ID) (registry.Schema, error) {
	if id != (registry.ID{Number: 1}) {
		return registry.Schema{}, registry.ErrNotFound
	}
	return registry.Schema{Type: registry.Avro,
		Text: `{"type": "record", "name": "Order", "fields": [{"name": "iban", "type": ["null", "string"]}]}`}, nil
}

func jeapAvro(s script) {
	redactor, err := redact.New(redact.Rules{Fields: []string{"iban"}})
	s.ok(err)
	s = s.serve(ehs.WithSchemaRegistry(firstSchema{}), ehs.WithRedactor(redactor))
	stored := func(value string) (route string) {
		e := es.Error{
			ID: uuid.New(), State: es.Permanent, Event: es.CausingEvent{Cluster: "default", Record: es.Record{Value: []byte(value)}},
		}
		_, err := s.store.Add(s.Context(), persistence.Batch{Errors: []es.Error{e}})
		s.ok(err)
		return payloadOf(e.ID.String())
	}
	known, unknown := stored("\x00\x00\x00\x00\x01\x02\x08CH93"), stored("\x00\x00\x00\x00\x02\x02\x08CH93")
	s.same("a union is wrapped", s.read(known, ""), object{"iban": object{"string": "CH93"}})
	s.contains("indented", s.want(200, known, "").Body.String(), "{\n  ")
	s.same("masked", s.as("_@error").read(known, ""), object{"iban": redact.Mask})
	s.contains("an unknown schema", fmt.Sprint(s.read(unknown, "")["message"]), "schema")
}

func (s script) audited(action es.Action, on persistence.Condition, want int) {
	s.Helper()
	entries, err := s.store.FindAudit(s.Context(),
		persistence.Query{Filter: persistence.Filter{on, persistence.Is(persistence.Action, action)}})
	s.ok(err)
	s.equal("audit entries for "+string(action), len(entries), want)
}

func jeapRetryAndDelete(s script) {
	now := s.at(30)
	s = s.serve(ehs.WithClock(func() time.Time { return now }))
	s.seed()
	retry := func(letter string) string { return "POST /api/error/" + errorID(letter) + "/event/retry" }
	s.equal("the answer", s.want(200, retry("c"), "").Body.Len(), 0)
	s.want(409, retry("c"), "")
	c := s.read(details("c"), "")
	s.same("after a retry", []any{c["errorState"], c["nextResendTimestamp"], c["canRetry"], c["auditLogDTOs"]},
		[]any{"TEMPORARY_RETRIED", nil, false, []any{object{
			"authContext": "USER", "subject": "u-1", "action": "RESEND_CAUSING_EVENT",
			"created": s.shown(30), "extId": "4711", "givenName": "Anna", "familyName": "Muster",
		}}})

	s.contains("a list that stops", s.want(409, "POST /api/error/event/retry", idList("bed")).Body.String(),
		"first 1 of 3, and stopped at "+errorID("e"))
	s.want(404, "POST /api/error/event/retry", idList("9d"))
	s.want(200, "POST /api/error/event/retry", "[]")
	s.lists("3: fda", "GET /api/error/permanent", "")
	var sent []string
	for _, record := range s.world.read(s.orders) {
		sent = append(sent, string(record.Value))
	}
	s.equal("resent", sent, []string{"c", "b"})

	s.want(400, "DELETE /api/error/"+errorID("d")+"?reason="+strings.Repeat("%C3%A9", 1001), "")
	s.want(400, "POST /api/error/delete?reason="+strings.Repeat("x", 1001), idList("d"))
	s.equal("the answer", s.with(object{"ctx": "SYS", "sub": "cron", "userroles": []string{s.system}}).want(200,
		"DELETE /api/error/"+errorID("d"), "").Body.Len(), 0)
	s.want(409, "DELETE /api/error/"+errorID("d"), "")
	s.same("a system's audit entry", s.read(details("d"), "")["auditLogDTOs"], []any{object{
		"authContext": "SYS", "subject": "cron", "action": "DELETE_ERROR",
		"created": s.shown(30), "extId": nil, "givenName": nil, "familyName": nil,
	}})
	reason := strings.Repeat("é", 1000)
	s.same("a list", s.read("POST /api/error/delete?reason="+strings.Repeat("%C3%A9", 1000), idList("9ae")),
		object{"totalItems": 3, "totalErrors": 2})
	s.equal("the reason", s.read(details("a"), "")["closingReason"], reason)
	failures := s.read("POST /api/error/delete?failures=true", idList("f9"))["failures"].([]any)
	s.same("named failures", []any{len(failures), failures[0].(object)["id"], failures[0].(object)["status"]}, []any{1, errorID("9"), 404})
	s.lists("4: feda", "POST /api/error/", `{"states": ["DELETED", "DELETE_ON_MANUALTASK"]}`)

	// Imported entries have ids in no order.
	e := uuid.MustParse(errorID("e"))
	_, err := s.store.Add(s.Context(), persistence.Batch{Audit: []es.AuditEntry{
		{ID: uuid.Max, ErrorID: e, Action: es.ActionResend, User: "earlier", At: s.at(7)},
		{ID: e, ErrorID: e, Action: es.ActionClose, User: "later", At: s.at(8)},
	}})
	s.ok(err)
	entries := s.read(details("e"), "")["auditLogDTOs"].([]any)
	s.same("newest first", []any{entries[0].(object)["subject"], entries[1].(object)["subject"], entries[1].(object)["authContext"]},
		[]string{"later", "earlier", "USER"})
}

const reactivate = "POST /api/deadletter/reactivate?maxRecords="

func jeapReactivation(s script) {
	_, stop := s.stoppableInstance(ehs.WithStore(rejectingStore{s.open()}))
	for _, id := range []string{"first", "second", "third"} {
		s.produce(s.errorTopic, report(s.orders, "37", "ehs-id="+id, "ehs-message="+id))
	}
	s.awaitIntake()
	stop()
	s = s.serve()
	s.equal("the answer", s.want(202, reactivate+"2", "").Body.Len(), 0)
	s.await("one dead letter to be left", func() bool { return s.read("GET /api/v1/dead-letters", "")["total"] == 1.0 })
	s.awaitIntake()
	var stored []string
	for _, e := range s.errors() {
		stored = append(stored, e.Failure.Message)
	}
	s.equal("the oldest", stored, []string{"first", "second"})
}
