package operator

import (
	"errors"
	"strings"
	"testing"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	p "github.com/ehs/ehs/persistence"
)

func (f *fixture) proposed(err error) Operation {
	f.Helper()
	proposal, ok := errors.AsType[*Proposed](err)
	if !ok {
		f.Fatalf("got %v, want a proposal", err)
	}
	f.ok(f.backend.RunOperations(f.Context()))
	return proposal.Operation
}

func TestAnEditWaitsForAnotherUser(t *testing.T) {
	f := newFixture(t)
	f.backend.Approval.Of = []string{"edit"}
	f.admin.Identity.Subject = "7"
	e, bob := f.add(withValue("old")), f.backend.As(access.Principal{Name: "bob", Grants: f.admin.Grants})
	op := f.proposed(f.admin.EditAndResend(t.Context(), e.ID, Edit{Value: new("new"), Reason: "a typo"}))
	f.equal("before the approval", []any{op.State, op.Commands, len(f.sent("orders"))},
		[]any{es.OperationProposed, []string{"cancel", "reject"}, 0})

	otherName, otherCase, unable := f.named("anna@example.org"), bob, f.asAllBut(access.EditPayload)
	otherCase.Name, unable.Name = " ANNA", "carl"
	for _, o := range []Operator{f.admin, otherName, otherCase, unable} {
		f.refused("approval by "+o.Name, errOf(o.Control(t.Context(), op.ID, "approve", Terms{})), Forbidden)
	}
	for _, command := range []string{"start", "resume"} {
		f.refused(command, errOf(bob.Control(t.Context(), op.ID, command, Terms{})), Conflict)
	}
	f.refused("a change", errOf(f.admin.SetRepair(t.Context(), op.ID, repairFrom(f, toCHF))), Conflict)
	f.refused("approval on other terms", errOf(bob.Control(t.Context(), op.ID, "approve", Terms{Rate: new(5)})), Invalid)
	preview, err := bob.Preview(t.Context(), op.ID)
	f.ok(err)
	f.equal("what bob sees", []string{preview.Samples[0].Before.ValueText.Text, preview.Samples[0].After.ValueText.Text},
		[]string{"old", "new"})

	op = f.command(bob, op.ID, "approve", Terms{})
	f.equal("after it", []any{op.State, op.User, op.ApprovedBy, f.sent("orders")},
		[]any{es.OperationFinished, "anna", "bob", []string{"new"}})
	f.equal("the error's audit entry", f.audited(es.ActionEditAndResend), []string{"a typo (approved by bob)"})
	f.ok(errOf(f.admin.Act(t.Context(), es.ActionResend, f.add().ID, "")))
}

func TestARejectedOrErasedProposalSendsNothing(t *testing.T) {
	f := newFixture(t)
	f.backend.Approval.Of = []string{"edit", "erase"}
	e, bob := f.add(), f.named("bob")
	rejected := f.proposed(f.admin.EditAndResend(t.Context(), e.ID, Edit{Value: new("Ottilie")}))
	f.equal("rejected", f.command(bob, rejected.ID, "reject", Terms{Reason: "no"}).Obstacle, "bob rejected it: no")
	f.refused("approval after that", errOf(bob.Control(t.Context(), rejected.ID, "approve", Terms{})), Conflict)

	waiting := f.proposed(f.admin.EditAndResend(t.Context(), e.ID, Edit{Value: new("Ottilie")}))
	erasure := f.proposed(errOf(f.admin.Act(t.Context(), es.ActionErase, e.ID, "on request")))
	f.equal("erased before the approval", f.stored(e.ID).Erased, false)
	f.command(bob, erasure.ID, "approve", Terms{})
	f.equal("erased after it", f.stored(e.ID).Erased, true)
	ops, err := f.backend.Store.FindOperations(t.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, rejected.ID, waiting.ID)}})
	f.ok(err)
	f.equal("the edits", []any{ops[0].Repair, ops[1].Repair, ops[1].State, len(f.sent("orders"))},
		[]any{[]byte(nil), []byte(nil), es.OperationCancelled, 0})
	f.equal("the reason for the rejection", append(f.audited(es.ActionReject), ops[0].Obstacle), []string{"", ""})
}

func TestALargeOperationNeedsApprovalOfItsTerms(t *testing.T) {
	f := newFixture(t)
	f.backend.Approval = Approval{Of: []string{"bulk"}, BulkSize: 2}
	bob, carl := f.named("bob"), f.named("carl")
	prepare := func(confirmed bool) Operation {
		op, err := f.admin.Prepare(t.Context(), OperationRequest{Action: es.ActionResend, All: true, Confirmed: confirmed})
		f.ok(err)
		return op
	}
	state := func(o Operator, op Operation, command string, terms Terms) es.OperationState {
		f.Helper()
		op, err := o.Control(t.Context(), op.ID, command, terms)
		f.ok(err)
		return op.State
	}
	f.add()
	f.add()
	f.equal("at the size", []any{prepare(true).State, f.admin.CheckListSize(2)}, []any{es.OperationRunning, nil})
	f.add()
	f.equal("above it", prepare(true).State, es.OperationProposed)
	f.refused("a list above it", f.admin.CheckListSize(3), Forbidden)

	op := prepare(false)
	f.equal("anna's draft, started by bob", []any{op.NeedsApproval, state(bob, op, "start", Terms{})}, []any{true, es.OperationProposed})
	for _, o := range []Operator{f.admin, bob} {
		f.refused("approval by "+o.Name, errOf(o.Control(t.Context(), op.ID, "approve", Terms{})), Forbidden)
	}
	state(carl, op, "approve", Terms{})
	state(bob, op, "pause", Terms{})
	f.equal("resumed as it was", state(bob, op, "resume", Terms{Rate: new(100)}), es.OperationRunning)
	state(bob, op, "pause", Terms{})
	f.equal("resumed without its guard", state(carl, op, "resume", Terms{Guarded: new(false)}), es.OperationProposed)
	f.refused("approval by whoever changed it", errOf(carl.Control(t.Context(), op.ID, "approve", Terms{})), Forbidden)
	f.equal("the last proposal", strings.Contains(f.audited(es.ActionPropose)[2], "guard off"), true)
}
