package operator

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/resending"
	"github.com/ehs/ehs/resend"
)

// testOrdered runs body for a service to which order matters. Each message is key=value; one with a ! has not failed.
func testOrdered(t *testing.T, messages string, body func(r *replay, errs map[string]es.Error)) {
	synctest.Test(t, func(t *testing.T) {
		r := &replay{fixture: newFixture(t), problem: uuid.New()}
		sender := r.backend.Sender
		sender.Router.Services = []resend.Service{{Name: "billing", Ordered: true}}
		sender.Preflight = resending.NewPreflight(sender.Clusters, sender.Store, sender.Router)
		errs := map[string]es.Error{}
		for i, message := range strings.Fields(messages) {
			key, value, _ := strings.Cut(strings.TrimSuffix(message, "!"), "=")
			r.ok(r.broker.Send(t.Context(), "orders", []es.Record{{Key: []byte(key), Value: []byte(value)}})[0].Err)
			if !strings.HasSuffix(message, "!") {
				errs[value] = r.add(func(e *es.Error) { e.Event.Record, e.FirstOffset = r.broker.Records("orders")[i], int64(i) })
			}
		}
		body(r, errs)
	})
}

func (r *replay) hasResent(originals int, want string) {
	r.Helper()
	r.equal("resent", strings.Join(r.sent("orders")[originals:], " "), want)
}

func TestABulkResendLetsAKeysMessagesTakeTurns(t *testing.T) {
	var messages strings.Builder
	for i := range 30 {
		fmt.Fprintf(&messages, "a=a%d ", i)
	}
	testOrdered(t, messages.String()+"b=b0 b=b1", func(r *replay, errs map[string]es.Error) {
		detail, err := r.admin.Error(r.Context(), errs["b1"].ID)
		r.ok(err)
		r.equal("the queue", mapped(detail.Queue, func(s Summary) uuid.UUID { return s.ID }), ids(errs["b0"], errs["b1"]))
		r.op = r.draft(r.admin, es.ActionResend, "")
		r.command(r.admin, "start", Terms{})
		r.hasResent(32, "a0 b0")
		r.equal("why", r.op.Obstacle, "Some messages are not sent yet. "+resending.Behind)
		r.answer(2, es.OutcomeConsumed)
		r.hasResent(32, "a0 b0 a1 b1")
		r.answer(2, es.OutcomeFailedAgain)
		r.stands("halted: 2 worked, 2 unresolved, 0 skipped, 0 waiting, 28 unsent of 32")
		r.command(r.admin, "resume", Terms{})
		r.hasResent(32, "a0 b0 a1 b1 a1 b1")
		for range 30 {
			r.answer(2, es.OutcomeConsumed)
		}
		r.stands("finished: 32 worked, 0 unresolved, 0 skipped, 0 waiting, 0 unsent of 32")
	})
}

func TestABulkResendHaltsWhenAllThatIsLeftNeedsAnOperator(t *testing.T) {
	testOrdered(t, "a=1 a=2 b=3", func(r *replay, _ map[string]es.Error) {
		r.op = r.draft(r.admin, es.ActionResend, "")
		r.command(r.admin, "start", Terms{Guarded: new(false)})
		r.answer(1, es.OutcomeFailedAgain)
		r.stands("halted: 0 worked, 1 unresolved, 0 skipped, 1 waiting, 1 unsent of 3")
		r.command(r.admin, "resume", Terms{})
		r.consumeAll()
		r.hasResent(3, "1 3 1 2")
	})
}

func TestABulkResendLeavesOutWhatWasOvertakenUnlessAsked(t *testing.T) {
	testOrdered(t, "a=old a=secret-1! a=behind b=alone", func(r *replay, errs map[string]es.Error) {
		ctx := r.Context()
		r.op = r.draft(r.admin, es.ActionResend, "")
		preflight, err := r.admin.OperationPreflight(ctx, r.op.ID)
		r.ok(err)
		r.equal("the preflight", []any{r.op.Ordered, preflight.Destinations[0].Overtaken}, []any{true, 1})
		r.command(r.admin, "start", Terms{})
		r.consumeAll()
		r.hasResent(4, "alone")
		r.stands("finished: 1 worked, 2 unresolved, 0 skipped, 0 waiting, 0 unsent of 3")
		r.equal("marked", r.list(r.admin, "overtaken=true"), ids(errs["old"]))
		newer, err := r.asAllBut(access.Unmask).Newer(ctx, errs["old"].ID)
		r.ok(err)
		r.equal("the newer record", []any{newer.Offset, string(newer.Value)}, []any{int64(1), redact.Mask})
		r.refused("for another team", errOf(r.asTeam("mail").Newer(ctx, errs["old"].ID)), NotFound)
		preflight, err = r.admin.Preflight(ctx, errs["behind"].ID)
		r.ok(err)
		r.equal("behind", preflight.Destinations[0].Behind, 1)

		r.op = r.draft(r.admin, es.ActionResend, "")
		r.command(r.admin, "start", Terms{IncludeOvertaken: new(true)})
		r.consumeAll()
		r.hasResent(4, "alone old behind")
	})
}
