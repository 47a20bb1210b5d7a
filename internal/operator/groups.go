package operator

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/input"
	"github.com/ehs/ehs/internal/resending"
	p "github.com/ehs/ehs/persistence"
)

// Group is a problem with the numbers of its errors.
type Group struct {
	ID          uuid.UUID `json:"id"`
	Title       string    `json:"title"`
	Service     string    `json:"service"`
	MessageType string    `json:"messageType"`
	Code        string    `json:"code"`
	Ticket      string    `json:"ticket,omitempty"`
	TicketURL   string    `json:"ticketUrl,omitempty"`
	Notes       string    `json:"notes,omitempty"`
	// Mark is "regressed" if it fails again after an operator dealt with it, else "new" in its first day.
	Mark string `json:"mark,omitempty"`

	Open     int64    `json:"open"`
	Retrying int64    `json:"retrying"`
	Total    int64    `json:"total"`
	Outcomes Outcomes `json:"outcomes"`
	// Held is "on hold" or "paused" while its automatic resends are kept back.
	Held      string    `json:"held,omitempty"`
	FirstSeen time.Time `json:"firstSeen,omitzero"`
	LastSeen  time.Time `json:"lastSeen,omitzero"`
	Failures  Series    `json:"failures"`
	Version   int64     `json:"version"`
}

// Unresolved counts the errors that wait for an operator or a resend.
func (g Group) Unresolved() int64 { return g.Open + g.Retrying }

// GroupPage lists groups, those with the most unresolved errors first.
type GroupPage struct {
	Groups []Group `json:"groups"`
	Total  int     `json:"total"`
	Next   string  `json:"next,omitempty"`
}

// Groups returns the groups that have errors in the states, by default unresolved ones.
func (o Operator) Groups(ctx context.Context, state, service, window string, paging Paging) (page GroupPage, err error) {
	_, s, err := o.parseSearch(url.Values{"state": {cmp.Or(state, "unresolved")}, "service": {service}}, o.Now(), access.ViewGroups)
	if err != nil {
		return page, err
	}
	limit, err := paging.limit()
	skip, errSkip := input.Count(cmp.Or(paging.Cursor, "0"))
	if errSkip != nil || err != nil {
		return page, cmp.Or(err, errCursor)
	}
	tallies, err := o.Store.Count(ctx, p.CountQuery{Filter: s.conditions, By: []p.Field{p.GroupID, p.State}})
	if err != nil {
		return page, err
	}
	unresolved := map[uuid.UUID]int64{}
	for _, tally := range tallies {
		id, _ := uuid.Parse(tally.Values[0])
		if !es.State(tally.Values[1]).Unresolved() {
			tally.Count = 0 // the group is still listed
		}
		unresolved[id] += tally.Count
	}
	ids := slices.SortedFunc(maps.Keys(unresolved), func(a, b uuid.UUID) int {
		return cmp.Or(cmp.Compare(unresolved[b], unresolved[a]), slices.Compare(a[:], b[:]))
	})
	page.Total, ids = len(ids), ids[min(skip, len(ids)):]
	if len(ids) > limit {
		ids, page.Next = ids[:limit], strconv.Itoa(skip+limit)
	}
	groups, err := o.Store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, ids...)}})
	if err != nil {
		return page, err
	}
	slices.SortFunc(groups, func(a, b es.Group) int { return slices.Index(ids, a.ID) - slices.Index(ids, b.ID) })
	page.Groups, err = o.describeGroups(ctx, groups, window)
	return page, err
}

// GroupDetail is a group with its latest 100 audit entries.
type GroupDetail struct {
	Group
	Audit []AuditEntry `json:"audit"`
}

// Group returns one group.
func (o Operator) Group(ctx context.Context, id uuid.UUID, window string) (GroupDetail, error) {
	g, err := o.loadGroup(ctx, id, access.ViewGroups)
	if err != nil {
		return GroupDetail{}, err
	}
	groups, err := o.describeGroups(ctx, []es.Group{g}, window)
	if err != nil {
		return GroupDetail{}, err
	}
	audit, err := o.findAudit(ctx, p.Query{Filter: p.Filter{p.Is(p.GroupID, id)}, Descending: true, Limit: 100})
	return GroupDetail{groups[0], audit}, err
}

func (o Operator) loadGroup(ctx context.Context, id uuid.UUID, permission access.Permission) (es.Group, error) {
	scope, err := o.scope(permission)
	if err != nil {
		return es.Group{}, err
	}
	groups, err := o.Store.FindGroups(ctx, p.Query{Filter: append(scope, p.Is(p.ID, id))})
	return one(groups, err, "problem")
}

