package scenario

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/testkit/issuertest"
	"github.com/ehs/ehs/persistence"
)

// RunJEAPRoutes runs the scenarios of a script that was written for jEAP's service. It makes t parallel.
func RunJEAPRoutes(t *testing.T, env Environment) {
	t.Parallel()
	issuer := issuertest.Start(t)
	for name, scenario := range map[string]func(script){
		"fields": jeapFields, "searches": jeapSearches, "sorts and pages": jeapSortsAndPages, "payloads": jeapPayloads,
		"roles": jeapRoles, "bad input": jeapBadInput, "retry and delete": jeapRetryAndDelete, "services": jeapServices, "masks": jeapMasks,
		"approval": jeapListsNeedApproval,
		"groups":   jeapGroups, "group edits": jeapGroupEdits, "tickets": jeapTickets, "public routes": jeapPublicRoutes,
		"reactivation": jeapReactivation, "Avro": jeapAvro,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, env)
			w.create(w.errorTopic, 1)
			w.create(w.deadLetterTopic, 1)
			scenario(script{
				world: w, issuer: issuer, orders: w.topic("orders", 2), start: time.Now().Add(-time.Hour).Truncate(time.Second),
			})
		})
	}
}

// script calls one instance with one token.
type script struct {
	*world
	issuer  *issuertest.Issuer
	handler http.Handler
	token   string
	orders  string
	start   time.Time
}

type object = map[string]any

// serve starts an instance, and returns a user who has every role.
func (s script) serve(options ...ehs.Option) script {
	s.handler = s.api(s.instance(append(options, ehs.WithHTTP(ehs.HTTP{PublicURL: "https://example.org/error-handling"}),
		ehs.WithOIDC(access.OIDC{
			Issuer: s.issuer.URL, ClientID: issuertest.ClientID, JEAP: access.JEAP{Issuers: []access.JEAPIssuer{{Issuer: s.issuer.URL}}},
		}))...)).handler
	return s.as("")
}

// as returns a user with roles such as "_@error_#view".
func (s script) as(roles ...string) script {
	var full []string
	for _, role := range roles {
		full = append(full, s.system+role)
	}
	return s.with(object{"userroles": full})
}

func (s script) with(claims object) script {
	s.token = s.issuer.Token(object{"aud": nil, "ctx": "USER", "sub": "u-1",
		"ext_id": "4711", "given_name": "Anna", "family_name": "Muster"}, claims)
	return s
}

// want sends a request such as "GET /api/error/permanent". A refusal must have jEAP's form.
func (s script) want(status int, line, body string) *httptest.ResponseRecorder {
	s.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, response := httptest.NewRequestWithContext(s.Context(), method, "/error-handling"+path,
		strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+s.token)
	s.handler.ServeHTTP(response, request)
	if response.Code != status {
		s.Errorf("%.200s %.200s: status %d, want %d: %.300s", line, body, response.Code, status, response.Body)
	}
	var refusal object
	_ = json.Unmarshal(response.Body.Bytes(), &refusal)
	wellFormed := len(refusal) == 2 && refusal["status"] == float64(response.Code) && refusal["message"] != nil
	if response.Code >= 400 && !wellFormed {
		s.Errorf("%.200s: the refusal is %s", line, response.Body)
	}
	return response
}

func (s script) read(line, body string) (answer object) {
	s.Helper()
	s.ok(json.Unmarshal(s.want(http.StatusOK, line, body).Body.Bytes(), &answer))
	return answer
}

// same compares as JSON, in which a member that is null differs from one that is missing.
func (s script) same(what string, got, want any) {
	s.Helper()
	a, _ := json.Marshal(got)
	b, _ := json.Marshal(want)
	s.equal(what, strings.TrimSpace(string(a)), string(b))
}

