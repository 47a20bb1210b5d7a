package operator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/grouping"
	"github.com/ehs/ehs/internal/resending"
	p "github.com/ehs/ehs/persistence"
)

// Group is a problem with the numbers of its errors.
type Group struct {
	ID          uuid.UUID `json:"id"`
	Title       string    `json:"title"`
	Service     string    `json:"service"`
	Team        string    `json:"team,omitempty"`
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

	// recent counts its failures of the last hour or so, and leads puts it before the others.
	recent int64
	leads  bool
}

// Unresolved counts the errors that wait for an operator or a resend.
func (g Group) Unresolved() int64 { return g.Open + g.Retrying }

// GroupDetail is a group with its latest 100 audit entries.
type GroupDetail struct {
	Group
	Audit []AuditEntry `json:"audit"`
	// Operations are the running, paused and halted ones that concern it.
	Operations []Operation `json:"operations"`
	// Rules are its running rules, with those of the merged problems.
	Rules []Rule `json:"rules"`
	// Merged are the problems that are part of it.
	Merged []MergedGroup `json:"merged"`
}

// Group returns one group, or the one that it was merged into.
func (o Operator) Group(ctx context.Context, id uuid.UUID, window string) (GroupDetail, error) {
	g, err := o.loadGroup(ctx, id, access.ViewGroups)
	if err != nil {
		return GroupDetail{}, err
	}
	counted, errCount := o.countGroups(ctx, []es.Group{g})
	groups, err := o.showGroups(ctx, counted, window)
	if err := cmp.Or(errCount, err); err != nil {
		return GroupDetail{}, err
	}
	d := GroupDetail{Group: groups[0], Operations: []Operation{}}
	d.Audit, err = o.findAudit(ctx, p.Query{Filter: p.Filter{p.Is(p.GroupID, g.ID)}, Descending: true, Limit: 100})
	if err == nil {
		d.Merged, err = o.mergedInto(ctx, g.ID)
	}
	if err == nil {
		d.Rules, err = o.runningRulesOf(ctx, g.ID)
	}
	if err == nil && o.May(access.View, g.Service) {
		d.Operations, err = o.operationsOn(ctx, g.ID)
	}
	return d, err
}

// loadGroup follows merges, so that the links in tasks and tickets keep working.
func (o Operator) loadGroup(ctx context.Context, id uuid.UUID, permission access.Permission) (es.Group, error) {
	g, err := o.loadOwnGroup(ctx, id, permission)
	if err != nil {
		return g, err
	}
	return grouping.Root(ctx, o.Store, g)
}

func (o Operator) loadOwnGroup(ctx context.Context, id uuid.UUID, permission access.Permission) (es.Group, error) {
	scope, err := o.scope(permission)
	if err != nil {
		return es.Group{}, err
	}
	groups, err := o.Store.FindGroups(ctx, p.Query{Filter: append(scope, p.Is(p.ID, id))})
	return one(groups, err, "problem")
}

// countGroups returns the groups with their numbers and marks. They need showGroups before anyone sees them.
func (o Operator) countGroups(ctx context.Context, stored []es.Group) ([]*Group, error) {
	groups := mapped(stored, func(g es.Group) *Group {
		return &Group{
			ID: g.ID, Title: g.Title, Service: g.Service, MessageType: g.MessageType, Code: g.Code,
			Team: o.Teams.of(g.Service), Ticket: g.Ticket, Notes: g.Notes, Version: g.Version,
		}
	})
	err := o.tallyGroups(ctx, groups, p.CountQuery{By: []p.Field{p.State, p.Outcome}}, func(g *Group, tally p.Tally) {
		g.add(es.State(tally.Values[1]), tally.Count)
		g.Outcomes.add(tally.Values[2], tally.Count)
	})
	if err != nil {
		return nil, err
	}
	return groups, o.mark(ctx, groups, stored)
}

// tallyGroups runs the query for each of the groups. A tally's first value is the group's id.
func (o Operator) tallyGroups(ctx context.Context, groups []*Group, query p.CountQuery, add func(*Group, p.Tally)) error {
	for chunk := range slices.Chunk(groups, 1000) {
		byID := map[string]*Group{}
		for _, g := range chunk {
			byID[g.ID.String()] = g
		}
		ofChunk := query
		ofChunk.Filter, ofChunk.By = append(p.Filter{inGroups(chunk)}, query.Filter...), append([]p.Field{p.GroupID}, query.By...)
		tallies, err := o.Store.Count(ctx, ofChunk)
		if err != nil {
			return err
		}
		for _, tally := range tallies {
			add(byID[tally.Values[0]], tally)
		}
	}
	return nil
}

func inGroups(groups []*Group) p.Condition {
	return p.Is(p.GroupID, mapped(groups, func(g *Group) uuid.UUID { return g.ID })...)
}

// addTimes sets FirstSeen and LastSeen, which cost two look-ups for each group.
func (o Operator) addTimes(ctx context.Context, groups []*Group) error {
	unknown := slices.DeleteFunc(slices.Clone(groups), func(g *Group) bool { return !g.LastSeen.IsZero() })
	return o.tallyGroups(ctx, unknown, p.CountQuery{Span: p.FailedAt}, func(g *Group, tally p.Tally) {
		g.FirstSeen, g.LastSeen = tally.Earliest, tally.Latest
	})
}

// showGroups returns the groups masked, with their holds and their failures within the window.
func (o Operator) showGroups(ctx context.Context, groups []*Group, window string) ([]Group, error) {
	series, errSeries := o.series(ctx, p.Filter{inGroups(groups)}, window, p.GroupID)
	holds, errHolds := resending.LoadHolds(ctx, o.Store)
	if err := cmp.Or(errSeries, errHolds, o.addTimes(ctx, groups)); err != nil {
		return nil, err
	}
	return mapped(groups, func(g *Group) Group {
		masked := o.maskGroup(es.Group{Service: g.Service, Title: g.Title, Ticket: g.Ticket, Notes: g.Notes})
		if masked.Ticket == g.Ticket {
			g.TicketURL = link(o.TicketURL, "{ticket}", g.Ticket)
		}
		g.Title, g.Ticket, g.Notes = masked.Title, masked.Ticket, masked.Notes
		g.Failures = series(g.ID.String())
		if _, paused := holds.Pause(g.ID, g.Service, o.Now()); paused && g.Retrying > 0 {
			g.Held = "paused"
		} else if _, held := holds.Holds[g.ID]; held {
			g.Held = "on hold"
		}
		return *g
	}), nil
}

func (g *Group) add(state es.State, n int64) {
	g.Total += n
	if state.Open() {
		g.Open += n
	} else if state.Unresolved() {
		g.Retrying += n
	}
}
