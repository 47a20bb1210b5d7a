package grouping

import (
	"cmp"
	"context"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// MaxNotes is the most characters in a group's notes.
const MaxNotes = 10_000

// mergedGroupsProbe is a query that a Store refuses if it does not know merges.
func mergedGroupsProbe() p.Query {
	return p.Query{Filter: p.Filter{p.Is(p.MergedInto, uuid.Max)}}
}

// apply makes the groups and their errors agree with the change, and returns the group that holds them. It can be repeated.
// Each error that it moves uses up some of the budget, and one that it cannot move yet all of it.
func (g Grouper) apply(ctx context.Context, c change, budget *int) (root uuid.UUID, _ error) {
	groups := groupSet{}
	if err := groups.load(ctx, g.Store, c.Group, c.Into, c.From); err != nil {
		return uuid.Nil, err
	}
	group, stored := groups[c.Group]
	if !stored || c.isVoid(group) || c.Into != uuid.Nil && groups[c.Into].ID == uuid.Nil {
		return uuid.Nil, nil // a batch that is under way may yet store them
	}
	if group.MergedInto != c.Into {
		if linked, err := g.link(ctx, c, group, groups.root(cmp.Or(c.Into, group.MergedInto))); err != nil || !linked {
			*budget = 0
			return uuid.Nil, err
		}
		group.MergedInto = c.Into
		groups[group.ID] = group
	}
	root = groups.root(group.ID).ID
	members, err := Members(ctx, g.Store, group.ID)
	for _, member := range members {
		err = cmp.Or(err, g.moveErrors(ctx, member, root, budget))
	}
	if err == nil && *budget > 0 && g.Holds != nil {
		err = g.Holds.Drop(ctx, group.ID, c.From, root != group.ID)
	}
	return root, err
}

// link carries over the group's holds, ticket and notes, and then stores what it is merged into. It reports false if it has changed.
func (g Grouper) link(ctx context.Context, c change, group, other es.Group) (linked bool, err error) {
	from, to, annotate := group.ID, other.ID, carry
	if c.Into == uuid.Nil {
		from, to, annotate = other.ID, group.ID, takeBack
	}
	if g.Holds != nil {
		err = g.Holds.Copy(ctx, from, to, g.Now())
	}
	if err == nil {
		err = g.annotate(ctx, other.ID, func(other *es.Group) { annotate(group, other) })
	}
	if err != nil {
		return false, err
	}
	group.MergedInto, group.Pinned = c.Into, !c.Learned
	updated, err := g.Store.Update(ctx, p.Batch{Groups: []es.Group{group}, Audit: []es.AuditEntry{c.Audit}})
	return len(updated) > 0, err
}

// annotate changes a group's ticket and notes.
func (g Grouper) annotate(ctx context.Context, id uuid.UUID, edit func(*es.Group)) error {
	for {
		groups, err := g.Store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, id)}})
		if err != nil || len(groups) == 0 {
			return err
		}
		before := groups[0]
		edit(&groups[0])
		if groups[0].Ticket == before.Ticket && groups[0].Notes == before.Notes {
			return nil
		}
		groups[0].EditedVersion = before.Version + 1
		if updated, err := g.Store.Update(ctx, p.Batch{Groups: groups}); err != nil || len(updated) > 0 {
			return err
		}
	}
}

// carry adds a merged group's ticket and notes to the other's, if they fit. The merged group keeps them too.
func carry(merged es.Group, into *es.Group) {
	notes := strings.TrimSpace(into.Notes + "\n\n" + paragraph(merged, into.Ticket == ""))
	if utf8.RuneCountInString(notes) <= MaxNotes && !strings.Contains(into.Notes, heading(merged)) {
		into.Ticket, into.Notes = cmp.Or(into.Ticket, merged.Ticket), notes
	}
}

// takeBack undoes carry, unless someone has edited what it added.
func takeBack(merged es.Group, from *es.Group) {
	for _, gaveTicket := range []bool{true, false} {
		added := paragraph(merged, gaveTicket)
		if before, after, found := strings.Cut("\n\n"+from.Notes, "\n\n"+added); found && added != "" {
			from.Notes = strings.TrimSpace(before + after)
			if gaveTicket && from.Ticket == merged.Ticket {
				from.Ticket = ""
			}
			return
		}
	}
}

func heading(merged es.Group) string { return "From the merged problem " + merged.ID.String()[:8] }

// paragraph returns what a merged group adds to the notes.
func paragraph(merged es.Group, givesTicket bool) string {
	var ticket string
	switch {
	case merged.Ticket != "" && givesTicket:
		ticket = ", which brought the ticket " + merged.Ticket
	case merged.Ticket != "":
		ticket = ", which has the ticket " + merged.Ticket
	case merged.Notes == "":
		return ""
	}
	return strings.TrimSpace(heading(merged) + ticket + ".\n" + merged.Notes)
}

// moveErrors gives the root the errors that the member holds, and those that came from it.
func (g Grouper) moveErrors(ctx context.Context, member, root uuid.UUID, budget *int) error {
	elsewhere := p.Condition{Field: p.GroupID, Comparison: p.OtherThan, Values: []any{root}}
	queries := []p.Query{
		// These go first, since a hold ends when its group has none.
		{Filter: p.Filter{p.Is(p.GroupID, member), p.Is(p.State, es.TemporaryRetryPending)}, OrderBy: p.DueAt},
		{Filter: p.Filter{p.Is(p.GroupID, member)}, OrderBy: p.FailedAt},
		{Filter: p.Filter{p.Is(p.MergedFrom, member), elsewhere}},
	}
	if member == root {
		queries = queries[2:]
	}
	for _, query := range queries {
		for query.Limit = 500; *budget > 0; {
			errs, err := g.Store.Find(ctx, query)
			if err != nil {
				return err
			}
			if len(errs) == 0 {
				break
			}
			for i := range errs {
				moveTo(&errs[i], root)
			}
			moved, err := g.Store.Update(ctx, p.Batch{Errors: errs})
			if err != nil {
				return err
			}
			*budget -= len(errs)
			if len(moved) == 0 { // they are being sent
				*budget = 0
			} else if len(moved) == len(errs) && query.OrderBy == "" {
				query.After.ID = errs[len(errs)-1].ID
			}
		}
	}
	return nil
}
