package operator

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// GroupQuery chooses and orders problems, with the texts that a request gave.
type GroupQuery struct {
	// State keeps to problems that have errors in these states. Default: unresolved.
	State, Service, Team, Mark string
	// Sort is one of groupOrders; a minus before it reverses. Default: -priority.
	Sort string
	// Window is the time that failures are charted for.
	Window string
}

// GroupPage lists problems.
type GroupPage struct {
	Groups []Group `json:"groups"`
	Total  int     `json:"total"`
	Next   string  `json:"next,omitempty"`
}

var groupOrders = map[string]func(a, b *Group) int{
	"priority":   comparePriority,
	"unresolved": func(a, b *Group) int { return cmp.Compare(a.Unresolved(), b.Unresolved()) },
	"service":    func(a, b *Group) int { return strings.Compare(strings.ToLower(a.Service), strings.ToLower(b.Service)) },
	"firstseen":  func(a, b *Group) int { return a.FirstSeen.Compare(b.FirstSeen) },
	"lastseen":   func(a, b *Group) int { return a.LastSeen.Compare(b.LastSeen) },
}

func (q GroupQuery) order() (func(a, b *Group) int, error) {
	name, descending := strings.CutPrefix(strings.ToLower(cmp.Or(Trim(q.Sort), "-priority")), "-")
	compare, known := groupOrders[name]
	if !known {
		return nil, invalid("Problems cannot be sorted by %q. Use priority, unresolved, service, firstSeen or lastSeen.", text.Name(q.Sort))
	}
	return func(a, b *Group) int {
		order := compare(a, b)
		if descending {
			order = -order
		}
		return cmp.Or(order, comparePriority(b, a), slices.Compare(a.ID[:], b.ID[:]))
	}, nil
}

// Groups returns a page of the problems.
func (o Operator) Groups(ctx context.Context, q GroupQuery, paging Paging) (page GroupPage, err error) {
	order, errOrder := q.order()
	limit, errLimit := paging.limit()
	skip, errSkip := text.Count(cmp.Or(paging.Cursor, "0"))
	if errSkip != nil {
		errSkip = errCursor
	}
	if err := cmp.Or(o.Require(access.ViewGroups), errOrder, errLimit, errSkip); err != nil {
		return page, err
	}
	groups, others, err := o.matchingGroups(ctx, q, skip+limit+1)
	if err == nil && strings.HasSuffix(strings.ToLower(Trim(q.Sort)), "seen") {
		err = o.addTimes(ctx, groups)
	}
	if err != nil {
		return page, err
	}
	slices.SortFunc(groups, order)
	page.Total, groups = len(groups)+others, groups[min(skip, len(groups)):]
	if len(groups) > limit {
		groups, page.Next = groups[:limit], strconv.Itoa(skip+limit)
	}
	page.Groups, err = o.showGroups(ctx, groups, q.Window)
	return page, err
}

// matchingGroups may leave out others than the first n, and then returns their number too.
func (o Operator) matchingGroups(ctx context.Context, q GroupQuery, n int) (groups []*Group, others int, _ error) {
	mark := strings.ToLower(Trim(q.Mark))
	if !slices.Contains([]string{"", markRegressed, markNew, markGrowing}, mark) {
		return nil, 0, invalid("%q is no mark. Use new, regressed or growing.", text.Name(q.Mark))
	}
	values, errSpelling := o.respell(ctx, url.Values{"state": {cmp.Or(q.State, "unresolved")}, "service": {q.Service}}, access.ViewGroups)
	_, s, err := o.parseSearch(values, o.Now(), access.ViewGroups)
	team, errTeam := o.findTeam(ctx, q.Team, access.ViewGroups)
	if err := cmp.Or(errSpelling, err, errTeam); err != nil {
		return nil, 0, err
	}
	isDefault := func(value, standard string) bool { return strings.EqualFold(cmp.Or(Trim(value), standard), standard) }
	if mark != "" || !isDefault(q.State, "unresolved") || !isDefault(q.Sort, "-priority") {
		n = 0
	}
	filter := team.narrow(s.conditions)
	scope := slices.Clip(slices.DeleteFunc(slices.Clone(filter), func(c p.Condition) bool { return c.Field != p.Service }))
	list, err := o.shortlist(ctx, filter, scope, n)
	if err != nil {
		return nil, 0, err
	}
	const groupBytes = 1 << 10
	if err := jobs.Hold(ctx, groupBytes*len(list.ids)); err != nil {
		return nil, 0, err
	}
	for chunk := range slices.Chunk(list.ids, 1000) {
		stored, errFind := o.Store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, chunk...)}})
		counted, err := o.countGroups(ctx, stored)
		if err := cmp.Or(errFind, err); err != nil {
			return nil, 0, err
		}
		groups = append(groups, counted...)
	}
	for _, g := range groups {
		g.leads = g.leads && (list.mayLead == nil || list.mayLead[g.ID])
	}
	return slices.DeleteFunc(groups, func(g *Group) bool {
		onlyWaits := g.Code == es.CodeWaiting && g.Open == 0
		return onlyWaits || mark != "" && g.Mark != mark
	}), list.others, nil
}
