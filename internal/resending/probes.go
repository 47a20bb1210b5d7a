package resending

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/jobs"
	p "github.com/ehs/ehs/persistence"
)

// Review ends the holds that are over, probes the others, and forgets what has expired. It calls send with each probe's error id.
func (g *Gate) Review(ctx context.Context, send func(context.Context, uuid.UUID) error) error {
	return jobs.Drain(ctx, func() ([]uuid.UUID, error) { return g.reviewAll(ctx) }, func(probe uuid.UUID) {
		if err := send(ctx, probe); err != nil && ctx.Err() == nil {
			g.Log.Warn("cannot send a probe", zap.Stringer("errorId", probe), zap.Error(err))
		}
	})
}

// reviewAll returns the probes to send.
func (g *Gate) reviewAll(ctx context.Context) (probes []uuid.UUID, problems error) {
	var holds Holds
	problems = ChangeHolds(ctx, g.Store, func(b *Holds) (bool, error) {
		before := len(b.Pauses) + len(b.Releases)
		b.Pauses = slices.DeleteFunc(b.Pauses, func(pause Pause) bool { return !g.Now().Before(pause.Until) })
		maps.DeleteFunc(b.Releases, func(_ uuid.UUID, at time.Time) bool { return g.Now().Sub(at) > evidenceTime })
		holds = *b
		return len(b.Pauses)+len(b.Releases) < before, nil
	})
	for group, hold := range holds.Holds {
		_, paused := holds.Pause(group, hold.Service, g.Now())
		probe, err := g.review(ctx, group, hold, paused)
		problems = errors.Join(problems, err)
		if probe != uuid.Nil {
			probes = append(probes, probe)
		}
	}
	return probes, problems
}

func pending(group uuid.UUID) p.Filter {
	return p.Filter{p.Is(p.GroupID, group), p.Is(p.State, es.TemporaryRetryPending)}
}

// review takes a hold one step on, and returns its probe if that is still to be sent.
func (g *Gate) review(ctx context.Context, group uuid.UUID, hold Hold, paused bool) (send uuid.UUID, err error) {
	// An operator's resend shows the end of an outage as well as a probe does.
	consumed := p.Filter{p.Is(p.GroupID, group), p.From(p.ResentAt, hold.Evidence), p.Is(p.Outcome, es.OutcomeConsumed)}
	worked, errWorked := g.Store.Find(ctx, p.Query{Filter: consumed, OrderBy: p.ResentAt, Limit: 1})
	left, errLeft := g.Store.Find(ctx, p.Query{Filter: pending(group), OrderBy: p.DueAt, Limit: 1})
	found, errProbe := g.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, hold.Probe)}})
	var probe es.Error
	if len(found) > 0 {
		probe = found[0]
	}
	now, next, result := g.Now(), hold, probe.Resend.Outcome
	deadline := hold.Since.Add(g.Limit)
	expired := !now.Before(deadline)
	// The outage may have ended since the last probe, so a hold that runs out makes one more, and gives it time.
	finalProbe := expired && hold.Tried.Before(deadline)
	expected := !expired || now.Sub(hold.Tried) < evidenceTime
	err = errors.Join(errWorked, errLeft, errProbe)
	switch {
	case err != nil:
	case len(left) == 0 && hold.Copied && now.Sub(hold.Evidence) < time.Minute:
	case len(worked) > 0 || len(left) == 0 || result == es.OutcomeUnknown || g.Limit == 0:
		err = g.end(ctx, group)
	case paused || result == es.OutcomeWaiting && expected:
	case probe.State == es.TemporaryRetryPending && !probe.DueAt.After(hold.Tried) && expected:
		return hold.Probe, nil
	case finalProbe && result != es.OutcomeWaiting && !left[0].DueAt.After(now):
		return g.probe(ctx, group, hold)
	case expired:
		if err = g.escalate(ctx, group, hold); err == nil {
			err = g.end(ctx, group)
		}
	case hold.NextProbe.IsZero() && hold.Probe != uuid.Nil && result == "":
		// It was refused, closed or handed to an operator, which says nothing about the consumer.
		next.Probes, next.Probe, next.NextProbe = hold.Probes-1, uuid.Nil, now
		_, err = g.replace(ctx, group, hold, next)
	case hold.NextProbe.IsZero():
		err = g.schedule(ctx, group, hold, left[0].ID)
	case !now.Before(hold.NextProbe):
		return g.probe(ctx, group, hold)
	}
	return uuid.Nil, err
}

