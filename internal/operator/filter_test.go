package operator

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
	p "github.com/ehs/ehs/persistence"
)

func TestEachFilterNarrows(t *testing.T) {
	f := newFixture(t)
	operation := uuid.New()
	other := f.add()
	wanted := f.add(ofService("mail"), inState(es.TemporaryRetryPending), func(e *es.Error) {
		e.Failure.Code, e.Failure.Message, e.Failure.StackTrace = "FULL", "mailbox full", "at Mail.send"
		e.Failure.FailedAt, e.ClosingReason, e.Setback.Count = f.now.Add(-2*time.Hour), "not needed", 1
		e.OvertakenBy, e.RuleID = 9, operation
		e.Event.Topic, e.Event.Type, e.Event.Key, e.Event.Value = "letters", "Letter", []byte("key-7"), []byte("Dear Ada")
		e.Resend = es.Resend{SentAt: f.now.Add(-2 * time.Hour), Outcome: es.OutcomeWaiting, OperationID: operation}
	})
	f.ok(f.admin.EditGroup(t.Context(), wanted.GroupID, GroupEdit{Ticket: new("OPS-1")}))
	f.ok(errOf(f.backend.Store.SaveOperation(t.Context(), p.OperationChange{
		Operation: es.Operation{ID: operation, CreatedAt: f.now, UpdatedAt: f.now}, Items: []es.Item{
			{OperationID: operation, ErrorID: wanted.ID, State: es.ItemFailed},
			{OperationID: operation, ErrorID: other.ID, State: es.ItemPending},
		},
	})))
	// Each of these values finds only the one error. One that starts with a minus finds only the other.
	samples := map[string][]string{
		"state": {"retrying", "-open"}, "from": {"-1h"}, "to": {"1h", "2026-03-01T10:00:00Z"},
		"service": {"mail", " Mail"}, "topic": {"letters", "LETTERS"}, "type": {"Letter", "letter"}, "code": {"FULL", "full"},
		"group": {wanted.GroupID.String()}, "ticket": {"OPS-1", "ops-1", "-none"}, "id": {wanted.ID.String()},
		"failed-in": {operation.String()}, "pending-in": {"-" + operation.String()},
		"overtaken": {"true", "-false"}, "rule": {operation.String()},
		"stuck": {"true", "-false"}, "outcome": {"waiting", "overdue"}, "operation": {operation.String()}, "reason": {"NEEDED"},
		"identifier": {"key-7", wanted.ID.String()}, "q": {"key-7", "Mailbox"}, "stack": {`Mail\.s`}, "payload": {"dear"},
	}
	for _, param := range Parameters() {
		if len(samples[param.Name]) == 0 {
			t.Errorf("add a sample for the filter %s", param.Name)
		}
		for _, sample := range samples[param.Name] {
			want := wanted
			value, findsOther := strings.CutPrefix(sample, "-")
			if findsOther {
				want = other
			}
			query := url.Values{param.Name: {value}}.Encode()
			f.equal(query, f.list(f.admin, query), ids(want))
			f.equal(query+", with masks", f.list(f.asAllBut(access.Unmask), query), ids(want))
		}
	}
	f.now = f.now.Add(2 * time.Hour)
	f.equal("an age counts back from now", f.list(f.admin, "from=1h"), ids())
}

func TestACriterionWithoutAConditionIsRefused(t *testing.T) {
	f := newFixture(t)
	f.add()
	for _, empty := range []Criterion{{}, Where(), Where(p.Condition{})} {
		if entries, _, err := f.admin.Entries(t.Context(), Filter{empty}, Range{Limit: 10}); err == nil {
			t.Errorf("%+v finds %d errors", empty, len(entries))
		}
	}
}

func TestADescriptionLeavesOutWhatWasSearchedFor(t *testing.T) {
	f := newFixture(t)
	parsed, err := f.backend.parseFilter(f.values("q=Ada&payload=Ada&stack=Ada&reason=Ada&identifier=Ada&service=mail&state=all"), f.now)
	f.ok(err)
	f.ok(parsed.add(Parameter{Name: "new", parse: byPartOf(p.Message)}, argument{name: "new", values: []string{"Ada"}}))
	if words := parsed.describe(); strings.Contains(words, "Ada") || !strings.Contains(words, "service mail") || len(parsed.words) != 7 {
		t.Errorf("it is described as %q", words)
	}
}

