package operator

import (
	"testing"
	"time"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/testkit/fakebroker"
)

// addDeadLetter puts a record from the error topic on the dead letter topic. With a topic for its message, it is a valid report.
func (f *fixture) addDeadLetter(value, topic string) {
	record := es.Record{Topic: "errors", Value: []byte(value)}
	if topic != "" {
		record.Headers = []es.Header{{Key: "ehs-topic", Value: []byte(topic)}}
	}
	f.ok(f.broker.Send(f.Context(), "dead", []es.Record{intake.NewDeadLetter(record, "default", "rejected")})[0].Err)
}

func (f *fixture) deadLetters() []string {
	f.Helper()
	page, err := f.admin.DeadLetters(f.Context(), false, Paging{})
	f.ok(err)
	return mapped(page.DeadLetters, func(letter DeadLetter) string { return letter.ID })
}

func TestDeadLettersAreReactivatedOrDismissed(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	f.addDeadLetter("a report", "orders")
	f.addDeadLetter("junk for secret-1", "")
	f.addDeadLetter("a message", "")
	letter, err := f.asAllBut(access.Unmask).DeadLetter(ctx, "0-1")
	f.ok(err)
	f.equal("masked", []string{letter.Reason, string(letter.Content.Value)}, []string{"rejected", "junk for " + redact.Mask})
	f.refused("dismissing, by a team", f.asTeam("billing").Dismiss(ctx, LetterSelection{IDs: []string{"0-1"}}), Forbidden)
	f.ok(f.admin.Dismiss(ctx, LetterSelection{IDs: []string{"0-1"}}))
	f.refused("what is no report", f.admin.Reactivate(ctx, LetterSelection{IDs: []string{"0-0", "0-2"}}), Invalid)
	f.equal("waiting", f.deadLetters(), []string{"0-2"})
	f.ok(f.admin.Reactivate(ctx, LetterSelection{IDs: []string{"0-2"}, Topic: "orders"}))
	f.equal("on the error topic", f.sent("errors"), []string{"a report", "a message"})
	f.refused("a missing one", errOf(f.admin.DeadLetter(ctx, "0-9")), NotFound)
	f.broker.Fail(fakebroker.ErrDown)
	f.refused("while the broker is down", errOf(f.admin.DeadLetters(ctx, false, Paging{})), Unavailable)
}

func TestReactivatingTheOldestSkipsWhatWouldComeBack(t *testing.T) {
	f := newFixture(t)
	f.addDeadLetter("junk", "")
	f.addDeadLetter("first", "orders")
	f.addDeadLetter("second", "orders")
	f.ok(f.admin.ReactivateOldest(t.Context(), 1))
	f.ok(f.backend.RunReactivation(t.Context()))
	f.equal("on the error topic", f.sent("errors"), []string{"first"})
	f.equal("waiting", f.deadLetters(), []string{"0-0", "0-2"})
}

func TestADeadLetterIsPutRightOnce(t *testing.T) {
	f := newFixture(t)
	ctx, bob := t.Context(), f.named("bob")
	f.addDeadLetter("a message", "")
	f.addDeadLetter("a report", "orders")
	f.addDeadLetter("junk", "")
	reactivate := func(topic string, again bool, ids ...string) error {
		return f.admin.Reactivate(ctx, LetterSelection{IDs: ids, Topic: topic, Again: again})
	}
	f.says("a typing error", reactivate("ordres", false, "0-0"), `"ordres" does not exist`)
	f.ok(bob.Dismiss(ctx, LetterSelection{IDs: []string{"0-2"}}))
	err := reactivate("", false, "0-0", "0-1", "0-2")
	f.says("a part", err, "Only 1 of the 3 dead letters could be reactivated: 0-1.", "0-0 is no report", "bob dismissed")
	f.ok(reactivate(" orders ", false, "0-0"))
	f.refused("a second time", reactivate("orders", false, "0-0"), Conflict)
	f.refused("a late dismissal", f.admin.Dismiss(ctx, LetterSelection{IDs: []string{"0-0"}, Again: true}), Conflict)
	f.ok(reactivate("orders", true, "0-2"))
	f.equal("on the error topic", f.sent("errors"), []string{"a report", "a message", "junk"})
	f.equal("audited", f.audited(es.ActionReactivateDeadLetter), []string{"0-1", "0-0", "0-2"})

	e := f.add(func(e *es.Error) { e.DeadLetter, e.CreatedAt = "0-0", time.Now() })
	letter, err := f.admin.DeadLetter(ctx, "0-0")
	f.ok(err)
	f.equal("what became of it", []any{letter.Waiting, letter.Handled.User, letter.ErrorID}, []any{false, "anna", e.ID})
	f.refused("once it is an error", reactivate("orders", true, "0-0"), Conflict)
	f.refused("while it is on its way", reactivate("orders", true, "0-2"), Conflict)
	f.ok(errOf(f.admin.Act(ctx, es.ActionClose, e.ID, "the wrong service")))
	f.now = f.now.Add(time.Minute)
	f.ok(reactivate("orders", true, "0-0"))
	f.refused("a third time", reactivate("orders", true, "0-0"), Conflict)
	sent := f.broker.Records("errors")
	first, _ := sent[1].Header(intake.HeaderReportID)
	if second, _ := sent[3].Header(intake.HeaderReportID); first == second {
		t.Error("intake would take the correction for a repeat")
	}
}

func TestPreviewsOfDeadLettersAreMaskedAndAudited(t *testing.T) {
	f := newFixture(t)
	f.addDeadLetter("junk for secret-1", "")
	for previews, want := range map[bool]string{false: "", true: "junk for " + redact.Mask} {
		page, err := f.asAllBut(access.Unmask).DeadLetters(t.Context(), previews, Paging{})
		f.ok(err)
		f.equal("the preview", string(page.DeadLetters[0].Preview), want)
	}
	f.equal("audited", f.audited(es.ActionViewDeadLetter), []string{"previews of 0-0 to 0-0"})
}
