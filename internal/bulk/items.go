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
	op.ByService, op.Total = byService, op.Total+len(items)
	audit := found.Advance(&op)
	_, err = r.Save(ctx, p.OperationChange{Operation: op, Items: items, Audit: audit})
	return err
}

// onlyNew drops the errors that the operation has an item for.
func (r Runner) onlyNew(ctx context.Context, op es.Operation, errs []es.Error) ([]es.Error, error) {
	items, err := r.storedItems(ctx, op, errs)
	known := map[uuid.UUID]bool{}
	for _, item := range items {
		known[item.ErrorID] = item.State != es.ItemWithdrawn
	}
	return slices.DeleteFunc(slices.Clone(errs), func(e es.Error) bool { return known[e.ID] }), err
}

func (r Runner) storedItems(ctx context.Context, op es.Operation, errs []es.Error) (items []es.Item, _ error) {
	for chunk := range slices.Chunk(itemsOf(op, errs), batchSize) {
		stored, err := r.Store.FindItems(ctx, p.Query{Filter: p.Filter{p.Is(p.OperationID, op.ID), p.Is(p.ID, errorIDs(chunk)...)}})
		if err != nil {
			return nil, err
		}
		items = append(items, stored...)
	}
	return items, nil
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
