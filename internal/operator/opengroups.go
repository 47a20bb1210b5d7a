package operator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	p "github.com/ehs/ehs/persistence"
)

// OpenGroup is a problem with the number of its open errors, and the times at which the first and the latest were stored.
type OpenGroup struct {
	es.Group
	Open          int64
	First, Latest time.Time
}

// OpenGroups returns all problems that have matching open errors, in no order. Of each Group only the ID is set, until LoadGroups.
func (o Operator) OpenGroups(ctx context.Context, filter Filter) ([]OpenGroup, error) {
	s, err := o.search(filter, access.ViewGroups)
	if err != nil {
		return nil, err
	}
	if s.readsEach() {
		return nil, invalid("Problems cannot be searched by the texts or the messages of their errors.")
	}
	return o.countOpen(ctx, s.conditions)
}

// LoadGroups fills in the Group of each.
func (o Operator) LoadGroups(ctx context.Context, groups []OpenGroup) error {
	scope, err := o.scope(access.ViewGroups)
	if err != nil {
		return err
	}
	stored, err := o.groupsByID(ctx, mapped(groups, func(g OpenGroup) uuid.UUID { return g.ID }), scope...)
	for i, g := range groups {
		groups[i].Group = cmp.Or(stored[g.ID], g.Group)
	}
	return err
}

// OpenGroup returns one problem, with or without open errors.
func (o Operator) OpenGroup(ctx context.Context, id uuid.UUID) (OpenGroup, error) {
	return o.openGroup(ctx, id, access.ViewGroups)
}

// EditedGroup is OpenGroup for an operator who may edit the problem.
func (o Operator) EditedGroup(ctx context.Context, id uuid.UUID) (OpenGroup, error) {
	return o.openGroup(ctx, id, access.EditGroups)
}

func (o Operator) openGroup(ctx context.Context, id uuid.UUID, permission access.Permission) (open OpenGroup, err error) {
	g, err := o.loadGroup(ctx, id, permission)
	if err != nil {
		return open, err
	}
	counted, err := o.countOpen(ctx, p.Filter{p.Is(p.GroupID, g.ID)})
	if len(counted) > 0 {
		open = counted[0]
	}
	open.Group = o.maskGroup(g)
	return open, err
}

// countOpen returns groups of which only the ID and the numbers are set.
func (o Operator) countOpen(ctx context.Context, filter p.Filter) (groups []OpenGroup, _ error) {
	tallies, err := o.Store.Count(ctx, p.CountQuery{
		Filter: append(filter, p.Is(p.State, es.StatesWhere(es.State.Open)...)), By: []p.Field{p.GroupID}, Span: p.CreatedAt,
	})
	for _, t := range tallies {
		if id, errID := uuid.Parse(t.Values[0]); errID == nil {
			groups = append(groups, OpenGroup{es.Group{ID: id}, t.Count, t.Earliest, t.Latest})
		}
	}
	return groups, err
}

// groupsByID returns the problems, masked.
func (o Operator) groupsByID(ctx context.Context, ids []uuid.UUID, scope ...p.Condition) (map[uuid.UUID]es.Group, error) {
	byID := map[uuid.UUID]es.Group{}
	for chunk := range slices.Chunk(ids, 1000) {
		groups, err := o.Store.FindGroups(ctx, p.Query{Filter: append(p.Filter{p.Is(p.ID, chunk...)}, scope...)})
		if err != nil {
			return nil, err
		}
		for _, g := range groups {
			byID[g.ID] = o.maskGroup(g)
		}
	}
	return byID, nil
}
