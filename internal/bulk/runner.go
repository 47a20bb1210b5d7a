// Package bulk runs operations: it collects their errors, applies their action in batches, and paces a resend in waves.
// All progress is in the Store, so any instance can go on where another stopped.
package bulk

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/jobs"
	p "github.com/ehs/ehs/persistence"
)

const batchSize = 500

// Store is what running operations needs of a persistence.Store.
type Store interface {
	p.Finder
	p.Operations
	p.Documents
}

// Worker knows what an operation's filter and action mean. Several instances may call it for the same operation at once.
type Worker interface {
	// Collect continues the search whose state is in op.Collection. It changes nothing.
	Collect(ctx context.Context, op es.Operation) (Found, error)
	// Apply applies the operation's action to the errors, with an audit entry for each that names the operation.
	// What it returns counts also if it fails.
	Apply(ctx context.Context, op es.Operation, ids []uuid.UUID) (Applied, error)
}

// Found is the next part of an operation's errors.
type Found struct {
	// Errors need only their ID, FirstOffset and Failure.Service.
	Errors []es.Error
	// MayRepeat means that some may have been found before.
	MayRepeat bool
	// Advance gives the operation, which counts these errors already, its next Collection and State. It returns what to audit.
	Advance func(*es.Operation) []es.AuditEntry
}

// Applied is what became of a batch.
type Applied struct {
	// Results has no entry for an error that is to be tried again at once. With the state pending, it is passed over for now.
	Results    map[uuid.UUID]Result
	CopiesLeft int
	// Obstacle, if set, tells operators what the operation waits for.
	Obstacle string
}

// Result is the new state of an error's item, and why it was skipped, failed or is pending.
type Result struct {
	State  es.ItemState
	Reason string
	// Stuck means that a pending item waits for an error that needs an operator.
	Stuck bool
}

// Runner runs operations.
type Runner struct {
	Store  Store
	Worker Worker
	// Name is the service's own, for the audit entry of a halt.
	Name string
	Now  func() time.Time
	Log  *zap.Logger
}

// Run works on every operation that is under way, side by side, until none is left.
func (r Runner) Run(ctx context.Context) error {
	return jobs.Drain(ctx, func() (ids []uuid.UUID, _ error) {
		ops, err := r.Store.FindOperations(ctx, p.Query{Filter: p.Filter{p.Is(p.State, es.OperationCollecting, es.OperationRunning)}})
		for _, op := range ops {
			ids = append(ids, op.ID)
		}
		return ids, err
	}, func(id uuid.UUID) {
		if err := r.run(ctx, id); err != nil && ctx.Err() == nil {
			r.Log.Warn("an operation cannot go on yet", zap.Stringer("operation", id), zap.Error(err))
		}
	})
}

