package bulk

import (
	"context"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// Collect adds the next errors to an operation that is collecting. If another instance does so first, nothing is saved.
func (r Runner) Collect(ctx context.Context, op es.Operation) error {
	found, err := r.Worker.Collect(ctx, op)
	items := itemsOf(op, found.Errors)
	if err == nil && found.MayRepeat {
		items, err = r.onlyNew(ctx, op, items)
	}
	if err != nil {
		return err
	}
	op.Total, op.Collection = op.Total+len(items), found.Collection
	if op.Collection == nil && found.Confirmed {
		op.State = es.OperationRunning
	} else if op.Collection == nil {
		op.State = es.OperationUnconfirmed
	}
	_, err = r.Save(ctx, p.OperationChange{Operation: op, Items: items})
	return err
}

// RetryItems returns new items for the unresolved errors that the operation's own resends failed again as.
func (r Runner) RetryItems(ctx context.Context, op es.Operation) (items []es.Item, _ error) {
	query := p.Query{Filter: p.Filter{p.Is(p.OperationID, op.ID), p.Is(p.Outcome, es.OutcomeFailedAgain)}, Limit: batchSize}
	unresolved := p.Is(p.State, es.StatesWhere(es.State.Unresolved)...)
	for {
		failed, err := r.Store.Find(ctx, query)
		if err != nil {
			return nil, err
		}
		if len(failed) == 0 {
			return r.onlyNew(ctx, op, items)
		}
		var ids, firstIDs []uuid.UUID
		for _, e := range failed {
			ids, firstIDs = append(ids, e.ID), append(firstIDs, e.FirstID)
		}
		next, err := r.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.FirstID, firstIDs...), unresolved}})
		if err != nil {
			return nil, err
		}
		next = slices.DeleteFunc(next, func(e es.Error) bool { return !slices.Contains(ids, e.PreviousID) })
		items, query.After.ID = append(items, itemsOf(op, next)...), ids[len(ids)-1]
	}
}

// onlyNew drops the items that the operation has already.
func (r Runner) onlyNew(ctx context.Context, op es.Operation, items []es.Item) ([]es.Item, error) {
	known := map[uuid.UUID]bool{}
	for chunk := range slices.Chunk(items, batchSize) {
		stored, err := r.Store.FindItems(ctx, p.Query{Filter: p.Filter{p.Is(p.OperationID, op.ID), p.Is(p.ID, errorIDs(chunk)...)}})
		if err != nil {
			return nil, err
		}
		for _, item := range stored {
			known[item.ErrorID] = true
		}
	}
	return slices.DeleteFunc(items, func(item es.Item) bool { return known[item.ErrorID] }), nil
}

func itemsOf(op es.Operation, errs []es.Error) (items []es.Item) {
	for _, e := range errs {
		items = append(items, es.Item{OperationID: op.ID, ErrorID: e.ID, Position: e.FirstOffset, State: es.ItemPending})
	}
	return items
}

func errorIDs(items []es.Item) (ids []uuid.UUID) {
	for _, item := range items {
		ids = append(ids, item.ErrorID)
	}
	return ids
}
