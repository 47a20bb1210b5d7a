package bulk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/resending"
	p "github.com/ehs/ehs/persistence"
)

const (
	// lagLimit is how far a consumer may be behind before a guarded resend waits for it.
	lagLimit = 1000
	// guardPoll is how often a guarded resend that waits looks again.
	guardPoll = 250 * time.Millisecond
)

// resends sums up what an operation has sent so far.
type resends struct {
	sent, waiting, failedAgain int
	// services are those that have had a resend.
	services map[string]bool
	// consumers are those with a resend that waits for its outcome.
	consumers []p.Tally
}

func guarded(op es.Operation) bool { return op.Guard.Tolerance > 0 }

// countResends counts nothing for an operation without a guard, which waits for no outcome.
func (r Runner) countResends(ctx context.Context, op es.Operation) (resends, error) {
	if !guarded(op) {
		return resends{}, nil
	}
	own, waiting := p.Is(p.OperationID, op.ID), p.Is(p.Outcome, es.OutcomeWaiting)
	tallies, errCounts := r.Store.Count(ctx, p.CountQuery{Filter: p.Filter{own}, By: []p.Field{p.Service, p.Outcome}})
	consumers, errConsumers := r.Store.Count(ctx, p.CountQuery{Filter: p.Filter{own, waiting}, By: resending.ConsumerFields})
	sum := resends{services: map[string]bool{}, consumers: consumers}
	for _, tally := range tallies {
		sum.services[tally.Values[0]] = true
		sum.sent += int(tally.Count)
		switch es.Outcome(tally.Values[1]) {
		case es.OutcomeWaiting:
			sum.waiting += int(tally.Count)
		case es.OutcomeFailedAgain:
			sum.failedAgain += int(tally.Count)
		}
	}
	return sum, cmp.Or(errCounts, errConsumers)
}

// guard returns how many of the next items the operation may resend now.
// If none, it has halted or finished the operation, or saved what the operation waits for.
func (r Runner) guard(ctx context.Context, op *es.Operation, next []es.Item, sum resends) (allowed int, err error) {
	watch, err := resending.LoadWatchState(ctx, r.Store)
	if err != nil {
		return 0, err
	}
	before := *op
	var halt bool
	if len(next) > 0 {
		allowed, halt = nextInWave(&op.Guard, sum.sent, sum.waiting, sum.failedAgain)
	} else {
		halt = waveFailed(op.Guard, sum.sent, sum.failedAgain, sum.waiting == 0)
	}
	if allowed > 0 && op.Guard.Wave > firstWave {
		// Resends that work for one service may fail for another, so the waves start small again for each.
		allowed, err = r.countBeforeNewService(ctx, next[:min(allowed, len(next))], sum.services)
		if err != nil {
			return 0, err
		}
		if allowed == 0 && sum.waiting == 0 {
			op.Guard.Wave = 0
			allowed, _ = nextInWave(&op.Guard, sum.sent, 0, sum.failedAgain)
		}
	}
	for _, tally := range sum.consumers {
		consumer := watch.Consumer(resending.ConsumerKeyOf(tally))
		if allowed == 0 || consumer.Down || consumer.Lag > lagLimit {
			allowed, op.Obstacle = 0, "It waits to see how the last resends fare. "+consumer.Reason()
		}
	}
	switch {
	case halt:
		return 0, r.halt(ctx, *op, whyHalted(op.Guard, sum))
	case processed(*op) >= op.Total && sum.waiting == 0:
		op.State, op.Obstacle = es.OperationFinished, ""
	case op.Guard == before.Guard && op.Obstacle == before.Obstacle:
		return allowed, nil
	}
	saved, err := r.Save(ctx, p.OperationChange{Operation: *op})
	if !saved {
		return 0, err
	}
	op.Version++
	return allowed, err
}

func whyHalted(g es.Guard, sum resends) string {
	failed, sent := sum.failedAgain-g.FailedBefore, sum.sent-g.SentBefore
	if failed > sent {
		return fmt.Sprintf("It halted when %d resends had failed again, some of them late and from earlier waves.", failed)
	}
	return fmt.Sprintf("It halted when %d of the %d resends of a wave had failed again.", failed, sent)
}

func (r Runner) halt(ctx context.Context, op es.Operation, why string) error {
	op.State, op.Obstacle = es.OperationHalted, why
	change := p.OperationChange{Operation: op, Audit: []es.AuditEntry{{
		ID: uuid.Must(uuid.NewV7()), OperationID: op.ID, Action: es.ActionHaltOperation, User: r.Name, Detail: op.Obstacle, At: r.Now(),
	}}}
	if err := r.WithdrawRetries(ctx, &change); err != nil {
		return err
	}
	_, err := r.Save(ctx, change)
	return err
}

// countBeforeNewService counts the items that come before the first one of a service that has had no resend.
func (r Runner) countBeforeNewService(ctx context.Context, items []es.Item, tried map[string]bool) (int, error) {
	errs, err := r.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, errorIDs(items)...)}})
	ofNewService := map[uuid.UUID]bool{}
	for _, e := range errs {
		ofNewService[e.ID] = !tried[e.Failure.Service] && e.State.Unresolved()
	}
	if i := slices.IndexFunc(items, func(item es.Item) bool { return ofNewService[item.ErrorID] }); i >= 0 {
		return i, err
	}
	return len(items), err
}
