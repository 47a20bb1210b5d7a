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

// maxTicket is the most characters in a ticket's number.
const maxTicket = 100

// GroupEdit changes a group. What is left out stays.
type GroupEdit struct {
	Ticket *string `json:"ticket,omitempty"`
	Notes  *string `json:"notes,omitempty"`
	// Version, if given, refuses the edit if the ticket or the notes have changed since they were read.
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
	if edit.Version != nil && (*edit.Version < g.EditedVersion || *edit.Version > g.Version) {
		actions := p.Is(p.Action, es.ActionEditGroup, es.ActionCreateTicket, es.ActionMerge, es.ActionUnmerge)
		edits := []p.Condition{p.Is(p.GroupID, g.ID), actions}
		return conflict("The ticket or the notes have changed since you opened them. Nothing was saved.%s", o.whoLastActed(ctx, edits...))
	}
	g.EditedVersion = g.Version + 1
	entry := o.auditEntry(es.ActionEditGroup, es.Error{}, strings.Join(changes, " and "))
	entry.GroupID, entry.Service = g.ID, g.Service
	updated, err := o.Store.Update(ctx, p.Batch{Groups: []es.Group{g}, Audit: []es.AuditEntry{entry}})
	if err == nil && len(updated) == 0 { // the problem has changed since it was loaded, perhaps in another way
		return o.EditGroup(ctx, id, edit)
	}
	return err
}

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
