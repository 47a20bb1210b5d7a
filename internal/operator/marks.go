package operator

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// The marks of a problem.
const (
	markRegressed = "regressed"
	markNew       = "new"
	markGrowing   = "growing"
)

const (
	// A mark puts its problem first for a day.
	day = 24 * time.Hour
	// Recent failures are those of the last hour, and of the half hour that is running.
	step, recentHalfHours, halfHoursInDay = 30 * time.Minute, 3, 48
	// A problem grows if those are growthFactor times its average of the day before, and at least fewestToGrow.
	growthFactor, fewestToGrow = 3, 10
	// clockSkew is how far a service's clock may be behind.
	clockSkew = time.Hour
)

// mark needs the groups' numbers. It looks closer only at those that may get a mark, since there can be thousands.
func (o Operator) mark(ctx context.Context, groups []*Group, stored []es.Group) error {
	err := o.tallyGroups(ctx, groups, o.lastHalfHours(recentHalfHours), func(g *Group, tally p.Tally) { g.recent += tally.Count })
	yesterday := o.Now().Add(-day)
	var candidates []*Group
	storedToday, inDay := map[*Group]bool{}, map[*Group]int64{}
	for i, g := range groups {
		if closedAt := stored[i].ClosedAt; !closedAt.IsZero() && g.Unresolved() > 0 && err == nil {
			g.RegressedAt, err = o.firstFailureSince(ctx, g.ID, closedAt)
		}
		if !g.RegressedAt.IsZero() {
			g.Mark = markRegressed
		}
		storedToday[g] = stored[i].CreatedAt.After(yesterday)
		if storedToday[g] || g.RegressedAt.After(yesterday) || g.recent >= fewestToGrow {
			candidates = append(candidates, g)
		}
	}
	errDay := o.tallyGroups(ctx, candidates, o.lastHalfHours(halfHoursInDay), func(g *Group, tally p.Tally) { inDay[g] += tally.Count })
	if err := cmp.Or(err, errDay, o.addTimes(ctx, candidates)); err != nil {
		return err
	}
	for _, g := range candidates {
		switch earlier := inDay[g] - g.recent; {
		case g.RegressedAt.After(yesterday):
		case storedToday[g] && g.FirstSeen.After(yesterday):
			g.Mark = markNew
		case g.recent >= fewestToGrow && g.recent*(halfHoursInDay-recentHalfHours) >= growthFactor*earlier*recentHalfHours:
			g.Mark = markGrowing
		default:
			continue
		}
		g.leads = g.Unresolved() > 0
	}
	return nil
}

// lastHalfHours counts failures in whole half hours, which a Store can do faster.
func (o Operator) lastHalfHours(n time.Duration) p.CountQuery {
	since := o.Now().Truncate(step).Add(-(n - 1) * step)
	return p.CountQuery{Filter: p.Filter{p.From(p.FailedAt, since)}, Span: p.FailedAt, Bucket: day}
}

// regression is when a group came back after it was closed. That never changes, so Backend.regressions keeps the latest of each.
type regression struct{ closedAt, failedAt time.Time }

// firstFailureSince returns the zero time if there is none. An older failure that was reported late does not count.
func (b *Backend) firstFailureSince(ctx context.Context, group uuid.UUID, closedAt time.Time) (time.Time, error) {
	if known, found := b.regressions.Load(group); found && known.(regression).closedAt.Equal(closedAt) {
		return known.(regression).failedAt, nil
	}
	filter := p.Filter{p.Is(p.GroupID, group), p.From(p.CreatedAt, closedAt), p.From(p.FailedAt, closedAt.Add(-clockSkew))}
	first, err := b.Store.Find(ctx, p.Query{Filter: filter, OrderBy: p.FailedAt, Limit: 1})
	if len(first) == 0 {
		return time.Time{}, err
	}
	b.regressions.Store(group, regression{closedAt, first[0].Failure.FailedAt})
	return first[0].Failure.FailedAt, nil
}

// comparePriority puts last the problems that need a look first: those that lead, by how much they fail now
// and then by how lately they failed. The others go by their unresolved errors.
func comparePriority(a, b *Group) int {
	switch {
	case a.leads && b.leads:
		return cmp.Or(cmp.Compare(a.recent, b.recent), a.LastSeen.Compare(b.LastSeen))
	case a.leads:
		return 1
	case b.leads:
		return -1
	}
	return cmp.Compare(a.Unresolved(), b.Unresolved())
}
