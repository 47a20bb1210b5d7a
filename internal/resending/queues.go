package resending

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	p "github.com/ehs/ehs/persistence"
)

// The errors of one key form a queue, if order matters to their service. Each has its turn once those before it are consumed or closed.

// firstAttempts holds errors by their id.
type firstAttempts map[uuid.UUID]es.Error

// loadFirstAttempts finds where messages were when they first failed. A later attempt can be on a retry topic.
func loadFirstAttempts(ctx context.Context, store p.Finder, errs []es.Error) (firstAttempts, error) {
	var ids []uuid.UUID
	for _, e := range errs {
		if e.FirstID != e.ID {
			ids = append(ids, e.FirstID)
		}
	}
	firsts := firstAttempts{}
	for chunk := range slices.Chunk(ids, batchSize) {
		found, err := store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, chunk...), p.Is(p.Erased, false)}})
		if err != nil {
			return nil, err
		}
		for _, e := range found {
			firsts[e.ID] = e
		}
	}
	return firsts, nil
}

func (firsts firstAttempts) of(e es.Error) es.Error {
	if first, found := firsts[e.FirstID]; found {
		return first
	}
	return e
}

// place orders the errors of a queue. The consumer's own counts, if it keeps the order.
func place(e es.Error) int64 {
	if reported, ok := identity.ParsePlace(e.Failure.Order); ok {
		return reported.Offset
	}
	return e.FirstOffset
}

// queue holds one key's errors that are unresolved, or resent and not known to be consumed, in order.
type queue []es.Error

type queueName struct {
	consumer, cluster, topic string
	partition                int32
	key                      uuid.UUID
}

func nameOf(e es.Error, origin es.CausingEvent) queueName {
	return queueName{identity.Consumer(e), origin.Cluster, origin.Topic, origin.Partition, e.Keys.RecordKey}
}

// withKeysOf matches the errors that have one of these errors' keys and one of their services.
func withKeysOf(errs []es.Error) p.Filter {
	keys, services := map[uuid.UUID]bool{}, map[string]bool{}
	for _, e := range errs {
		keys[e.Keys.RecordKey], services[e.Failure.Service] = true, true
	}
	return p.Filter{p.Is(p.RecordKey, slices.Collect(maps.Keys(keys))...), p.Is(p.Service, slices.Collect(maps.Keys(services))...)}
}

// findQueued returns the queues' errors up to the last of these. What is behind that does not matter, and can be far more.
func findQueued(ctx context.Context, store p.Finder, errs []es.Error, code p.Comparison) ([]es.Error, error) {
	if len(errs) == 0 {
		return nil, nil
	}
	last := slices.MaxFunc(errs, func(a, b es.Error) int { return cmp.Compare(place(a), place(b)) })
	return store.Find(ctx, p.Query{Filter: append(withKeysOf(errs), p.Until(p.FirstOffset, place(last)),
		p.Condition{Field: p.Code, Comparison: code, Values: []any{es.CodeWaiting}},
		p.Any(p.Is(p.State, es.StatesWhere(es.State.Unresolved)...), p.Is(p.Outcome, es.OutcomeWaiting, es.OutcomeUnknown)))})
}

// findFailures returns the errors' queues without their waiting messages, and splits the errors by whether a failure is ahead.
func findFailures(ctx context.Context, store p.Finder, errs []es.Error) (failures, behind, others []es.Error, _ error) {
	failures, errFind := findQueued(ctx, store, errs, p.OtherThan)
	firsts, err := loadFirstAttempts(ctx, store, slices.Concat(failures, errs))
	heads := map[queueName]int64{}
	for _, e := range failures {
		name := nameOf(e, firsts.of(e).Event)
		if head, found := heads[name]; e.Resend.Outcome != es.OutcomeUnknown && (!found || place(e) < head) {
			heads[name] = place(e)
		}
	}
	for _, e := range errs {
		if head, found := heads[nameOf(e, firsts.of(e).Event)]; found && head < place(e) {
			behind = append(behind, e)
		} else {
			others = append(others, e)
		}
	}
	return failures, behind, others, cmp.Or(errFind, err)
}

