package tasksync

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// problemsPerLook leaves the backlog its share of the time.
const problemsPerLook = 4 * parallelCalls

// newProblems lets one error of each problem pass a destination's backlog, so that a storm delays no other problem's task.
type newProblems struct {
	*Sync
	destination *Destination
	lookedAt    time.Time
	looks       int
	// turns has the problems that awaited a task at the last look. The highest is next: the latest to come, and then
	// the first that was tried in vain. One that has had its task has turn 0.
	turns map[uuid.UUID]int
}

// openTasks does nothing until lookAgain has passed.
func (n *newProblems) openTasks(ctx context.Context) error {
	if n.Now().Sub(n.lookedAt) < lookAgain {
		return nil
	}
	defer func() { n.lookedAt = n.Now() }()
	next, err := n.look(ctx)
	if err != nil {
		return err
	}
	var errs []es.Error
	for _, group := range next {
		latest, err := n.Store.Find(ctx, p.Query{
			Filter:  p.Filter{p.Is(p.GroupID, group), p.Is(p.State, es.SendToManualTask), p.Until(p.DueAt, n.Now())},
			OrderBy: p.FailedAt, Descending: true, Limit: 1,
		})
		if err != nil {
			return err
		}
		errs, n.turns[group] = append(errs, latest...), -n.looks
	}
	stored, _, err := n.sync(ctx, errs)
	for _, e := range stored {
		if e.State != es.SendToManualTask {
			n.turns[e.GroupID] = 0
		}
	}
	return err
}

// look returns the problems whose turn it is. Of those that came together, the smallest is first.
func (n *newProblems) look(ctx context.Context) ([]uuid.UUID, error) {
	unlinked := p.Filter{p.Is(p.State, es.SendToManualTask)}
	tallies, err := n.Store.Count(ctx, p.CountQuery{Filter: unlinked, By: []p.Field{p.GroupID, p.Service}})
	n.looks++
	turns, sizes := map[uuid.UUID]int{}, map[uuid.UUID]int64{}
	for _, tally := range tallies {
		group, noGroup := uuid.Parse(tally.Values[0])
		if noGroup != nil || n.Route != nil && n.Route(tally.Values[1]) != n.destination {
			continue
		}
		turn, known := n.turns[group]
		if !known {
			turn = n.looks
		}
		if turns[group] = turn; turn != 0 {
			sizes[group] = tally.Count
		}
	}
	n.turns = turns
	next := slices.SortedFunc(maps.Keys(sizes), func(a, b uuid.UUID) int {
		return cmp.Or(cmp.Compare(turns[b], turns[a]), cmp.Compare(sizes[a], sizes[b]))
	})
	return next[:min(len(next), problemsPerLook)], err
}
