package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/jobs"
	p "github.com/ehs/ehs/persistence"
)

const batchSize = 500

// RunOperations works on every operation that is under way, side by side, until none is left.
// All progress is in the Store, so any instance can go on where another stopped.
func (b *Backend) RunOperations(ctx context.Context) error {
	return jobs.Drain(ctx, func() ([]uuid.UUID, error) {
		ops, err := b.Store.FindOperations(ctx, p.Query{Filter: p.Filter{p.Is(p.State, es.OperationCollecting, es.OperationRunning)}})
		return mapped(ops, func(op es.Operation) uuid.UUID { return op.ID }), err
	}, func(id uuid.UUID) {
		if err := b.run(ctx, id); err != nil && ctx.Err() == nil {
			b.Log.Warn("an operation cannot go on yet", zap.Stringer("operation", id), zap.Error(err))
		}
	})
}

func (b *Backend) run(ctx context.Context, id uuid.UUID) error {
	for ctx.Err() == nil {
		op, err := b.loadOperation(ctx, id)
		switch {
		case err != nil:
		case op.State == es.OperationCollecting:
			err = b.collect(ctx, op)
		case op.State == es.OperationRunning:
			start := time.Now()
			var pause time.Duration
			if pause, err = b.step(ctx, op); err == nil {
				jobs.Sleep(ctx, pause-time.Since(start))
			}
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// collect adds the next matches to the operation. If another instance does so first, ours are dropped.
func (b *Backend) collect(ctx context.Context, op es.Operation) error {
	var c collection
	a, err := actionOf(op.Action)
	if err = cmp.Or(err, json.Unmarshal(op.Collection, &c)); err != nil {
		return err
	}
	o := b.As(c.Principal)
	f, err := o.filter(c.Filter, op.CreatedAt, a.permission, access.View)
	if err != nil {
		return err
	}
	f.conditions = append(f.conditions, p.Is(p.State, es.StatesWhere(a.applies)...), p.Until(p.CreatedAt, op.CreatedAt))
	var errs []es.Error
	last, err := o.scan(ctx, f, p.Query{After: p.Cursor{ID: c.After}, Limit: 4 * batchSize}, time.Second, func(e es.Error) bool {
		errs = append(errs, es.Error{ID: e.ID, FirstID: e.FirstID, FirstOffset: e.FirstOffset})
		return len(errs) < 4*batchSize
	})
	if err == nil && op.Action == es.ActionErase {
		if errs, err = b.eraser().Copies(ctx, mapped(errs, idOf), op.Services); err == nil {
			errs, err = b.withoutItems(ctx, op, errs)
		}
	}
	if err != nil {
		return err
	}
	op.Total, c.After = op.Total+len(errs), last.ID
	if op.Collection, err = json.Marshal(c); err != nil {
		return err
	}
	if c.After == uuid.Nil {
		if op.Collection, op.State = nil, es.OperationUnconfirmed; c.Confirmed {
			op.State = es.OperationRunning
		}
	}
	_, err = b.save(ctx, p.OperationChange{Operation: op, Items: itemsOf(op, errs)})
	return err
}

func itemsOf(op es.Operation, errs []es.Error) []es.Item {
	return mapped(errs, func(e es.Error) es.Item {
		return es.Item{OperationID: op.ID, ErrorID: e.ID, Position: e.FirstOffset, State: es.ItemPending}
	})
}

// withoutItems drops the errors that the operation has already.
func (b *Backend) withoutItems(ctx context.Context, op es.Operation, errs []es.Error) (_ []es.Error, err error) {
	known := map[uuid.UUID]bool{}
	for chunk := range slices.Chunk(errs, batchSize) {
		items, problem := b.Store.FindItems(ctx, p.Query{Filter: p.Filter{p.Is(p.OperationID, op.ID), p.Is(p.ID, mapped(chunk, idOf)...)}})
		err = cmp.Or(err, problem)
		for _, item := range items {
			known[item.ErrorID] = true
		}
	}
	return slices.DeleteFunc(errs, func(e es.Error) bool { return known[e.ID] }), err
}

// step carries out the next batch, and returns how long that should take at the operation's rate.
func (b *Backend) step(ctx context.Context, op es.Operation) (time.Duration, error) {
	limit := batchSize
	if op.Rate > 0 {
		limit = min(limit, max(op.Rate/4, 1))
	}
	items, err := b.Store.FindItems(ctx, p.Query{Filter: p.Filter{p.Is(p.OperationID, op.ID), p.Is(p.State, es.ItemPending)}, OrderBy: p.Position, Limit: limit})
	if err != nil {
		return 0, err
	}
	if op.Guard.Tolerance > 0 && len(items) > 0 {
		room, err := b.guard(ctx, &op, items)
		if items = items[:min(room, len(items))]; len(items) == 0 || err != nil {
			return guardPoll, err
		}
	}
	ctx, cancel := jobs.WithGrace(ctx, 10*time.Second)
	defer cancel()
	settled, obstacle := Operator{Backend: b, Principal: access.Principal{Name: op.User}, operation: op.ID}.settle(ctx, &op, items)
	if len(settled) == 0 && len(items) > 0 {
		obstacle = cmp.Or(obstacle, conflict("Another sender holds the next errors."))
	}
	var pause time.Duration
	if obstacle != nil {
		pause = time.Second
	} else if op.Rate > 0 {
		pause = time.Duration(len(settled)) * time.Second / time.Duration(op.Rate)
	}
	return pause, b.recordProgress(ctx, op, settled, obstacle)
}

// settle returns the items that got a result. The others keep their turn. It adds to the operation's CopiesLeft.
func (o Operator) settle(ctx context.Context, op *es.Operation, items []es.Item) ([]es.Item, error) {
	a, err := actionOf(op.Action)
	ids := mapped(items, func(i es.Item) uuid.UUID { return i.ErrorID })
	found, unread := o.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, ids...)}})
	// An instance that died may have acted without noting it on the item.
	trail, untraced := o.Store.FindAudit(ctx, p.Query{Filter: p.Filter{p.Is(p.ErrorID, ids...), p.Is(p.OperationID, op.ID)}})
	if err = cmp.Or(err, unread, untraced); err != nil {
		return nil, err
	}
	skipped, done := results{}, results{}
	for _, id := range ids {
		skipped[id] = notFound("error")
	}
	errs := slices.DeleteFunc(found, func(e es.Error) bool {
		skipped[e.ID] = a.check(e)
		return skipped[e.ID] != nil
	})
	if op.Action == es.ActionErase {
		var left int
		done, left, err = o.erase(ctx, errs, op.Services, op.Reason)
		op.CopiesLeft += left
	} else if len(errs) > 0 {
		done, err = o.insist(ctx, a, errs, op.Reason)
		err = cmp.Or(err, o.closeGroups(ctx, errs))
	}
	var settled []es.Item
	for _, item := range items {
		switch result, applied := done[item.ErrorID]; {
		case errors.Is(result, errReopened):
			item.State, item.Reason = es.ItemSkipped, result.Error()
		case applied && result != nil:
			item.State, item.Reason = es.ItemFailed, result.Error()
		case applied || slices.ContainsFunc(trail, func(a es.AuditEntry) bool { return a.ErrorID == item.ErrorID }):
			item.State = es.ItemDone
		case skipped[item.ErrorID] != nil:
			item.State, item.Reason = es.ItemSkipped, skipped[item.ErrorID].Error()
		default:
			continue
		}
		settled = append(settled, item)
	}
	return settled, err
}

func (b *Backend) recordProgress(ctx context.Context, op es.Operation, settled []es.Item, obstacle error) (err error) {
	before, copiesLeft, waitingFor := operationOf(op).Settled(), op.CopiesLeft, ""
	if refusal, safe := errors.AsType[*Refusal](obstacle); safe {
		waitingFor = refusal.Detail
	} else if obstacle != nil {
		waitingFor = "The database failed; the log says why."
		b.Log.Warn("an operation waits for the database", zap.Stringer("operation", op.ID), zap.Error(obstacle))
	}
	// An operator may pause or cancel meanwhile. If the counts moved, another instance has taken over.
	for err == nil && operationOf(op).Settled() == before {
		for _, item := range settled {
			*map[es.ItemState]*int{es.ItemDone: &op.Done, es.ItemSkipped: &op.Skipped, es.ItemFailed: &op.Failed}[item.State]++
		}
		op.Obstacle, op.CopiesLeft = waitingFor, copiesLeft
		if operationOf(op).Settled() >= op.Total {
			op.State = es.OperationFinished
		}
		if saved, err := b.save(ctx, p.OperationChange{Operation: op, Items: settled}); saved || err != nil {
			return err
		}
		op, err = b.loadOperation(ctx, op.ID)
	}
	return err
}