// loadQueues returns enough of the errors' queues to tell whose turn it is. Any number can wait behind a failure, so those are not read.
func loadQueues(ctx context.Context, store p.Finder, errs []es.Error) (map[queueName]queue, error) {
	failures, behind, others, errFailures := findFailures(ctx, store, errs)
	waiting, err := findQueued(ctx, store, others, p.OneOf)
	if err := cmp.Or(errFailures, err); err != nil {
		return nil, err
	}
	queued := slices.Concat(failures, waiting, behind)
	slices.SortStableFunc(queued, func(a, b es.Error) int { return slices.Compare(a.ID[:], b.ID[:]) })
	return queuesOf(ctx, store, slices.CompactFunc(queued, func(a, b es.Error) bool { return a.ID == b.ID }))
}

func queuesOf(ctx context.Context, store p.Finder, queued []es.Error) (map[queueName]queue, error) {
	firsts, err := loadFirstAttempts(ctx, store, queued)
	queues := map[queueName]queue{}
	slices.SortStableFunc(queued, func(a, b es.Error) int { return cmp.Compare(place(a), place(b)) })
	for _, e := range queued {
		n := nameOf(e, firsts.of(e).Event)
		queues[n] = append(queues[n], e)
	}
	return queues, err
}

// Queue returns the first unresolved errors of the same consumer, topic and key as this one, in order, and whether there may be more.
func Queue(ctx context.Context, store p.Finder, e es.Error, limit int) (_ []es.Error, more bool, _ error) {
	if e.Keys.RecordKey == uuid.Nil {
		return nil, false, nil
	}
	filter := append(withKeysOf([]es.Error{e}), p.Is(p.State, es.StatesWhere(es.State.Unresolved)...))
	queued, errFind := store.Find(ctx, p.Query{Filter: filter, OrderBy: p.FirstOffset, Limit: limit})
	queues, errQueues := queuesOf(ctx, store, queued)
	origin, err := Origin(ctx, store, e)
	return queues[nameOf(e, origin)], len(queued) == limit, cmp.Or(errFind, errQueues, err)
}

// Origin returns the position at which the error's message first failed.
func Origin(ctx context.Context, store p.Finder, e es.Error) (es.CausingEvent, error) {
	firsts, err := loadFirstAttempts(ctx, store, []es.Error{e})
	return firsts.of(e).Event, err
}

// ahead sums up the errors before one in its queue.
type ahead struct {
	// unsettled is the first that has to be consumed or closed before any other goes.
	unsettled *es.Error
	// waiting is the first waiting message that is on its way back, and waitingSince when the earliest of those was sent.
	waiting      *es.Error
	waitingSince time.Time
	// unwatched is when the latest was sent whose outcome is unknown.
	unwatched time.Time
}

func (a ahead) with(e *es.Error, goesNow bool) ahead {
	sent := !e.State.Unresolved()
	switch {
	case sent && e.Resend.Outcome == es.OutcomeUnknown:
		a.unwatched = slices.MaxFunc([]time.Time{a.unwatched, e.Resend.SentAt}, time.Time.Compare)
	case e.Failure.Waiting() && (sent || goesNow):
		a.waiting = cmp.Or(a.waiting, e)
		if sent && (a.waitingSince.IsZero() || e.Resend.SentAt.Before(a.waitingSince)) {
			a.waitingSince = e.Resend.SentAt
		}
	default:
		a.unsettled = cmp.Or(a.unsettled, e)
	}
	return a
}

// blocker returns the error that e has to wait for, or nil.
//
// Waiting messages follow each other at once, since their consumer reports one again that comes out of turn.
// One that it has reported again waits for the outcomes of those that were sent before that, or it would go round in a circle.
func (a ahead) blocker(e *es.Error) *es.Error {
	outOfTurn := e.PreviousID != uuid.Nil && !a.waitingSince.IsZero() && a.waitingSince.Before(e.CreatedAt)
	if a.unsettled == nil && e.Failure.Waiting() && !outOfTurn {
		return nil
	}
	return cmp.Or(a.unsettled, a.waiting)
}

// walk shows visit each unresolved error with what is ahead of it. It returns whether that error is sent now.
func (q queue) walk(visit func(*es.Error, ahead) (goes bool)) {
	var before, upToHere ahead
	for i := range q {
		if i > 0 && place(q[i]) > place(q[i-1]) { // two reports of one message do not wait for each other
			before = upToHere
		}
		upToHere = upToHere.with(&q[i], q[i].State.Unresolved() && visit(&q[i], before))
	}
}
