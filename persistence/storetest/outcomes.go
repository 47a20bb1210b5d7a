package storetest

import (
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

func (s suite) failedAgain() {
	errs := pending(3)
	s.add(errs...)
	leased := s.lease(time.Hour)
	_, err := s.store.Add(s.Context(), p.Batch{FailedAgain: []uuid.UUID{errs[0].ID, newID()}})
	s.ok(err)
	leased[0].Resend.Outcome, leased[1].Resend.Outcome = errorstate.OutcomeWaiting, errorstate.OutcomeWaiting
	s.sameIDs("updated under a lease from before", s.update(leased...), errs...)
	edited := s.find(p.Is(p.ID, errs[0].ID))
	edited[0].Resend.Outcome = errorstate.OutcomeWaiting
	s.sameIDs("replaced", s.save(p.Batch{Errors: edited, Replace: true}), errs[0])
	s.sameIDs("still failed", ids(s.find(p.Is(p.Outcome, errorstate.OutcomeFailedAgain))), errs[0])
	notWaiting := p.Condition{Field: p.Outcome, Comparison: p.OtherThan, Values: []any{errorstate.OutcomeWaiting}}
	s.sameIDs("not waiting", ids(s.find(notWaiting)), errs[0], errs[2])
}

func (s suite) resendFields() {
	errs, op := pending(3), errorstate.Operation{ID: newID(), CreatedAt: at(0), UpdatedAt: at(0)}
	odd := &errs[1]
	odd.Format, odd.Failure.ConsumerGroup, odd.Event.Value = "odd", "odd", make([]byte, 5000)
	odd.Resend = errorstate.Resend{
		SentAt: at(5), Topic: "retry", Partition: 7, Offset: 1 << 40, ConsumerGroup: "g",
		OperationID: op.ID, Outcome: errorstate.OutcomeUnknown, Note: "why",
	}
	s.add(errs...)
	_, err := s.store.SaveOperation(s.Context(), p.OperationChange{Operation: op, Items: []errorstate.Item{
		{OperationID: op.ID, ErrorID: errs[0].ID, State: errorstate.ItemDone},
		{OperationID: op.ID, ErrorID: odd.ID, State: errorstate.ItemPending},
	}})
	s.ok(err)
	for _, c := range []p.Condition{
		p.Is(p.Format, "odd"), p.Is(p.ConsumerGroup, "odd"), p.From(p.Size, 5000), p.Until(p.ResentAt, at(5)),
		p.Is(p.ResendTopic, "retry"), p.Is(p.ResendPartition, 7),
		p.From(p.ResendOffset, int64(1<<40)), p.Is(p.ResendGroup, "g"), p.Is(p.OperationID, op.ID),
		{Field: p.ID, Comparison: p.PendingIn, Values: []any{op.ID}},
	} {
		s.equal(string(c.Field), s.find(c), errs[1:2])
	}
}
