package resending

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/metrics"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
)

const (
	// evidenceTime is how long a resend counts as evidence about its group, after its settle time.
	evidenceTime = time.Hour
	followUpTime = 2 * time.Minute
	// firstCommitTime is how long a consumer with no commit on its topic is waited for. It may never make one.
	firstCommitTime = 5 * time.Minute
	// A group may have initialWindow resends out that are not known to have worked, or growth times those that have.
	initialWindow, windowAfterHold, growth = 100, 10, 4
	// A hold takes this many failures of this many messages, so that a few which always fail are no outage.
	failuresToHold, messagesToHold = 10, 5
)

// Unlimited is the room of a group that nothing holds back.
const Unlimited = math.MaxInt

// Gate decides how many of a problem's due resends may go.
type Gate struct {
	Store    Store
	Strategy resend.ResendingStrategy
	// Limit is how long a hold may last. Zero leaves only the operators' pauses.
	Limit   time.Duration
	Now     func() time.Time
	Metrics *metrics.Metrics
	Log     *zap.Logger

	unproven sync.Map // of the DueGroups that were given room with no resend known to have worked
}

// DueGroup is a problem with due resends.
type DueGroup struct {
	ID      uuid.UUID
	Service string
	// Settle is the service's settle time.
	Settle time.Duration
}

// outcomeCounts counts a group's automatic resends within the evidenceTime.
type outcomeCounts struct {
	consumed, waiting, failed, unknown int
	// since is when the latest that was consumed had been sent.
	since time.Time
}

func automatic(since time.Time, groups ...uuid.UUID) p.Filter {
	return p.Filter{p.Is(p.GroupID, groups...), p.From(p.ResentAt, since), p.Is(p.State, es.TemporaryRetried)}
}

// Room returns how many resends each group may send now, and puts those on hold that keep failing.
func (g *Gate) Room(ctx context.Context, groups []DueGroup) (map[DueGroup]int, error) {
	return g.room(ctx, groups, true)
}

// FollowUp looks again at the groups whose first resends are under way. If all
// of those fail, none may be due for a long time, and Room would not see it.
func (g *Gate) FollowUp(ctx context.Context) error {
	var groups []DueGroup
	g.unproven.Range(func(group, until any) bool {
		groups = append(groups, group.(DueGroup))
		if time.Now().After(until.(time.Time)) {
			g.unproven.Delete(group)
		}
		return true
	})
	var err error
	if len(groups) > batchSize {
		groups, err = g.withManyFailures(ctx, groups)
	}
	if len(groups) > 0 && err == nil {
		_, err = g.room(ctx, groups, false)
	}
	return err
}

// withManyFailures keeps the groups that have ever had enough failures for a hold, which a Store can tell without reading the errors.
func (g *Gate) withManyFailures(ctx context.Context, groups []DueGroup) ([]DueGroup, error) {
	failed := p.Filter{p.Is(p.State, es.TemporaryRetried), p.Is(p.Outcome, es.OutcomeFailedAgain)}
	tallies, err := g.Store.Count(ctx, p.CountQuery{Filter: failed, By: []p.Field{p.GroupID}})
	many := map[string]bool{}
	for _, tally := range tallies {
		many[tally.Values[0]] = tally.Count >= failuresToHold
	}
	return slices.DeleteFunc(groups, func(group DueGroup) bool { return !many[group.ID.String()] }), err
}

func (g *Gate) room(ctx context.Context, groups []DueGroup, sending bool) (map[DueGroup]int, error) {
	holds, err := LoadHolds(ctx, g.Store)
	room := map[DueGroup]int{}
	var open []DueGroup
	for _, group := range groups {
		if !holds.Stops(group.ID, group.Service, g.Now()) {
			room[group] = Unlimited
			if g.Limit > 0 && group.ID != uuid.Nil && group.ID != identity.WaitingGroup(group.Service) {
				open = append(open, group)
			}
		}
	}
	if err != nil || len(open) == 0 {
		return room, err
	}
	all, err := g.countOutcomes(ctx, holds, open)
	for _, group := range open {
		if err == nil {
			room[group], err = g.allowance(ctx, holds, group, all[group.ID])
		}
		if e := all[group.ID]; e.consumed > 0 || room[group] == Unlimited {
			g.unproven.Delete(group)
		} else if sending {
			g.unproven.Store(group, time.Now().Add(followUpTime))
		}
	}
	return room, err
}

