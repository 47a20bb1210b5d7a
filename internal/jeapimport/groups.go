package jeapimport

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/grouping"
	p "github.com/ehs/ehs/persistence"
)

// group returns jEAP's group of the error, or else the one that intake would give it.
func (r *run) group(row errorRow, e es.Error) grouping.Candidate {
	if row.Grouped {
		return grouping.Candidate{Group: row.toGroup()}
	}
	c := r.Groups.Propose(e)
	if sameKey := row.toGroup(); sameKey.ID != uuid.Nil && sameKey.Alias == c.ID {
		return grouping.Candidate{Group: sameKey}
	}
	return c
}

// resolveAliases leaves each alias with the group that had it first, and replaces a derived group by the one that has its id as alias.
func (r *run) resolveAliases(ctx context.Context, groups []es.Group) error {
	aliases := mapped(groups, func(g es.Group) uuid.UUID { return cmp.Or(g.Alias, g.ID) })
	stored, err := r.Store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Is(p.Alias, aliases...)}})
	holders := map[uuid.UUID]es.Group{}
	for _, g := range slices.Concat(stored, groups) {
		if _, taken := holders[g.Alias]; !taken && g.Alias != uuid.Nil {
			holders[g.Alias] = g
		}
	}
	for i, g := range groups {
		if holder, found := holders[g.ID]; found {
			groups[i] = holder
		} else if holders[g.Alias].ID != g.ID {
			groups[i].Alias = uuid.Nil
		}
	}
	return err
}

const selectGroups = `SELECT ` + groupColumns + ` FROM {error_group} g`

// copyGroups copies tickets and notes. A group with neither is only added with an error, because nothing would delete an empty one.
func (r *run) copyGroups(ctx context.Context, rows []groupRow) error {
	groups := mapped(rows, groupRow.toGroup)
	if err := r.resolveAliases(ctx, groups); err != nil {
		return err
	}
	annotated := slices.DeleteFunc(slices.Clone(groups), func(g es.Group) bool { return annotationOf(g) == annotation{} })
	if _, err := r.Store.Add(ctx, p.Batch{Groups: annotated}); err != nil {
		return err
	}
	stored, err := r.findGroups(ctx, mapped(groups, func(g es.Group) uuid.UUID { return g.ID }))
	for _, theirs := range groups {
		if ours, found := stored[theirs.ID]; found && err == nil {
			err = r.annotate(ctx, ours, annotationOf(theirs))
		}
	}
	return err
}

func (r *run) findGroups(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID]es.Group, error) {
	groups, err := r.Store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, ids...)}})
	found := map[uuid.UUID]es.Group{}
	for _, g := range groups {
		found[g.ID] = g
	}
	return found, err
}

// annotation is what operators write on a group.
type annotation struct {
	Ticket string `json:"ticket"`
	Notes  string `json:"notes"`
}

func annotationOf(g es.Group) annotation { return annotation{g.Ticket, g.Notes} }

// annotate takes over each of jEAP's values unless an operator here has changed the one that the last run saw.
func (r *run) annotate(ctx context.Context, ours es.Group, theirs annotation) error {
	name := "jeap-group/" + ours.ID.String()
	seen, err := database.LoadDocument[annotation](ctx, r.Store, name)
	if err != nil || seen == theirs {
		return err
	}
	before := annotationOf(ours)
	if ours.Ticket == seen.Ticket {
		ours.Ticket = theirs.Ticket
	}
	if ours.Notes == seen.Notes {
		ours.Notes = theirs.Notes
	}
	if annotationOf(ours) != before {
		if updated, err := r.Store.Update(ctx, p.Batch{Groups: []es.Group{ours}}); err != nil || len(updated) == 0 {
			return cmp.Or(err, fmt.Errorf("group %s was changed during the import: run it again", ours.ID))
		}
	}
	_, err = database.ChangeDocument(ctx, r.Store, name, func(seen *annotation) (bool, error) {
		*seen = theirs
		return true, nil
	})
	return err
}
