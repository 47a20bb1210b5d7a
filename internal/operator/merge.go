package operator

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/grouping"
	"github.com/ehs/ehs/internal/intake"
)

// MergedGroup is a problem that is part of another.
type MergedGroup struct {
	ID     uuid.UUID `json:"id"`
	Title  string    `json:"title"`
	Code   string    `json:"code"`
	Ticket string    `json:"ticket,omitempty"`
	Notes  string    `json:"notes,omitempty"`
	// Learned means that no operator has merged it.
	Learned bool `json:"learned"`
}

func (o Operator) mergedInto(ctx context.Context, id uuid.UUID) ([]MergedGroup, error) {
	groups, err := grouping.MergedInto(ctx, o.Store, id)
	merged := []MergedGroup{}
	for _, g := range mapped(groups, o.maskGroup) {
		merged = append(merged, MergedGroup{g.ID, g.Title, g.Code, g.Ticket, g.Notes, !g.Pinned})
	}
	return merged, err
}

// MergeRequest names the problems that are to become part of another.
type MergeRequest struct {
	Groups []uuid.UUID `json:"groups"`
}

// Merge makes problems part of another of their service. One that is part of it already stays so.
func (o Operator) Merge(ctx context.Context, into uuid.UUID, r MergeRequest) error {
	target, err := o.loadGroup(ctx, into, access.EditGroups)
	if err != nil {
		return err
	}
	if len(r.Groups) == 0 || len(r.Groups) > MaxPage {
		return invalid("Choose from 1 to %d problems to merge into this one.", MaxPage)
	}
	if slices.Contains(r.Groups, into) {
		return invalid("A problem cannot be merged into itself. Take it out of the list.")
	}
	rules, err := intake.LoadRules(ctx, o.Store)
	if err != nil {
		return err
	}
	for _, rule := range rules {
		needed := permissionToRule(rule.Action)
		if rule.GroupID == target.ID && rule.RunsAt(o.Now()) && !o.May(needed, rule.Service) {
			return Refuse(Forbidden, "This problem's rule would cover the others too, so merging needs the permission %q.", needed)
		}
	}
	var sources []uuid.UUID
	for _, id := range r.Groups {
		g, err := o.loadGroup(ctx, id, access.EditGroups)
		switch {
		case err != nil:
			return err
		case g.Service != target.Service:
			return invalid("Only problems of one service can be merged, and these belong to %q and %q.", g.Service, target.Service)
		case g.Code == es.CodeWaiting || target.Code == es.CodeWaiting:
			return invalid("Messages that wait behind a failure are no problem of their own, and cannot be merged.")
		case g.ID != target.ID && !slices.Contains(sources, g.ID):
			sources = append(sources, g.ID)
		}
	}
	return explainMergeError(o.Grouper.Merge(ctx, sources, target.ID, o.auditOfMerge(target)))
}

// Unmerge makes a merged problem one of its own again.
func (o Operator) Unmerge(ctx context.Context, id uuid.UUID) error {
	g, err := o.loadOwnGroup(ctx, id, access.EditGroups)
	if err != nil {
		return err
	}
	root, err := grouping.Root(ctx, o.Store, g)
	switch {
	case err != nil:
		return err
	case root.ID == g.ID:
		return conflict("This problem is not part of another. To undo a merge, name the problem that was merged.")
	case root.ID != g.MergedInto:
		return conflict("This problem is part of %s, which has been merged since. Undo that merge first.", g.MergedInto)
	}
	return explainMergeError(o.Grouper.Unmerge(ctx, g, o.auditOfMerge(g)))
}

func (o Operator) auditOfMerge(g es.Group) es.AuditEntry {
	return o.auditEntry(es.ActionMerge, es.Error{Failure: es.Failure{Service: g.Service}}, "")
}

func explainMergeError(err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return Refuse(NotConfigured, "This Store cannot merge problems. It must keep Group.MergedInto and Error.MergedFrom.")
	}
	return err
}