func (o Operator) describeGroups(ctx context.Context, groups []es.Group, window string) ([]Group, error) {
	inGroups := p.Filter{p.Is(p.GroupID, groupIDs(groups)...)}
	series, err := o.series(ctx, inGroups, window, p.GroupID)
	if err != nil {
		return nil, err
	}
	holds, err := resending.LoadHolds(ctx, o.Store)
	if err != nil {
		return nil, err
	}
	seen, errSeen := o.Store.Count(ctx, p.CountQuery{Filter: inGroups, By: []p.Field{p.GroupID}, Span: p.FailedAt})
	tallies, err := o.Store.Count(ctx, p.CountQuery{Filter: inGroups, By: []p.Field{p.GroupID, p.State, p.Outcome}})
	return mapped(groups, func(stored es.Group) Group {
		g := o.maskGroup(stored)
		view := Group{
			ID: g.ID, Title: g.Title, Service: g.Service, MessageType: g.MessageType, Code: g.Code, Ticket: g.Ticket,
			Notes: g.Notes, Failures: series(g.ID.String()), Version: g.Version,
		}
		if g.Ticket == stored.Ticket {
			view.TicketURL = link(o.TicketURL, "{ticket}", g.Ticket)
		}
		id := g.ID.String()
		for _, tally := range seen {
			if tally.Values[0] == id {
				view.FirstSeen, view.LastSeen = tally.Earliest, tally.Latest
			}
		}
		for _, tally := range tallies {
			if tally.Values[0] == id {
				view.add(es.State(tally.Values[1]), tally.Count)
				view.Outcomes.add(tally.Values[2], tally.Count)
			}
		}
		if _, paused := holds.Pause(g.ID, g.Service, o.Now()); paused && view.Retrying > 0 {
			view.Held = "paused"
		} else if _, held := holds.Holds[g.ID]; held {
			view.Held = "on hold"
		}
		if !g.ClosedAt.IsZero() && view.Unresolved() > 0 {
			view.Mark = "regressed"
		} else if o.Now().Sub(g.CreatedAt) < 24*time.Hour {
			view.Mark = "new"
		}
		return view
	}), cmp.Or(err, errSeen)
}

func (g *Group) add(state es.State, n int64) {
	g.Total += n
	if state.Open() {
		g.Open += n
	} else if state.Unresolved() {
		g.Retrying += n
	}
}

// maxTicket is the most characters in a ticket's number.
const maxTicket = 100

// GroupEdit changes a group. What is left out stays.
type GroupEdit struct {
	Ticket *string `json:"ticket,omitempty"`
	Notes  *string `json:"notes,omitempty"`
	// Version, if given, refuses the edit when the group has changed since it was read.
	Version *int64 `json:"version,omitempty"`
}

// EditGroup sets a group's ticket and notes.
func (o Operator) EditGroup(ctx context.Context, id uuid.UUID, edit GroupEdit) error {
	g, err := o.loadGroup(ctx, id, access.EditGroups)
	if err != nil {
		return err
	}
	var changes []string
	clean := func(s string) string { return Trim(strings.ReplaceAll(s, "\r\n", "\n")) }
	set := func(field, value *string, name string, limit int) error {
		// Comparing with the stored text would confirm a guess at what is masked.
		shown := o.maskText(*field, g.Service)
		if value == nil || clean(*value) == clean(shown) {
			return nil
		}
		if holdsMask(*value, shown, *field) {
			return Refuse(Forbidden, "Saving the %s would store masks in place of what they hide. "+
				"Take the masks out, or get the permission %q.", name, access.Unmask)
		}
		*field, changes = clean(*value), append(changes, name)
		return CheckLength(name, *field, limit)
	}
	err = cmp.Or(set(&g.Ticket, edit.Ticket, "ticket", maxTicket), set(&g.Notes, edit.Notes, "notes", MaxNotes))
	if err != nil || len(changes) == 0 {
		return err
	}
	g.Version = *cmp.Or(edit.Version, &g.Version)
	entry := o.auditEntry(es.ActionEditGroup, es.Error{}, strings.Join(changes, " and "))
	entry.GroupID, entry.Service = g.ID, g.Service
	updated, err := o.Store.Update(ctx, p.Batch{Groups: []es.Group{g}, Audit: []es.AuditEntry{entry}})
	if err == nil && len(updated) == 0 {
		return conflict("Someone has changed this problem since you opened it. Nothing was saved.")
	}
	return err
}
