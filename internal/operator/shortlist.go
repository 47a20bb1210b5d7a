package operator

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

const (
	// maxRanked is the most problems of which each is looked at for the default order.
	maxRanked = 1000
	// Of more, this many may lead in each of three ways: as the newest, as the last closed, and as failing most right now.
	leadersOfAKind = 200
)

// shortlist is the problems that a page is chosen from.
type shortlist struct {
	ids []uuid.UUID
	// others counts the matching problems that are left out.
	others int
	// mayLead has those that can come first for their mark, whatever the page. Nil means all.
	mayLead map[uuid.UUID]bool
}

// shortlist returns problems with matching errors, among which are the first n by priority. For n = 0 it returns all.
func (o Operator) shortlist(ctx context.Context, filter, scope p.Filter, n int) (list shortlist, _ error) {
	query := p.CountQuery{Filter: filter, By: []p.Field{p.GroupID}}
	var waiting []es.Group // the list drops most of these, so it has to see them all
	if n > 0 {
		var err error
		if waiting, err = o.Store.FindGroups(ctx, p.Query{Filter: append(scope, p.Is(p.Code, es.CodeWaiting))}); err != nil {
			return list, err
		}
		n += len(waiting)
		query.Largest = max(n, maxRanked)
	}
	largest, err := o.Store.Count(ctx, query)
	if err != nil || len(largest) == 0 || largest[0].Among <= maxRanked {
		return shortlist{ids: mapped(largest, groupOfTally)}, err
	}
	candidates, err := o.possibleLeaders(ctx, scope)
	if err != nil {
		return list, err
	}
	query.Filter, query.Largest = append(slices.Clip(filter), p.Is(p.GroupID, append(candidates, groupIDs(waiting)...)...)), 0
	matching, err := o.Store.Count(ctx, query)
	list.ids, list.mayLead = mapped(matching, groupOfTally), map[uuid.UUID]bool{}
	for _, id := range list.ids {
		list.mayLead[id] = true
	}
	for _, tally := range largest[:min(n, len(largest))] {
		if id := groupOfTally(tally); !list.mayLead[id] {
			list.ids = append(list.ids, id)
		}
	}
	list.others = largest[0].Among - len(list.ids)
	return list, err
}

func (o Operator) possibleLeaders(ctx context.Context, scope p.Filter) ([]uuid.UUID, error) {
	latest := func(field p.Field) ([]es.Group, error) {
		filter := append(slices.Clip(scope), p.Until(field, o.Now().Add(day))) // which one without that time does not meet
		return o.Store.FindGroups(ctx, p.Query{Filter: filter, OrderBy: field, Descending: true, Limit: leadersOfAKind})
	}
	newest, errNewest := latest(p.CreatedAt)
	closed, errClosed := latest(p.ClosedAt)
	recent := o.lastHalfHours(recentHalfHours)
	recent.Filter, recent.By, recent.Largest = append(recent.Filter, scope...), []p.Field{p.GroupID}, leadersOfAKind
	failing, err := o.Store.Count(ctx, recent)
	return slices.Concat(groupIDs(newest), groupIDs(closed), mapped(failing, groupOfTally)), cmp.Or(errNewest, errClosed, err)
}

func groupOfTally(t p.Tally) uuid.UUID {
	id, _ := uuid.Parse(t.Values[0])
	return id
}
