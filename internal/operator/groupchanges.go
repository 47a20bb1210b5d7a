package operator

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// changeGroups stores the groups that change returns, of those that the errors are in.
func (o Operator) changeGroups(ctx context.Context, errs []es.Error, change func([]es.Group) ([]es.Group, error)) error {
	for {
		groups, err := o.Store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, mapped(errs, func(e es.Error) uuid.UUID { return e.GroupID })...)}})
		if err == nil {
			groups, err = change(groups)
		}
		if err != nil || len(groups) == 0 {
			return err
		}
		if updated, err := o.Store.Update(ctx, p.Batch{Groups: groups}); err != nil || len(updated) == len(groups) {
			return err
		}
	}
}

// closeGroups notes when an action leaves a group without unresolved errors, so that the next one shows as a regression.
func (o Operator) closeGroups(ctx context.Context, errs []es.Error) error {
	return o.markResolved(ctx, errs, o.Now())
}

// reopenGroups takes that note back, since an error that is reopened is no regression.
func (o Operator) reopenGroups(ctx context.Context, errs []es.Error) error {
	return o.markResolved(ctx, errs, time.Time{})
}

func (o Operator) markResolved(ctx context.Context, errs []es.Error, closedAt time.Time) error {
	return o.changeGroups(ctx, errs, func(groups []es.Group) (resolved []es.Group, _ error) {
		left, err := o.Store.Count(ctx, p.CountQuery{By: []p.Field{p.GroupID}, Filter: p.Filter{
			p.Is(p.GroupID, mapped(groups, func(g es.Group) uuid.UUID { return g.ID })...), p.Is(p.State, es.StatesWhere(es.State.Unresolved)...),
		}})
		unresolved := mapped(left, func(t p.Tally) string { return t.Values[0] })
		for _, g := range groups {
			if g.ClosedAt = closedAt; !slices.Contains(unresolved, g.ID.String()) {
				resolved = append(resolved, g)
			}
		}
		return resolved, err
	})
}