func TestEntriesAreScannedInAnyOrder(t *testing.T) {
	f := newFixture(t)
	var batch p.Batch
	for i := range MaxPage + 10 {
		failure := es.Failure{Message: fmt.Sprint("failure ", i%2)}
		batch.Errors = append(batch.Errors, es.Error{ID: uuid.Must(uuid.NewV7()), State: es.Permanent, CreatedAt: f.now, Failure: failure})
	}
	f.ok(errOf(f.backend.Store.Add(t.Context(), batch)))
	odd := Filter{MessageMatches(regexp.MustCompile("1"))}
	for _, order := range []p.Field{p.ID, p.CreatedAt, p.FailedAt, p.PublishedAt, p.Ticket} { // the last three are null
		entries, total, err := f.admin.Entries(t.Context(), odd, Range{OrderBy: order, Offset: 254, Limit: 10})
		f.ok(err)
		got := mapped(entries, func(e Entry) uuid.UUID { return e.ID })
		f.equal("by "+string(order), []any{total, got}, []any{int64(255), ids(batch.Errors[MaxPage+9])})
	}
	f.backend.SearchTime = time.Nanosecond
	_, _, err := f.admin.Entries(t.Context(), odd, Range{Limit: 10})
	f.refused("out of time", err, TooSlow)
}

func TestAnExactSpellingIsNotWidened(t *testing.T) {
	f := newFixture(t)
	lower, upper := f.add(ofService("billing")), f.add(ofService("Billing"))
	f.add(ofService("billing-eu"))
	f.equal("exact", f.list(f.admin, "service=Billing"), ids(upper))
	f.equal("neither", f.list(f.admin, "service=BILLING"), ids(lower, upper))
	f.equal("for a team", f.list(f.asTeam("billing"), "service=Billing"), ids(lower))
	f.equal("an operation", f.draft(f.admin, es.ActionClose, "service=BILLING").Total, 2)
}

func TestATimeCoversAllThatItNames(t *testing.T) {
	f := newFixture(t)
	at := func(clock string) es.Error {
		return f.add(func(e *es.Error) { e.Failure.FailedAt, _ = time.Parse(time.DateTime, "2026-03-01 "+clock) })
	}
	before, within, after := at("09:29:59.999"), at("09:30:30"), at("09:31:00")
	for query, want := range map[string][]uuid.UUID{
		"from=9:30Z&to=9:30Z": ids(within), "to=2026-03-01T09:29:59Z": ids(before), "to=1440m+[Europe/Zurich]": ids(),
		"from=2026-03-01+10:31+[Europe/Zurich]": ids(after), "from=1.3.2026Z&to=1.3.2026Z": ids(before, within, after),
	} {
		f.equal(query, f.list(f.admin, query), want)
	}
	for _, query := range []string{"from=2026-02-30Z", "from=2026-03-01+9:30", "from=23:00Z&to=1:00Z"} {
		f.refused(query, errOf(f.admin.Errors(t.Context(), f.values(query), "", Paging{})), Invalid)
	}
}

func TestAListShowsKeysAsTheOperatorSeesThem(t *testing.T) {
	f := newFixture(t)
	for _, key := range []string{"secret-1", strings.Repeat("k", 500)} {
		f.add(func(e *es.Error) { e.Event.Key = []byte(key) })
	}
	for o, first := range map[*Operator]string{&f.admin: "secret-1", new(f.asAllBut(access.Unmask)): redact.Mask} {
		page, err := o.Errors(t.Context(), nil, "createdAt", Paging{})
		f.ok(err)
		keys := mapped(page.Errors, func(s Summary) string { return string(s.Key) })
		f.equal("keys", keys, []string{first, strings.Repeat("k", 197) + "…"})
	}
}
