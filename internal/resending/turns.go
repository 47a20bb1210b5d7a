package resending

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	p "github.com/ehs/ehs/persistence"
)

const (
	// Behind is why an error is not resent before its turn.
	Behind = "It waits until an earlier message with its key is consumed or closed."
	// Such an error is looked at again in case an instance died before it could call Wake: after as long as it has waited, within these.
	firstTurnPoll, longestTurnPoll = time.Minute, 10 * time.Minute
)

// notYet is the error of a resend that is not wrong, but early. It costs no attempt.
type notYet struct {
	reason string
	until  time.Time
}

func (n notYet) Error() string { return n.reason }

// Early reports whether a Result's Err means that the message only has to wait for others with its key.
func Early(err error) bool {
	_, early := errors.AsType[notYet](err)
	return early
}

func (r Router) keepsOrder(e es.Error) bool {
	return e.Keys.RecordKey != uuid.Nil && (e.Failure.Order != "" || r.Service(e.Failure.Service).Ordered)
}

// ordered returns the errors whose order matters.
func (r Router) ordered(errs []es.Error) (ordered []es.Error) {
	for _, e := range errs {
		if r.keepsOrder(e) {
			ordered = append(ordered, e)
		}
	}
	return ordered
}

// checkTurns gives each resend whose turn it is not its Err, and sorts them by their place. An operator's single resend does not wait.
func (s *Sender) checkTurns(ctx context.Context, batch []*Result, request Request) {
	var errs []es.Error
	byID := map[uuid.UUID]*Result{}
	for _, r := range batch {
		if s.Router.keepsOrder(r.Error) {
			errs, byID[r.Error.ID] = append(errs, r.Error), r
		}
	}
	if len(errs) == 0 {
		return
	}
	queues, err := loadQueues(ctx, s.Store, errs)
	for _, r := range byID {
		r.Err = err
	}
	for _, q := range queues {
		q.walk(func(e *es.Error, a ahead) bool {
			r := byID[e.ID]
			if r == nil || err != nil {
				return false
			}
			r.first = a.unsettled == nil && a.waiting == nil
			if request.automatic || request.Operation.ID != uuid.Nil {
				r.Err = s.turn(e, a, cmp.Or(request.Operation.CreatedAt, e.CreatedAt))
			}
			return r.Err == nil
		})
	}
	slices.SortStableFunc(batch, func(a, b *Result) int { return cmp.Compare(place(a.Error), place(b.Error)) })
}

// turn returns nil if the error may go. A resend with an unknown outcome stops it, unless that had had its settle time by since.
func (s *Sender) turn(e *es.Error, a ahead, since time.Time) error {
	settle := s.Router.SettleTimeOf(e.Failure.Service)
	switch {
	case a.blocker(e) != nil:
		return notYet{Behind, s.Now().Add(min(max(s.Now().Sub(e.CreatedAt), firstTurnPoll), longestTurnPoll))}
	case e.Failure.Waiting() && a.waiting == nil && s.Now().Before(e.CreatedAt.Add(settle)):
		// Its consumer would pass all that is before it, and the report of one may still be on its way.
		return notYet{"It waits in case an earlier message with its key is still being reported.", e.CreatedAt.Add(settle)}
	case !a.unwatched.Before(since.Add(-settle)):
		return askOperator("An earlier message with its key was resent, and it is unknown whether that was consumed.")
	}
	return nil
}

// Blockers returns, for each of the errors that would have to wait if they were sent together, the one that it waits for.
func (s *Sender) Blockers(ctx context.Context, errs []es.Error) (map[uuid.UUID]es.Error, error) {
	errs = s.Router.ordered(errs)
	asked, blockers := map[uuid.UUID]bool{}, map[uuid.UUID]es.Error{}
	for _, e := range errs {
		asked[e.ID] = true
	}
	queues, err := loadQueues(ctx, s.Store, errs)
	for _, q := range queues {
		q.walk(func(e *es.Error, a ahead) bool {
			blocker := a.blocker(e)
			if asked[e.ID] && blocker != nil {
				blockers[e.ID] = *blocker
			}
			return asked[e.ID] && blocker == nil
		})
	}
	return blockers, err
}

// Wake makes the resends due whose turn has come, since these errors were consumed or closed.
func (s *Sender) Wake(ctx context.Context, changed []es.Error) {
	// Messages can wait behind an error that has no place among them, such as one that was reopened.
	waits := map[string]bool{}
	for _, e := range changed {
		if e.Keys.RecordKey != uuid.Nil && !s.Router.keepsOrder(e) {
			waits[e.Failure.Service] = false
		}
	}
	for service := range waits {
		groups, err := s.Store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, identity.WaitingGroup(service))}})
		waits[service] = len(groups) > 0 || err != nil
	}
	s.wake(ctx, slices.DeleteFunc(slices.Clone(changed), func(e es.Error) bool {
		return e.Keys.RecordKey == uuid.Nil || !s.Router.keepsOrder(e) && !waits[e.Failure.Service]
	}))
}

// queuesBehind returns the queues in which an error waits that these may have held up.
func (s *Sender) queuesBehind(ctx context.Context, changed []es.Error, now time.Time) (map[queueName]queue, error) {
	_, _, free, err := findFailures(ctx, s.Store, changed)
	if err != nil || len(free) == 0 {
		return nil, err
	}
	filter := append(withKeysOf(free), p.Is(p.State, es.TemporaryRetryPending), p.From(p.DueAt, now))
	notDue, err := s.Store.Find(ctx, p.Query{Filter: filter})
	if err != nil {
		return nil, err
	}
	return loadQueues(ctx, s.Store, slices.DeleteFunc(notDue, func(e es.Error) bool { return e.Setback.Reason != Behind }))
}

func (s *Sender) wake(ctx context.Context, changed []es.Error) {
	now := s.Now()
	queues, err := s.queuesBehind(ctx, changed, now)
	var woken []es.Error
	for _, q := range queues {
		q.walk(func(e *es.Error, a ahead) bool {
			// One that is due already wakes those behind it once it has been sent.
			if e.State != es.TemporaryRetryPending || e.Setback.Reason != Behind || !e.DueAt.After(now) || a.blocker(e) != nil {
				return false
			}
			e.DueAt, e.Setback.Reason = now, ""
			woken = append(woken, *e)
			return true
		})
	}
	for chunk := range slices.Chunk(woken, batchSize) {
		if err == nil {
			_, err = s.Store.Update(ctx, p.Batch{Errors: chunk})
		}
	}
	if err != nil && ctx.Err() == nil {
		s.Log.Warn("cannot wake the resends whose turn has come, so they go later", zap.Error(err))
	}
}
