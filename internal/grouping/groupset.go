package grouping

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// groupSet holds groups by their ids, and by their aliases.
type groupSet map[uuid.UUID]es.Group

// load adds the stored groups with these ids or aliases, and those that they were merged into.
func (s groupSet) load(ctx context.Context, store p.Finder, ids ...uuid.UUID) error {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id uuid.UUID) bool { return id == uuid.Nil || s[id].ID != uuid.Nil })
	slices.SortFunc(ids, func(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) })
	var parents []uuid.UUID
	for chunk := range slices.Chunk(slices.Compact(ids), 500) {
		groups, err := store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Any(p.Is(p.ID, chunk...), p.Is(p.Alias, chunk...))}})
		if err != nil {
			return err
		}
		for _, g := range groups {
			if s[g.ID].ID == uuid.Nil {
				s[g.ID] = g
			}
			if g.Alias != uuid.Nil { // an imported group stands in for the one that intake would make
				s[g.Alias] = g
			}
			parents = append(parents, g.MergedInto)
		}
	}
	if len(parents) == 0 {
		return nil
	}
	return s.load(ctx, store, parents...)
}

// root returns the group that holds the errors of this one.
func (s groupSet) root(id uuid.UUID) es.Group {
	g := s[id]
	for range len(s) { // no cycle is ever stored, but one must not stop intake
		parent, found := s[g.MergedInto]
		if !found {
			break
		}
		g = parent
	}
	return g
}

// Root returns the group that holds the errors of this one, which is itself unless it was merged.
func Root(ctx context.Context, store p.Finder, g es.Group) (es.Group, error) {
	groups := groupSet{g.ID: g}
	err := groups.load(ctx, store, g.MergedInto)
	return groups.root(g.ID), err
}

// MergedInto returns the groups that were merged directly into one of these, oldest first.
func MergedInto(ctx context.Context, store p.Finder, ids ...uuid.UUID) ([]es.Group, error) {
	groups, err := store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Is(p.MergedInto, ids...)}, OrderBy: p.CreatedAt})
	if errors.Is(err, errors.ErrUnsupported) { // a Store of one's own need not know merges
		return nil, nil
	}
	return groups, err
}

// Members returns the group's id, and then those of all that were merged into it.
func Members(ctx context.Context, store p.Finder, id uuid.UUID) ([]uuid.UUID, error) {
	members, seen := []uuid.UUID{id}, map[uuid.UUID]bool{id: true}
	for asked := 0; asked < len(members); {
		parents := members[asked:min(asked+500, len(members))]
		asked += len(parents)
		children, err := MergedInto(ctx, store, parents...)
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			if !seen[child.ID] {
				members, seen[child.ID] = append(members, child.ID), true
			}
		}
	}
	return members, nil
}