func (r Runner) run(ctx context.Context, id uuid.UUID) error {
	var round pass
	for ctx.Err() == nil {
		op, err := r.load(ctx, id)
		switch {
		case err != nil:
		case op.State == es.OperationCollecting:
			err = r.Collect(ctx, op)
		case op.State == es.OperationRunning:
			start := time.Now()
			var pause time.Duration
			pause, err = r.step(ctx, op, &round)
			if err == nil {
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

// Save stores a change. It reports false instead if the operation has changed since it was read.
func (r Runner) Save(ctx context.Context, change p.OperationChange) (bool, error) {
	change.Operation.UpdatedAt = r.Now()
	return r.Store.SaveOperation(ctx, change)
}

func (r Runner) load(ctx context.Context, id uuid.UUID) (es.Operation, error) {
	ops, err := r.Store.FindOperations(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, id)}})
	if err != nil || len(ops) == 0 {
		return es.Operation{}, cmp.Or(err, errors.New("the operation has been deleted"))
	}
	return ops[0], nil
}

// pass is one way through the pending items.
type pass struct {
	// after is the last item that was passed over.
	after p.Cursor
	// hopeful means that an item was processed, or waits for something that comes by itself.
	hopeful bool
}

// step processes the next batch, and returns how long that should take at the operation's rate.
// It begins after the items that were passed over, and comes back to those once it has reached the end.
func (r Runner) step(ctx context.Context, op es.Operation, round *pass) (time.Duration, error) {
	limit := batchSize
	if op.Rate > 0 {
		limit = min(limit, max(op.Rate/4, 1))
	}
	pending := p.Filter{p.Is(p.OperationID, op.ID), p.Is(p.State, es.ItemPending)}
	items, err := r.Store.FindItems(ctx, p.Query{Filter: pending, OrderBy: p.Position, After: round.after, Limit: limit})
	if err != nil {
		return 0, err
	}
	sum, err := r.countResends(ctx, op)
	if err != nil {
		return 0, err
	}
	// A guarded resend first waits for the resends that are out, since those can still fail.
	if op.Retry && sum.waiting == 0 {
		return 0, r.addRetries(ctx, op)
	}
	if len(items) == 0 && round.after.ID != uuid.Nil {
		if !round.hopeful && sum.waiting == 0 {
			err = r.halt(ctx, op, "It halted because the rest wait for earlier messages with their keys, which have failed again.")
		}
		*round = pass{}
		return time.Second, err
	}
	if guarded(op) {
		allowed, err := r.guard(ctx, &op, items, sum)
		if allowed == 0 || err != nil {
			return guardPoll, err
		}
		items = items[:min(allowed, len(items))]
	}
	ctx, cancel := jobs.WithGrace(ctx, 10*time.Second)
	defer cancel()
	progress := r.applyBatch(ctx, op, items)
	round.hopeful = round.hopeful || progress.stuck < len(items)
	var pause time.Duration
	if op.Rate > 0 {
		pause = time.Duration(len(progress.items)) * time.Second / time.Duration(op.Rate)
	}
	if last := len(items) - 1; progress.obstacle != "" {
		pause = time.Second
	} else if progress.waitsFor != "" {
		round.after = p.Cursor{Value: items[last].Position, ID: items[last].ErrorID}
		progress.obstacle = "Some messages are not sent yet. " + progress.waitsFor
	}
	return pause, r.record(ctx, op, progress)
}

// progress is what a batch adds to its operation.
type progress struct {
	// items are those that are no longer pending.
	items      []es.Item
	copiesLeft int
	obstacle   string
	// waitsFor says why an item was passed over, if any was.
	waitsFor string
	stuck    int
}

func (r Runner) applyBatch(ctx context.Context, op es.Operation, items []es.Item) progress {
	applied, err := r.Worker.Apply(ctx, op, errorIDs(items))
	made := progress{copiesLeft: applied.CopiesLeft, obstacle: applied.Obstacle}
	var unclear []es.Item
	for _, item := range items {
		result := applied.Results[item.ErrorID]
		item.State, item.Reason = cmp.Or(result.State, es.ItemPending), result.Reason
		switch result.State {
		case es.ItemDone, es.ItemFailed:
			made.items = append(made.items, item)
		case es.ItemPending:
			made.waitsFor = result.Reason
			if result.Stuck {
				made.stuck++
			}
		default:
			unclear = append(unclear, item)
		}
	}
	checked, errAudit := r.checkAgainstAudit(ctx, op, unclear)
	made.items = append(made.items, checked...)
	if err = cmp.Or(err, errAudit); err != nil {
		made.obstacle = "The database failed; the log says why."
		r.Log.Warn("an operation waits for the database", zap.Stringer("operation", op.ID), zap.Error(err))
	} else if len(made.items) == 0 && len(items) > 0 && made.waitsFor == "" {
		made.obstacle = cmp.Or(made.obstacle, "Another sender holds the next errors.")
	}
	return made
}

// checkAgainstAudit takes skipped and pending items, and returns those that are not pending.
// One is done if the audit trail says so: an instance may have acted on it, and died before it could record that.
func (r Runner) checkAgainstAudit(ctx context.Context, op es.Operation, items []es.Item) (checked []es.Item, _ error) {
	if len(items) == 0 {
		return nil, nil
	}
	entries, err := r.Store.FindAudit(ctx, p.Query{Filter: p.Filter{p.Is(p.ErrorID, errorIDs(items)...), p.Is(p.OperationID, op.ID)}})
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		if slices.ContainsFunc(entries, func(entry es.AuditEntry) bool {
			return entry.ErrorID == item.ErrorID && entry.Action != es.ActionPropose
		}) {
			item.State, item.Reason = es.ItemDone, ""
		}
		if item.State != es.ItemPending {
			checked = append(checked, item)
		}
	}
	return checked, nil
}

// record saves a batch's progress, also if an operator has paused or cancelled meanwhile.
// If the counts have changed, another instance has taken over or retries were withdrawn, and it saves nothing.
func (r Runner) record(ctx context.Context, op es.Operation, made progress) error {
	before, total := processed(op), op.Total
	for processed(op) == before && op.Total == total {
		counts := map[es.ItemState]*int{es.ItemDone: &op.Done, es.ItemSkipped: &op.Skipped, es.ItemFailed: &op.Failed}
		for _, item := range made.items {
			*counts[item.State]++
		}
		op.Obstacle, op.CopiesLeft = made.obstacle, op.CopiesLeft+made.copiesLeft
		if processed(op) >= op.Total && !guarded(op) && !op.Retry {
			op.State = es.OperationFinished
		}
		saved, err := r.Save(ctx, p.OperationChange{Operation: op, Items: made.items})
		if saved || err != nil {
			return err
		}
		op, err = r.load(ctx, op.ID)
		if err != nil {
			return err
		}
	}
	return nil
}

func processed(op es.Operation) int { return op.Done + op.Skipped + op.Failed }
