package operator

import (
	"fmt"
	"testing"

	es "github.com/ehs/ehs/errorstate"
)

func (f *fixture) draft(o Operator, action es.Action, query string) Operation {
	f.Helper()
	op, err := o.Prepare(f.Context(), OperationRequest{Action: action, Filter: f.values(query), All: true})
	f.ok(err)
	return op
}

// run gives a command, and returns the operation once it has stopped running.
func (f *fixture) run(op Operation, command string, terms Terms) Operation {
	f.Helper()
	f.ok(errOf(f.admin.Control(f.Context(), op.ID, command, terms)))
	f.ok(f.backend.RunOperations(f.Context()))
	op, err := f.admin.Operation(f.Context(), op.ID)
	f.ok(err)
	return op
}

func counts(op Operation) string {
	return fmt.Sprintf("%s: %d done, %d skipped and %d failed of %d", op.State, op.Done, op.Skipped, op.Failed, op.Total)
}

func TestEachActionRunsFromDraftToFinished(t *testing.T) {
	for _, a := range Actions() {
		t.Run(string(a.Name), func(t *testing.T) {
			f := newFixture(t)
			suitable := inState(es.StatesWhere(a.AppliesTo)[0])
			f.add(suitable)
			taken := f.add(suitable)
			f.add(suitable, ofService("mail"))
			op := f.draft(f.asTeam("billing"), a.Name, "code=DOWN")
			f.equal("the draft", counts(op), "unconfirmed: 0 done, 0 skipped and 0 failed of 2")
			f.add(suitable)
			f.ok(errOf(f.admin.Act(t.Context(), a.Name, taken.ID, "by hand")))
			unauthorized := f.asAllBut(a.Permission)
			f.refused("a start without the permission", errOf(unauthorized.Control(t.Context(), op.ID, "start", Terms{})), Forbidden)
			if a.NeedsReason {
				f.refused("a start without a reason", errOf(f.admin.Control(t.Context(), op.ID, "start", Terms{})), Invalid)
			}
			op = f.run(op, "start", Terms{Reason: "in bulk", Rate: new(0), Guarded: new(false)})
			f.equal("the end", counts(op), "finished: 1 done, 1 skipped and 0 failed of 2")
			f.equal("the audit trail", f.audited(a.Name), []string{"by hand", "in bulk"})
			f.refused("a late pause", errOf(f.admin.Control(t.Context(), op.ID, "pause", Terms{})), Conflict)
		})
	}
}

func TestAnOperationThatMayBeTooWideIsRefused(t *testing.T) {
	f := newFixture(t)
	prepare := func(action es.Action, query string, all bool) error {
		return errOf(f.admin.Prepare(t.Context(), OperationRequest{Action: action, Filter: f.values(query), All: all}))
	}
	for _, query := range []string{"", "state=all"} {
		f.refused(query, prepare(es.ActionClose, query, false), Invalid)
		f.ok(prepare(es.ActionClose, query, true))
		f.refused("erasing "+query, prepare(es.ActionErase, query, true), Invalid)
	}
	for _, query := range []string{"code=a&service=", "code=a&servise=b", "state=unresolved&stack=|", "stack=a|"} {
		f.refused(query, prepare(es.ActionClose, query, true), Invalid)
	}
}

func TestAnErasingOperationTakesInTheCopies(t *testing.T) {
	f := newFixture(t)
	for o, want := range map[*Operator][]int{&f.admin: {2, 2, 0}, new(f.asTeam("billing")): {1, 1, 1}} {
		e := f.add()
		f.addCopy(e, "mail")
		op := f.run(f.draft(*o, es.ActionErase, "id="+e.ID.String()), "start", Terms{Reason: "on request"})
		f.equal("total, done and copies left", []int{op.Total, op.Done, op.CopiesLeft}, want)
	}
}
