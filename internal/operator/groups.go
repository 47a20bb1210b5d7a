package operator

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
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
	// Mark is regressed, new or growing, if the problem is. RegressedAt is when a regressed one came back.
	Mark        string    `json:"mark,omitempty"`
	RegressedAt time.Time `json:"regressedAt,omitzero"`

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

	// recent counts its failures of the last hour or so.
	recent int64
}

// Unresolved counts the errors that wait for an operator or a resend.
func (g Group) Unresolved() int64 { return g.Open + g.Retrying }

// GroupDetail is a group with its latest 100 audit entries.
type GroupDetail struct {
	Group
	Audit []AuditEntry `json:"audit"`
	// Operations are the running, paused and halted ones that concern it.
	Operations []Operation `json:"operations"`
}

// Group returns one group.
func (o Operator) Group(ctx context.Context, id uuid.UUID, window string) (GroupDetail, error) {
	g, err := o.loadGroup(ctx, id, access.ViewGroups)
	if err != nil {
		return GroupDetail{}, err
	}
	groups, err := o.countGroups(ctx, []es.Group{g})
	if err == nil {
		err = o.showGroups(ctx, groups, window)
	}
	if err != nil {
		return GroupDetail{}, err
	}
	d := GroupDetail{Group: groups[0], Operations: []Operation{}}
	d.Audit, err = o.findAudit(ctx, p.Query{Filter: p.Filter{p.Is(p.GroupID, id)}, Descending: true, Limit: 100})
	if err == nil && o.May(access.View, g.Service) {
		d.Operations, err = o.operationsOn(ctx, id)
	}
	return d, err
}

func (o Operator) loadGroup(ctx context.Context, id uuid.UUID, permission access.Permission) (es.Group, error) {
	scope, err := o.scope(permission)
	if err != nil {
		return es.Group{}, err
	}
	groups, err := o.Store.FindGroups(ctx, p.Query{Filter: append(scope, p.Is(p.ID, id))})
	return one(groups, err, "problem")
}

// countGroups returns the groups with their numbers and marks. They need showGroups before anyone sees them.
func (o Operator) countGroups(ctx context.Context, stored []es.Group) ([]Group, error) {
	groups, byID := make([]Group, len(stored)), map[string]*Group{}
	for i, g := range stored {
		groups[i] = Group{
			ID: g.ID, Title: g.Title, Service: g.Service, MessageType: g.MessageType, Code: g.Code,
			Ticket: g.Ticket, Notes: g.Notes, Version: g.Version,
		}
		byID[g.ID.String()] = &groups[i]
	}
	inGroups := p.Filter{p.Is(p.GroupID, groupIDs(stored)...)}
	lastDay, errSeries := o.series(ctx, inGroups, "24h", p.GroupID)
	seen, errSeen := o.Store.Count(ctx, p.CountQuery{Filter: inGroups, By: []p.Field{p.GroupID}, Span: p.FailedAt})
	tallies, err := o.Store.Count(ctx, p.CountQuery{Filter: inGroups, By: []p.Field{p.GroupID, p.State, p.Outcome}})
	if err := cmp.Or(errSeries, errSeen, err); err != nil {
		return nil, err
	}
	for _, tally := range seen {
		g := byID[tally.Values[0]]
		g.FirstSeen, g.LastSeen = tally.Earliest, tally.Latest
	}
	for _, tally := range tallies {
		g := byID[tally.Values[0]]
		g.add(es.State(tally.Values[1]), tally.Count)
		g.Outcomes.add(tally.Values[2], tally.Count)
	}
	for i := range groups {
		groups[i].Failures = lastDay(groups[i].ID.String())
		if err := o.mark(ctx, &groups[i], stored[i]); err != nil {
			return nil, err
		}
	}
	return groups, nil
}

// showGroups masks the groups, and adds their holds and their failures within the window.
func (o Operator) showGroups(ctx context.Context, groups []Group, window string) (err error) {
	var series func(string) Series
	if cmp.Or(window, "24h") != "24h" { // countGroups has added that one
		ids := mapped(groups, func(g Group) uuid.UUID { return g.ID })
		series, err = o.series(ctx, p.Filter{p.Is(p.GroupID, ids...)}, window, p.GroupID)
	}
	holds, errHolds := resending.LoadHolds(ctx, o.Store)
	if err := cmp.Or(err, errHolds); err != nil {
		return err
	}
	for i := range groups {
		g := &groups[i]
		masked := o.maskGroup(es.Group{Service: g.Service, Title: g.Title, Ticket: g.Ticket, Notes: g.Notes})
		if masked.Ticket == g.Ticket {
			g.TicketURL = link(o.TicketURL, "{ticket}", g.Ticket)
		}
		g.Title, g.Ticket, g.Notes = masked.Title, masked.Ticket, masked.Notes
		if series != nil {
			g.Failures = series(g.ID.String())
		}
		if _, paused := holds.Pause(g.ID, g.Service, o.Now()); paused && g.Retrying > 0 {
			g.Held = "paused"
		} else if _, held := holds.Holds[g.ID]; held {
			g.Held = "on hold"
		}
	}
	return nil
}

func (g *Group) add(state es.State, n int64) {
	g.Total += n
	if state.Open() {
		g.Open += n
	} else if state.Unresolved() {
		g.Retrying += n
	}
}
