package operator

import (
	"testing"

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
	page, err := f.admin.DeadLetters(f.Context(), Paging{})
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
	f.refused("while the broker is down", errOf(f.admin.DeadLetters(ctx, Paging{})), Unavailable)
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
