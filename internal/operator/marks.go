package operator

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// The marks of a problem. It gets the first that applies.
const (
	markRegressed = "regressed"
	markNew       = "new"
	markGrowing   = "growing"
)

const (
	// recentSteps of a day's Series are the last hour, and the half hour that is running.
	recentSteps = 3
	// A problem grows if those hold growthFactor times as many failures as its average before, and at least fewestToGrow.
	growthFactor, fewestToGrow = 3, 10
	// clockSkew is how far a service's clock may be behind.
	clockSkew = time.Hour
)

// mark needs the group's numbers, and its failures of the last day.
func (o Operator) mark(ctx context.Context, g *Group, stored es.Group) (err error) {
	var earlier int64
	for i, count := range g.Failures.Counts {
		if i < steps-recentSteps {
			earlier += count
		} else {
			g.recent += count
		}
	}
	if !stored.ClosedAt.IsZero() && g.Unresolved() > 0 {
		g.RegressedAt, err = o.firstFailureSince(ctx, g.ID, stored.ClosedAt)
	}
	yesterday := o.Now().Add(-24 * time.Hour)
	switch {
	case !g.RegressedAt.IsZero():
		g.Mark = markRegressed
	case stored.CreatedAt.After(yesterday) && g.FirstSeen.After(yesterday):
		g.Mark = markNew
	case g.recent >= fewestToGrow && g.recent*(steps-recentSteps) >= growthFactor*earlier*recentSteps:
		g.Mark = markGrowing
	}
	return err
}

// firstFailureSince returns the zero time if there is none. An older failure that was reported late does not count.
func (o Operator) firstFailureSince(ctx context.Context, group uuid.UUID, since time.Time) (time.Time, error) {
	filter := p.Filter{p.Is(p.GroupID, group), p.From(p.CreatedAt, since), p.From(p.FailedAt, since.Add(-clockSkew))}
	first, err := o.Store.Find(ctx, p.Query{Filter: filter, OrderBy: p.FailedAt, Limit: 1})
	if len(first) == 0 {
		return time.Time{}, err
	}
	return first[0].Failure.FailedAt, err
}

// comparePriority puts last the problems that need a look first: the marked ones that are unresolved,
// by how much they fail now and then by how lately they failed. The others go by their unresolved errors.
func comparePriority(a, b Group) int {
	switch leads := func(g Group) bool { return g.Mark != "" && g.Unresolved() > 0 }; {
	case leads(a) && leads(b):
		return cmp.Or(cmp.Compare(a.recent, b.recent), a.LastSeen.Compare(b.LastSeen))
	case leads(a):
		return 1
	case leads(b):
		return -1
	}
	return cmp.Compare(a.Unresolved(), b.Unresolved())
}