// schedule sets the time of the next probe. It asks the strategy as if the group were one message, which that gets whole, as from intake.
func (g *Gate) schedule(ctx context.Context, group uuid.UUID, hold Hold, sample uuid.UUID) error {
	found, err := g.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, sample)}, Content: true})
	if err != nil || len(found) == 0 {
		return err
	}
	found[0].Retries = hold.Probes
	next := hold
	next.Delay = cmp.Or(hold.Delay, time.Minute) // past the strategy's last retry, its last delay stays
	_ = jobs.Guard(g.Log, "resending strategy", func() {
		if decision := g.Strategy.Decide(ctx, found[0]); decision.Resend {
			next.Delay = max(decision.Delay, 1)
		}
	})
	// The back-off runs from the last try, whenever its failure was noticed.
	next.NextProbe = cmp.Or(hold.Tried, hold.Since).Add(next.Delay)
	_, err = g.replace(ctx, group, hold, next)
	return err
}

// probe chooses the message that has been due longest. One that fails goes to the back, so each is another.
func (g *Gate) probe(ctx context.Context, group uuid.UUID, hold Hold) (uuid.UUID, error) {
	due, err := g.Store.Find(ctx, p.Query{Filter: append(pending(group), p.Until(p.DueAt, g.Now())), OrderBy: p.DueAt, Limit: 2})
	if err != nil || len(due) == 0 {
		return uuid.Nil, err
	}
	if due[0].FirstID == hold.Message {
		due = due[len(due)-1:]
	}
	next := hold
	next.Probes, next.Probe, next.Message, next.Tried, next.NextProbe = hold.Probes+1, due[0].ID, due[0].FirstID, g.Now(), time.Time{}
	if ours, err := g.replace(ctx, group, hold, next); !ours {
		return uuid.Nil, err
	}
	return next.Probe, nil
}

// replace reports false if the hold has changed or ended meanwhile.
func (g *Gate) replace(ctx context.Context, group uuid.UUID, old, next Hold) (replaced bool, err error) {
	err = ChangeHolds(ctx, g.Store, func(b *Holds) (bool, error) {
		stored, held := b.Holds[group]
		replaced = held && stored.Probes == old.Probes && stored.Probe == old.Probe && stored.Since.Equal(old.Since)
		b.Holds[group] = next
		return replaced, nil
	})
	return replaced && err == nil, err
}

func (g *Gate) end(ctx context.Context, group uuid.UUID) error {
	g.Log.Info("a problem's hold has ended", zap.Stringer("group", group))
	return ChangeHolds(ctx, g.Store, func(b *Holds) (bool, error) {
		b.Release(group, g.Now())
		return true, nil
	})
}

func (g *Gate) escalate(ctx context.Context, group uuid.UUID, hold Hold) error {
	for {
		errs, err := g.Store.Find(ctx, p.Query{Filter: pending(group), OrderBy: p.DueAt, Limit: 500})
		if err != nil || len(errs) == 0 {
			return err
		}
		for i := range errs {
			errs[i].Escalation = fmt.Sprintf("Its problem was on hold for %s, and no probe was consumed (%d sent).", g.Limit, hold.Probes)
			_ = errs[i].Apply(es.Escalated, g.Now()) // a pending error always can be
		}
		updated, err := g.Store.Update(ctx, p.Batch{Errors: errs})
		if err != nil || len(updated) == 0 {
			return err
		}
		for range updated {
			g.Metrics.Escalated(errs[0])
		}
	}
}
