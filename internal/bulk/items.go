package bulk

import (
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// Collect adds the next errors to an operation that is collecting. If another instance does so first, nothing is saved.
func (r Runner) Collect(ctx context.Context, op es.Operation) error {
	found, err := r.Worker.Collect(ctx, op)
	if err == nil && found.MayRepeat {
		found.Errors, err = r.onlyNew(ctx, op, found.Errors)
	}
	if err != nil {
		return err
	}
	items, byService := itemsOf(op, found.Errors), map[string]int{}
	maps.Copy(byService, op.ByService)
	for _, e := range found.Errors {
		byService[e.Failure.Service]++
	}
	op.ByService = byService
	op.Total, op.Collection = op.Total+len(items), found.Collection
	if op.Collection == nil && found.Confirmed {
		op.State = es.OperationRunning
	} else if op.Collection == nil {
		op.State = es.OperationUnconfirmed
	}
	_, err = r.Save(ctx, p.OperationChange{Operation: op, Items: items})
	return err
}

// addRetries gives each message whose resend failed again another try.
func (r Runner) addRetries(ctx context.Context, op es.Operation) error {
	errs, err := r.failedAgain(ctx, op)
	if err != nil {
		return err
	}
	op.Total, op.Retries, op.Retry = op.Total+len(errs), op.Retries+len(errs), false
	_, err = r.Save(ctx, p.OperationChange{Operation: op, Items: itemsOf(op, errs)})
	return err
}

// failedAgain returns the unresolved errors that the operation's resends failed as, and that are not among its items.
func (r Runner) failedAgain(ctx context.Context, op es.Operation) (errs []es.Error, _ error) {
	query := p.Query{Filter: p.Filter{p.Is(p.OperationID, op.ID), p.Is(p.Outcome, es.OutcomeFailedAgain)}, Limit: batchSize}
	unresolved := p.Is(p.State, es.StatesWhere(es.State.Unresolved)...)
	for {
		failed, err := r.Store.Find(ctx, query)
		if err != nil {
			return nil, err
		}
		if len(failed) == 0 {
			return r.onlyNew(ctx, op, errs)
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
		errs, query.After.ID = append(errs, next...), ids[len(ids)-1]
	}
}

// onlyNew drops the errors that the operation has an item for.
func (r Runner) onlyNew(ctx context.Context, op es.Operation, errs []es.Error) ([]es.Error, error) {
	known := map[uuid.UUID]bool{}
	for chunk := range slices.Chunk(itemsOf(op, errs), batchSize) {
		stored, err := r.Store.FindItems(ctx, p.Query{Filter: p.Filter{p.Is(p.OperationID, op.ID), p.Is(p.ID, errorIDs(chunk)...)}})
		if err != nil {
			return nil, err
		}
		for _, item := range stored {
			known[item.ErrorID] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(errs), func(e es.Error) bool { return known[e.ID] }), nil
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
