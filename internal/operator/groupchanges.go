package operator

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// closeGroups records when an action leaves a group without unresolved errors, so that its next error shows as a regression.
func (o Operator) closeGroups(ctx context.Context, errs []es.Error) error {
	return o.setClosedAt(ctx, errs, o.Now())
}

// reopenGroups clears that time, since an error that is reopened is no regression.
func (o Operator) reopenGroups(ctx context.Context, errs []es.Error) error {
	return o.setClosedAt(ctx, errs, time.Time{})
}

// setClosedAt changes those of the errors' groups that have no unresolved errors. It starts again if one changes meanwhile.
func (o Operator) setClosedAt(ctx context.Context, errs []es.Error, closedAt time.Time) error {
	for {
		groups, err := o.resolvedGroups(ctx, mapped(errs, func(e es.Error) uuid.UUID { return e.GroupID }))
		if err != nil || len(groups) == 0 {
			return err
		}
		for i := range groups {
			groups[i].ClosedAt = closedAt
		}
		updated, err := o.Store.Update(ctx, p.Batch{Groups: groups})
		if err != nil || len(updated) == len(groups) {
			return err
		}
	}
}

func (o Operator) resolvedGroups(ctx context.Context, ids []uuid.UUID) ([]es.Group, error) {
	groups, err := o.Store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, ids...)}})
	if err != nil {
		return nil, err
	}
	filter := p.Filter{p.Is(p.GroupID, groupIDs(groups)...), p.Is(p.State, es.StatesWhere(es.State.Unresolved)...)}
	tallies, err := o.Store.Count(ctx, p.CountQuery{Filter: filter, By: []p.Field{p.GroupID}})
	unresolved := mapped(tallies, func(t p.Tally) string { return t.Values[0] })
	return slices.DeleteFunc(groups, func(g es.Group) bool { return slices.Contains(unresolved, g.ID.String()) }), err
}

func groupIDs(groups []es.Group) []uuid.UUID {
	return mapped(groups, func(g es.Group) uuid.UUID { return g.ID })
}
