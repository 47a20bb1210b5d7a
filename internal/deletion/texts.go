package deletion

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/grouping"
	p "github.com/ehs/ehs/persistence"
)

// eraseTexts clears what is written about the errors elsewhere, which can name a person too.
// It returns their audit entries without the details, to be stored with them: who did what, and when, stays.
func (er Eraser) eraseTexts(ctx context.Context, errs []stored) ([]es.AuditEntry, error) {
	var ids []uuid.UUID
	groups := map[uuid.UUID]bool{}
	for _, e := range errs {
		ids, groups[e.GroupID], groups[e.MergedFrom] = append(ids, e.ID), true, true
	}
	audit, err := er.Store.FindAudit(ctx, p.Query{Filter: p.Filter{p.Is(p.ErrorID, ids...)}})
	operations := map[uuid.UUID]bool{} // true if the repair was made from one of these messages
	for i, entry := range audit {
		hasText := entry.Detail != "" && entry.Action != es.ActionErase || entry.Action == es.ActionEditAndResend
		if entry.OperationID != uuid.Nil && hasText {
			isSource := entry.Action == es.ActionPropose || entry.Action == es.ActionViewMessage
			operations[entry.OperationID] = operations[entry.OperationID] || isSource
		}
		audit[i].Detail = ""
	}
	for id := range groups {
		err = cmp.Or(err, er.replaceTitle(ctx, id, ids))
	}
	for id, isSource := range operations {
		verdicts := p.Filter{p.Is(p.OperationID, id), p.Is(p.ErrorID, uuid.Nil), p.Is(p.Action, es.ActionApprove, es.ActionReject)}
		commented, errFind := er.Store.FindAudit(ctx, p.Query{Filter: verdicts})
		for _, entry := range commented {
			entry.Detail = ""
			audit = append(audit, entry)
		}
		err = cmp.Or(err, errFind, er.eraseFromOperation(ctx, id, isSource))
	}
	return audit, err
}

// replaceTitle leaves of a group's title only what an error that stays says too.
func (er Eraser) replaceTitle(ctx context.Context, group uuid.UUID, erased []uuid.UUID) error {
	for {
		groups, err := er.Store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, group)}})
		if err != nil || len(groups) == 0 {
			return err
		}
		member := p.Is(p.GroupID, group)
		if groups[0].MergedInto != uuid.Nil {
			member = p.Is(p.MergedFrom, group)
		}
		others, err := er.Store.Find(ctx, p.Query{Filter: p.Filter{member}, Limit: len(erased) + 1})
		if err != nil {
			return err
		}
		title := grouping.TitleFor(groups[0], slices.DeleteFunc(others, func(e es.Error) bool { return slices.Contains(erased, e.ID) }))
		if title == groups[0].Title {
			return nil
		}
		groups[0].Title = title
		if updated, err := er.Store.Update(ctx, p.Batch{Groups: groups}); err != nil || len(updated) > 0 {
			return err
		}
	}
}

// eraseFromOperation clears an operation's reason. Its repair goes too, unless other messages still wait for that.
// One that was made from the erased message can quote it, so that goes in any case, and the operation with it.
func (er Eraser) eraseFromOperation(ctx context.Context, operation uuid.UUID, isSource bool) error {
	const erased = "(erased)" // not empty, since a close that is under way needs a reason
	for {
		ops, err := er.Store.FindOperations(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, operation)}})
		if err != nil || len(ops) == 0 || ops[0].Reason == erased && ops[0].Repair == nil {
			return err
		}
		op := &ops[0]
		op.Reason = erased
		ended := op.State == es.OperationFinished || op.State == es.OperationCancelled
		if op.Repair != nil && !ended && (isSource || op.Total <= 1) {
			op.State, op.Collection, ended = es.OperationCancelled, nil, true
		}
		if ended {
			op.Repair, op.Obstacle = nil, "" // that can hold the reason for a rejection
		}
		if saved, err := er.Store.SaveOperation(ctx, p.OperationChange{Operation: ops[0]}); saved || err != nil {
			return err
		}
	}
}