// lists checks a list of errors or problems, each given by the last letter of its id, as in "2: ba".
func (s script) lists(want, line, body string) {
	s.Helper()
	answer := s.read(line, body)
	total, items, id := answer["totalErrorCount"], answer["errors"], "id"
	if total == nil {
		total, items, id = answer["totalErrorGroupCount"], answer["groups"], "errorGroupId"
	}
	got := fmt.Sprint(total, ": ")
	list, isList := items.([]any)
	for _, item := range list {
		got += item.(object)[id].(string)[35:]
	}
	if got != want || !isList {
		s.Errorf("%s %s: got %q of %T, want %q", line, body, got, items, want)
	}
}

func errorID(letter string) string { return "00000000-0000-4000-8000-00000000000" + letter }
func groupID(digit string) string  { return "00000000-0000-4000-9000-00000000000" + digit }

func (s script) at(minute int) time.Time { return s.start.Add(time.Duration(minute) * time.Minute) }

func (s script) shown(minute int) string { return s.at(minute).Local().Format("2006-01-02 15:04:05") }

// iso uses an unusual time zone, so that ignoring the zone fails the test.
func (s script) iso(minute int) string {
	return s.at(minute).In(time.FixedZone("", 5*3600+1800)).Format(time.RFC3339)
}

var longCode = strings.Repeat("É", 51)

// seed stores the errors a to f, at the minutes 1 to 6, and the problems 1 to 4.
func (s script) seed() {
	group := func(digit, service, messageType, code, hash, ticket string) es.Group {
		return es.Group{
			ID: uuid.MustParse(groupID(digit)), Service: service, MessageType: messageType,
			Code: code, Fingerprint: hash, Ticket: ticket, CreatedAt: s.start,
		}
	}
	groups := []es.Group{
		group("1", "billing", "Placed", "DOWN", "0b", "OPS-1"), group("2", "mail", "Shipped", longCode, "0a", ""),
		group("3", "billing", "Cancelled", "BAD", "0c", "OPS-0"), group("4", "stock", "Placed", "GONE", "0d", ""),
	}
	groups[0].Title, groups[0].Notes = "no bank for iban=CH93", "Call the bank"
	n := 0
	stored := func(letter string, state es.State, g es.Group, message string) es.Error {
		n++
		id := uuid.MustParse(errorID(letter))
		return es.Error{
			ID: id, FirstID: id, State: state, GroupID: g.ID, CreatedAt: s.at(n), Attempt: 1,
			Failure: es.Failure{
				Service: g.Service, Code: g.Code, Message: message, Temporality: es.TemporalityPermanent, FailedAt: s.at(-n),
			},
			Event: es.CausingEvent{
				Cluster: "default", Type: g.MessageType,
				Record: es.Record{Topic: s.orders, Partition: 1, Offset: int64(n), Value: []byte(letter)},
			},
		}
	}
	a, b := stored("a", es.Permanent, groups[0], "no bank for iban=CH93"), stored("b", es.Permanent, groups[1], "bounced")
	c, d := stored("c", es.TemporaryRetryPending, groups[0], "timeout"), stored("d", es.Permanent, groups[0], "closed today")
	e, f := stored("e", es.Deleted, groups[3], ""), stored("f", es.Permanent, groups[2], "aborted")
	a.Failure.StackTrace = "BankException: iban=CH93\n\tat Billing.charge(Billing.java:7)"
	a.Failure.TraceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	a.Event.ID, a.Event.Publisher, a.Event.PublishedAt = "order-77", "shop", s.at(-30)
	a.Event.Value = []byte(`{"iban": "CH93", "total": 1.10}`)
	a.Event.Headers = []es.Header{{Key: "jeap-cert", Value: []byte{0x0a, 0x1b}}}
	b.Event.ID, b.Failure.StackTrace = "order-77", "MailException\n\tat Mail.send(Mail.java:9)"
	c.DueAt, c.Failure.Temporality = s.at(600), es.TemporalityTemporary
	d.Failure.StackTrace = "BankException\n\tat Billing.refund(Billing.java:9)"
	e.GroupID, e.ResolvedAt, e.ClosingReason = uuid.Nil, s.at(9), "Not 100% needed"
	_, err := s.store.Add(s.Context(), persistence.Batch{Errors: []es.Error{a, b, c, d, e, f}, Groups: groups})
	s.ok(err)
}
