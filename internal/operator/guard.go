package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/bulk"
	"github.com/ehs/ehs/internal/resending"
	p "github.com/ehs/ehs/persistence"
)

const (
	// DefaultTolerance is the percentage of a wave that may fail again.
	DefaultTolerance = 20
	// lagLimit is how far a consumer may be behind before a guarded resend holds back.
	lagLimit = 1000
	// guardPoll is how often it then looks again.
	guardPoll = 250 * time.Millisecond
)

// guard returns how many of the next items the operation may resend now. If none, it has halted the operation or noted what that waits for.
func (b *Backend) guard(ctx context.Context, op *es.Operation, next []es.Item) (room int, err error) {
	own := p.Is(p.OperationID, op.ID)
	tallies, errCounts := b.Store.Count(ctx, p.CountQuery{Filter: p.Filter{own}, By: []p.Field{p.Service, p.Outcome}})
	waiting, errWaiting := b.Store.Count(ctx, p.CountQuery{Filter: p.Filter{own, p.Is(p.Outcome, es.OutcomeWaiting)}, By: resending.ConsumerFields})
	watch, err := resending.LoadWatchState(ctx, b.Store)
	if err = cmp.Or(err, errCounts, errWaiting); err != nil {
		return 0, err
	}
	var counts Outcomes
	tried := map[string]bool{}
	for _, tally := range tallies {
		counts.add(tally.Values[1], tally.Count)
		tried[tally.Values[0]] = true
	}
	before := *op
	room, halt := bulk.NextInWave(&op.Guard, counts.Sent(), counts.Waiting, counts.FailedAgain)
	if room > 0 && bulk.WavesWidened(op.Guard) {
		// What has worked for one service says nothing of another, so the waves begin anew for it.
		if room, err = b.beforeUntried(ctx, next[:min(room, len(next))], tried); err != nil {
			return 0, err
		}
		if room == 0 && counts.Waiting == 0 {
			op.Guard.Wave = 0
			room, _ = bulk.NextInWave(&op.Guard, counts.Sent(), 0, counts.FailedAgain)
		}
	}
	for _, tally := range waiting {
		if consumer := watch.Consumer(resending.ConsumerKeyOf(tally)); room == 0 || consumer.Down || consumer.Lag > lagLimit {
			room, op.Obstacle = 0, "It waits to see how the last resends fare. "+consumer.Reason()
		}
	}
	change := p.OperationChange{}
	if halt {
		op.State, op.Obstacle = es.OperationHalted, fmt.Sprintf("It halted when %d of the last %d resends had failed again.", counts.FailedAgain-op.Guard.FailedBefore, counts.Sent()-op.Guard.SentBefore)
		change.Audit = append(change.Audit, Operator{Backend: b, operation: op.ID}.entry(es.ActionHaltOperation, es.Error{}, op.Obstacle))
		change.Audit[0].User = b.Sender.Name
	}
	if op.Guard == before.Guard && op.Obstacle == before.Obstacle && !halt {
		return room, nil
	}
	change.Operation = *op
	saved, err := b.save(ctx, change)
	if op.Version++; !saved {
		room = 0
	}
	return room, err
}

// beforeUntried counts the items before the first of a service that has had no resend.
func (b *Backend) beforeUntried(ctx context.Context, items []es.Item, tried map[string]bool) (int, error) {
	errs, err := b.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, mapped(items, func(i es.Item) uuid.UUID { return i.ErrorID })...)}})
	untried := map[uuid.UUID]bool{}
	for _, e := range errs {
		untried[e.ID] = !tried[e.Failure.Service] && e.State.Unresolved()
	}
	if i := slices.IndexFunc(items, func(i es.Item) bool { return untried[i.ErrorID] }); i >= 0 {
		return i, err
	}
	return len(items), err
}

// secondChances returns items for the errors that the operation's own resends have led to, and that are unresolved.
func (b *Backend) secondChances(ctx context.Context, op es.Operation) (items []es.Item, _ error) {
	query := p.Query{Filter: p.Filter{p.Is(p.OperationID, op.ID), p.Is(p.Outcome, es.OutcomeFailedAgain)}, Limit: batchSize}
	for {
		failed, err := b.Store.Find(ctx, query)
		if err != nil || len(failed) == 0 {
			return items, err
		}
		query.After.ID = failed[len(failed)-1].ID
		next, err := b.Store.Find(ctx, p.Query{Filter: p.Filter{
			p.Is(p.FirstID, mapped(failed, func(e es.Error) uuid.UUID { return e.FirstID })...), p.Is(p.State, es.StatesWhere(es.State.Unresolved)...),
		}})
		ids := mapped(failed, idOf)
		next = slices.DeleteFunc(next, func(e es.Error) bool { return !slices.Contains(ids, e.PreviousID) })
		if err == nil {
			next, err = b.withoutItems(ctx, op, next)
		}
		if err != nil {
			return nil, err
		}
		items = append(items, itemsOf(op, next)...)
	}
}
