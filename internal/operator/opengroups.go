package operator

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	p "github.com/ehs/ehs/persistence"
)

// OpenGroup is a group as jEAP's routes show it: with the number of its open errors, and when the first and the latest were stored.
type OpenGroup struct {
	es.Group
	Open          int64
	First, Latest time.Time
}

type groupOrder struct {
	compare func(a, b OpenGroup) int
	// readsGroups means that the tallies do not suffice.
	readsGroups bool
}

func byText(of func(OpenGroup) string) groupOrder {
	return groupOrder{func(a, b OpenGroup) int { return strings.Compare(of(a), of(b)) }, true}
}

var groupSorts = map[string]groupOrder{
	"errorCount":     {compare: func(a, b OpenGroup) int { return cmp.Compare(a.Open, b.Open) }},
	"firstErrorAt":   {compare: func(a, b OpenGroup) int { return a.First.Compare(b.First) }},
	"latestErrorAt":  {compare: func(a, b OpenGroup) int { return a.Latest.Compare(b.Latest) }},
	"errorEvent":     byText(func(g OpenGroup) string { return g.MessageType }),
	"errorPublisher": byText(func(g OpenGroup) string { return g.Service }),
	"errorCode":      byText(func(g OpenGroup) string { return g.Code }),
	"stackTraceHash": byText(func(g OpenGroup) string { return g.Fingerprint }),
	"ticketNumber":   byText(func(g OpenGroup) string { return g.Ticket }),
}

// OpenGroups returns a page of the groups that have matching open errors, and the number of them all.
// As in jEAP, a sort that it does not know is latestErrorAt, descending.
func (o Operator) OpenGroups(ctx context.Context, criteria Criteria, page Numbered) (groups []OpenGroup, total int, err error) {
	s, err := o.search(ctx, criteria, access.ViewGroups)
	offset, size, badPage := page.bounds()
	if err = cmp.Or(err, badPage); err != nil {
		return nil, 0, err
	}
	order, known := lookUp(groupSorts, tidy(page.SortField))
	if !known {
		order = groupSorts["latestErrorAt"]
	}
	if groups, err = o.tallyOpen(ctx, s.conditions); err == nil && order.readsGroups {
		err = o.fill(ctx, groups)
	}
	if err != nil {
		return nil, 0, err
	}
	slices.SortFunc(groups, func(a, b OpenGroup) int { return cmp.Or(order.compare(a, b), slices.Compare(a.ID[:], b.ID[:])) })
	if !strings.EqualFold(tidy(page.SortOrder), "asc") {
		slices.Reverse(groups)
	}
	total, groups = len(groups), groups[min(offset, len(groups)):]
	groups = groups[:min(size, len(groups))]
	return groups, total, o.fill(ctx, groups)
}

// OpenGroup returns one group. As in jEAP, one without open errors counts as missing.
func (o Operator) OpenGroup(ctx context.Context, id uuid.UUID) (OpenGroup, error) {
	g, err := o.openGroup(ctx, id, access.ViewGroups)
	if err == nil && g.Open == 0 {
		return OpenGroup{}, Refuse(NotFound, "This group has no open errors.")
	}
	return g, err
}

// EditedGroup returns a group to whoever may edit it, with or without open errors.
func (o Operator) EditedGroup(ctx context.Context, id uuid.UUID) (OpenGroup, error) {
	return o.openGroup(ctx, id, access.EditGroups)
}

func (o Operator) openGroup(ctx context.Context, id uuid.UUID, permission access.Permission) (open OpenGroup, err error) {
	g, err := o.loadGroup(ctx, id, permission)
	if err != nil {
		return open, err
	}
	tallied, err := o.tallyOpen(ctx, p.Filter{p.Is(p.GroupID, id)})
	if len(tallied) > 0 {
		open = tallied[0]
	}
	open.Group = o.maskGroup(g)
	return open, err
}

// tallyOpen returns groups of which only the ID and the numbers are set.
func (o Operator) tallyOpen(ctx context.Context, filter p.Filter) (groups []OpenGroup, _ error) {
	tallies, err := o.Store.Count(ctx, p.CountQuery{
		Filter: append(filter, p.Is(p.State, es.StatesWhere(es.State.Open)...)), By: []p.Field{p.GroupID}, Span: p.CreatedAt,
	})
	for _, t := range tallies {
		if id, ungrouped := uuid.Parse(t.Values[0]); ungrouped == nil {
			groups = append(groups, OpenGroup{es.Group{ID: id}, t.Count, t.Earliest, t.Latest})
		}
	}
	return groups, err
}

func (o Operator) fill(ctx context.Context, groups []OpenGroup) error {
	stored, err := o.groupsByID(ctx, mapped(groups, func(g OpenGroup) uuid.UUID { return g.ID }))
	for i, g := range groups {
		groups[i].Group = cmp.Or(stored[g.ID], g.Group)
	}
	return err
}

// groupsByID returns them masked.
func (o Operator) groupsByID(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID]es.Group, error) {
	byID := map[uuid.UUID]es.Group{}
	for chunk := range slices.Chunk(ids, MaxNumberedPage) {
		groups, err := o.Store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, chunk...)}})
		if err != nil {
			return nil, err
		}
		for _, g := range groups {
			byID[g.ID] = o.maskGroup(g)
		}
	}
	return byID, nil
}
