package bulk

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// addRetries gives each message whose resend failed again another try, unless it has been resolved since.
func (r Runner) addRetries(ctx context.Context, op es.Operation) error {
	errs, err := r.laterAttempts(ctx, op, p.Is(p.State, es.StatesWhere(es.State.Unresolved)...))
	if err == nil {
		errs, err = r.onlyNew(ctx, op, errs)
	}
	if err != nil {
		return err
	}
	op.Total, op.Retries, op.Retry = op.Total+len(errs), op.Retries+len(errs), false
	_, err = r.Save(ctx, p.OperationChange{Operation: op, Items: itemsOf(op, errs)})
	return err
}

// WithdrawRetries adds to a change that stops an operation. The messages whose next try is still to come count as failed again.
func (r Runner) WithdrawRetries(ctx context.Context, change *p.OperationChange) error {
	op := &change.Operation
	if op.Retries == 0 {
		return nil
	}
	errs, errFind := r.laterAttempts(ctx, *op)
	items, err := r.storedItems(ctx, *op, errs)
	for _, item := range items {
		if item.State == es.ItemPending && op.Retries > 0 {
			item.State = es.ItemWithdrawn
			change.Items, op.Total, op.Retries = append(change.Items, item), op.Total-1, op.Retries-1
		}
	}
	return cmp.Or(errFind, err)
}

// laterAttempts returns the further errors of the messages whose resend by the operation failed again.
func (r Runner) laterAttempts(ctx context.Context, op es.Operation, only ...p.Condition) (later []es.Error, _ error) {
	query := p.Query{Filter: p.Filter{p.Is(p.OperationID, op.ID), p.Is(p.Outcome, es.OutcomeFailedAgain)}, Limit: batchSize}
	for seen := map[uuid.UUID]bool{}; ; {
		failed, err := r.Store.Find(ctx, query)
		if err != nil || len(failed) == 0 {
			return later, err
		}
		var firstIDs []uuid.UUID
		for _, e := range failed {
			if !seen[e.FirstID] {
				firstIDs, seen[e.FirstID] = append(firstIDs, e.FirstID), true
			}
		}
		attempts, err := r.Store.Find(ctx, p.Query{Filter: append(p.Filter{p.Is(p.FirstID, firstIDs...)}, only...)})
		if err != nil {
			return nil, err
		}
		later = append(later, slices.DeleteFunc(attempts, func(e es.Error) bool { return e.ID == e.FirstID })...)
		query.After.ID = failed[len(failed)-1].ID
	}
}