func (g *Gate) countOutcomes(ctx context.Context, holds Holds, groups []DueGroup) (map[uuid.UUID]outcomeCounts, error) {
	watch, err := LoadWatchState(ctx, g.Store)
	if err != nil {
		return nil, err
	}
	bySince := map[time.Time][]uuid.UUID{}
	now, all := g.Now(), map[uuid.UUID]outcomeCounts{}
	for _, group := range groups {
		since := slices.MaxFunc([]time.Time{now.Add(-evidenceTime - group.Settle), holds.Releases[group.ID]}, time.Time.Compare)
		bySince[since], all[group.ID] = append(bySince[since], group.ID), outcomeCounts{since: since}
	}
	for since, ids := range bySince {
		for chunk := range slices.Chunk(ids, 500) {
			by := slices.Concat(ConsumerFields, []p.Field{p.GroupID, p.Outcome})
			tallies, err := g.Store.Count(ctx, p.CountQuery{Filter: automatic(since, chunk...), By: by, Span: p.ResentAt})
			if err != nil {
				return nil, err
			}
			for _, tally := range tallies {
				id := uuid.MustParse(tally.Values[len(ConsumerFields)])
				all[id] = all[id].add(es.Outcome(tally.Values[len(ConsumerFields)+1]), tally, watch.Consumer(ConsumerKeyOf(tally)), now)
			}
		}
	}
	return all, nil
}

func (e outcomeCounts) add(result es.Outcome, tally p.Tally, consumer ConsumerStatus, now time.Time) outcomeCounts {
	neverCommitted := consumer.Committed == nil && now.Sub(tally.Earliest) > firstCommitTime
	switch n := int(tally.Count); {
	case result == es.OutcomeConsumed:
		// Resends that failed within a second of one that worked show no outage.
		e.consumed, e.since = e.consumed+n, slices.MaxFunc([]time.Time{e.since, tally.Latest.Add(time.Second)}, time.Time.Compare)
	case result == es.OutcomeFailedAgain && consumer.Group != "":
		e.failed += n
	case result == es.OutcomeWaiting && !consumer.Down && !neverCommitted:
		e.waiting += n
	default: // a group that is down fails on nothing, and its resends can wait on their topic
		e.unknown += n
	}
	return e
}

// allowance returns how many resends may go: a window that grows with those that have worked, less those that are still out.
// It puts the problem on hold if nearly all have failed.
func (g *Gate) allowance(ctx context.Context, holds Holds, group DueGroup, e outcomeCounts) (int, error) {
	if e.unknown > 0 && e.consumed+e.waiting+e.failed == 0 {
		return Unlimited, nil
	}
	if e.failed >= failuresToHold {
		failed := append(automatic(e.since, group.ID), p.Is(p.Outcome, es.OutcomeFailedAgain))
		messages, err := g.Store.Count(ctx, p.CountQuery{Filter: failed, By: []p.Field{p.FirstID}})
		e.failed = 0
		if err != nil {
			return 0, err
		}
		for _, message := range messages {
			e.failed += int(message.Count)
		}
		if len(messages) < messagesToHold {
			e.failed = 0
		} else if e.failed >= failuresToHold && e.failed > 9*(e.waiting+e.unknown) {
			return 0, g.hold(ctx, group, e.since)
		}
	}
	window := initialWindow
	if !holds.Releases[group.ID].IsZero() {
		window = windowAfterHold
	}
	// Failures narrow the window only while an answer is to come, or nothing would ever widen it again.
	if e.waiting == 0 {
		e.failed = 0
	}
	var err error
	if growth*e.consumed > window {
		e.consumed, err = g.recentSuccesses(ctx, group, e.consumed)
	}
	return max(max(window, growth*e.consumed)-e.waiting-e.failed, 0), err
}

// recentSuccesses counts the consumed resends that went out after the next message had failed. Earlier ones may predate an outage.
func (g *Gate) recentSuccesses(ctx context.Context, group DueGroup, most int) (int, error) {
	next, err := g.Store.Find(ctx, p.Query{Filter: pending(group.ID), OrderBy: p.DueAt, Limit: 1})
	if err != nil || len(next) == 0 {
		return 0, err
	}
	consumed := append(automatic(next[0].CreatedAt, group.ID), p.Is(p.Outcome, es.OutcomeConsumed))
	tallies, err := g.Store.Count(ctx, p.CountQuery{Filter: consumed, Limit: most})
	if err != nil {
		return 0, err
	}
	return int(tallies[0].Count), nil
}

func (g *Gate) hold(ctx context.Context, group DueGroup, evidence time.Time) error {
	g.Log.Warn("a problem's automatic resends keep failing, so it is on hold", zap.Stringer("group", group.ID),
		zap.String("service", group.Service))
	return ChangeHolds(ctx, g.Store, func(b *Holds) (bool, error) {
		_, held := b.Holds[group.ID]
		if held || b.Releases[group.ID].After(evidence) {
			return false, nil
		}
		b.Holds[group.ID] = Hold{Service: group.Service, Since: g.Now(), Evidence: evidence}
		return true, nil
	})
}

// Held returns the number of holds and of pauses, and a test for the problems that they stop.
func (g *Gate) Held(ctx context.Context) (held, pauses int, stops func(uuid.UUID, string) bool, err error) {
	holds, err := LoadHolds(ctx, g.Store)
	stops = func(group uuid.UUID, service string) bool { return holds.Stops(group, service, g.Now()) }
	return len(holds.Holds), len(holds.Pauses), stops, err
}
