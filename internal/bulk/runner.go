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

const (
	batchSize = 500
	// collectPatience is how long the runner waits for the next part from someone else who is collecting, as a request does at first.
	collectPatience = 250 * time.Millisecond
)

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
	// Finish, if set, returns once all that is done is stored. Until then, the next batch can be applied.
	Finish func() error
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
	var known int64 // the version that is no news
	for ctx.Err() == nil {
		op, err := r.load(ctx, id)
		switch {
		case err != nil:
		case op.State == es.OperationCollecting && op.Version != known:
			known = op.Version
			jobs.Sleep(ctx, collectPatience)
		case op.State == es.OperationCollecting:
			known, err = op.Version+1, r.Collect(ctx, op)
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
	items, err := r.pendingItems(ctx, op, round.after, limit)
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
	finishing, cancel := jobs.WithGrace(ctx, 10*time.Second)
	defer cancel()
	progress := r.applyBatch(finishing, op, items)
	round.hopeful = round.hopeful || progress.stuck < len(items)
	// The next batch goes out while this one is being stored.
	for progress.finish != nil && len(progress.items) == batchSize && progress.obstacle == "" {
		next := r.itemsThatCanFollow(ctx, op, items)
		if len(next) == 0 {
			break
		}
		following := r.applyBatch(finishing, op, next)
		if saved, err := r.record(finishing, &op, progress); !saved {
			return 0, cmp.Or(err, following.awaitStored()) // the audit trail shows whoever goes on that those are done
		}
		items, progress = next, following
	}
	var pause time.Duration
	if op.Rate > 0 {
		pause = time.Duration(len(progress.items)) * time.Second / time.Duration(op.Rate)
	}
	if progress.obstacle != "" {
		pause = time.Second
	} else if progress.waitsFor != "" {
		round.after = cursorAfter(items)
		progress.obstacle = "Some messages are not sent yet. " + progress.waitsFor
	}
	_, err = r.record(finishing, &op, progress)
	return pause, err
}

func (r Runner) pendingItems(ctx context.Context, op es.Operation, after p.Cursor, limit int) ([]es.Item, error) {
	pending := p.Filter{p.Is(p.OperationID, op.ID), p.Is(p.State, es.ItemPending)}
	return r.Store.FindItems(ctx, p.Query{Filter: pending, OrderBy: p.Position, After: after, Limit: limit})
}

func cursorAfter(items []es.Item) p.Cursor {
	last := items[len(items)-1]
	return p.Cursor{Value: last.Position, ID: last.ErrorID}
}

// itemsThatCanFollow returns the next batch of an operation that nothing paces, and that nobody has changed since it was read.
// It leaves a fault of the Store to the next step.
func (r Runner) itemsThatCanFollow(ctx context.Context, op es.Operation, items []es.Item) []es.Item {
	if op.State != es.OperationRunning || guarded(op) || op.Rate > 0 || op.Retry || op.Retries > 0 {
		return nil
	}
	if stored, err := r.load(ctx, op.ID); err != nil || stored.Version != op.Version {
		return nil
	}
	next, _ := r.pendingItems(ctx, op, cursorAfter(items), batchSize)
	return next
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
	finish   func() error
}

func (made progress) awaitStored() error {
	if made.finish == nil {
		return nil
	}
	return made.finish()
}

func (r Runner) applyBatch(ctx context.Context, op es.Operation, items []es.Item) progress {
	applied, err := r.Worker.Apply(ctx, op, errorIDs(items))
	made := progress{copiesLeft: applied.CopiesLeft, obstacle: applied.Obstacle, finish: applied.Finish}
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
		made.obstacle = r.obstacleOf(op, err)
	} else if len(made.items) == 0 && len(items) > 0 && made.waitsFor == "" {
		made.obstacle = cmp.Or(made.obstacle, "Another sender holds the next errors.")
	}
	return made
}

// obstacleOf returns what operators are told of an error, and logs one of the database.
func (r Runner) obstacleOf(op es.Operation, err error) string {
	if errors.Is(err, jobs.ErrBusy) {
		return "Other resends are using the memory budget."
	}
	r.Log.Warn("an operation waits for the database", zap.Stringer("operation", op.ID), zap.Error(err))
	return "The database failed; the log says why."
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
func (r Runner) record(ctx context.Context, op *es.Operation, made progress) (saved bool, _ error) {
	if err := made.awaitStored(); err != nil {
		made.obstacle = r.obstacleOf(*op, err)
	}
	before, total := processed(*op), op.Total
	for processed(*op) == before && op.Total == total {
		counts := map[es.ItemState]*int{es.ItemDone: &op.Done, es.ItemSkipped: &op.Skipped, es.ItemFailed: &op.Failed}
		for _, item := range made.items {
			*counts[item.State]++
		}
		op.Obstacle, op.CopiesLeft = made.obstacle, op.CopiesLeft+made.copiesLeft
		if processed(*op) >= op.Total && !guarded(*op) && !op.Retry {
			op.State = es.OperationFinished
		}
		saved, err := r.Save(ctx, p.OperationChange{Operation: *op, Items: made.items})
		if saved || err != nil {
			op.Version++
			return saved, err
		}
		if *op, err = r.load(ctx, op.ID); err != nil {
			return false, err
		}
	}
	return false, nil
}

func processed(op es.Operation) int { return op.Done + op.Skipped + op.Failed }
