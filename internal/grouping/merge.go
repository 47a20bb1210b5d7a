package grouping

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/database"
)

const (
	changesDocument = "merges"
	// watchTime outlasts a batch that was grouped before a change, and is stored after it.
	watchTime = 5 * time.Minute
)

// Holds carries over what keeps a group's resends back.
type Holds interface {
	// Copy gives one group the hold and the pauses of another, before errors move.
	Copy(ctx context.Context, from, to uuid.UUID, now time.Time) error
	// Drop follows once they have moved. A merged group loses its own, and the one that it has left those that it had brought.
	Drop(ctx context.Context, group, left uuid.UUID, merged bool) error
}

// Tasks leaves a group, with all that were merged into it, one task.
type Tasks interface {
	Regroup(ctx context.Context, group uuid.UUID) error
}

// change is a merge, or its undoing. It is recorded first, so that any instance can finish it.
type change struct {
	Group uuid.UUID `json:"group"`
	// Into is set for a merge, and From for its undoing.
	Into    uuid.UUID     `json:"into,omitzero"`
	From    uuid.UUID     `json:"from,omitzero"`
	Learned bool          `json:"learned,omitempty"`
	Audit   es.AuditEntry `json:"audit"`
	// Next is when it is looked at again.
	Next time.Time `json:"next,omitzero"`
}

func (g Grouper) newChange(group, into, from uuid.UUID, entry es.AuditEntry, learned bool) change {
	entry.ID, entry.GroupID, entry.Detail = uuid.Must(uuid.NewV7()), cmp.Or(into, from), "problem "+group.String()
	entry.Action = es.ActionMerge
	if into == uuid.Nil {
		entry.Action = es.ActionUnmerge
	}
	return change{Group: group, Into: into, From: from, Learned: learned, Audit: entry}
}

// Merge makes groups part of another, which must have their service. The entry says who does so.
func (g Grouper) Merge(ctx context.Context, groups []uuid.UUID, into uuid.UUID, by es.AuditEntry) error {
	changes := make([]change, len(groups))
	for i, group := range groups {
		changes[i] = g.newChange(group, into, uuid.Nil, by, false)
	}
	return g.recordAndBegin(ctx, changes)
}

// Unmerge takes a group, with its errors, out of the one that it was merged into.
func (g Grouper) Unmerge(ctx context.Context, group es.Group, by es.AuditEntry) error {
	return g.recordAndBegin(ctx, []change{g.newChange(group.ID, uuid.Nil, group.MergedInto, by, false)})
}

func (g Grouper) recordAndBegin(ctx context.Context, changes []change) error {
	if _, err := g.Store.FindGroups(ctx, mergedGroupsProbe()); err != nil {
		return err
	}
	if err := g.record(ctx, changes); err != nil {
		return err
	}
	return g.begin(context.WithoutCancel(ctx), changes)
}

// record adds the changes to the document, except those that would make a cycle. Every change passes here, one at a time.
func (g Grouper) record(ctx context.Context, changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	_, err := database.ChangeDocument(ctx, g.Store, changesDocument, func(pending *[]change) (bool, error) {
		groups := groupSet{}
		for _, c := range changes {
			earlier := slices.IndexFunc(*pending, func(other change) bool { return other.Group == c.Group })
			cycle, err := g.leadsTo(ctx, groups, *pending, c.Into, c.Group)
			switch {
			case err != nil:
				return false, err
			case cycle, earlier >= 0 && c.Learned:
			case earlier >= 0:
				c.From = cmp.Or(c.From, (*pending)[earlier].From) // its tasks may not have been seen to yet
				(*pending)[earlier] = c
			default:
				*pending = append(*pending, c)
			}
		}
		return true, nil
	})
	return err
}

// leadsTo reports whether one group is part of the other, once the pending changes are made.
func (g Grouper) leadsTo(ctx context.Context, groups groupSet, pending []change, from, to uuid.UUID) (bool, error) {
	for seen := map[uuid.UUID]bool{uuid.Nil: true}; !seen[from] && from != to; {
		if err := groups.load(ctx, g.Store, from); err != nil {
			return false, err
		}
		seen[from] = true
		group := groups[from]
		if i := slices.IndexFunc(pending, func(c change) bool { return c.Group == from && !c.isVoid(group) }); i >= 0 {
			group.MergedInto = pending[i].Into
		}
		from = group.MergedInto
	}
	return from == to, nil
}

// isVoid reports whether a learned merge comes after an operator's decision, or after another merge.
func (c change) isVoid(group es.Group) bool {
	return c.Learned && (group.Pinned || group.MergedInto != uuid.Nil && group.MergedInto != c.Into)
}

// inlineErrors is about how many errors a request or a batch of intake moves itself.
const inlineErrors = 2000

// begin carries out the recorded ones of the changes, so that small ones show at once. It leaves the rest, and the tasks, to Run.
func (g Grouper) begin(ctx context.Context, changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	pending, err := database.LoadDocument[[]change](ctx, g.Store, changesDocument)
	budget := inlineErrors
	for _, c := range pending {
		if err == nil && slices.ContainsFunc(changes, c.is) {
			_, err = g.apply(ctx, c, &budget)
		}
	}
	return err
}

func (c change) is(other change) bool { return c.Audit.ID == other.Audit.ID }

// Run finishes the recorded changes. It looks at each again, ever less often, for errors that came late.
func (g Grouper) Run(ctx context.Context) error {
	pending, failures := database.LoadDocument[[]change](ctx, g.Store, changesDocument)
	started := g.Now()
	var done []change
	regroup := map[uuid.UUID][]change{}
	for _, c := range pending {
		if c.Next.After(started) {
			continue
		}
		budget := 10 * inlineErrors // so that a large one delays no other for long
		root, err := g.apply(ctx, c, &budget)
		if failures = errors.Join(failures, err); err == nil && budget > 0 {
			done, regroup[root], regroup[c.From] = append(done, c), append(regroup[root], c), append(regroup[c.From], c)
		}
	}
	for group, changes := range regroup {
		if g.Tasks == nil || group == uuid.Nil {
			continue
		}
		if err := g.Tasks.Regroup(ctx, group); err != nil {
			failures = errors.Join(failures, err)
			done = slices.DeleteFunc(done, func(c change) bool { return slices.ContainsFunc(changes, c.is) })
		}
	}
	if len(done) == 0 {
		return failures
	}
	_, err := database.ChangeDocument(ctx, g.Store, changesDocument, func(pending *[]change) (bool, error) {
		for i, c := range *pending {
			if slices.ContainsFunc(done, c.is) {
				(*pending)[i].Next = started.Add(started.Sub(c.Audit.At))
			}
		}
		*pending = slices.DeleteFunc(*pending, func(c change) bool { return c.Next.Sub(c.Audit.At) > 2*watchTime })
		return true, nil
	})
	return errors.Join(failures, err)
}

// Unfinished reports whether a change has not had its first whole pass yet.
func Unfinished(ctx context.Context, store Store) (bool, error) {
	pending, err := database.LoadDocument[[]change](ctx, store, changesDocument)
	return slices.ContainsFunc(pending, func(c change) bool { return c.Next.IsZero() }), err
}
