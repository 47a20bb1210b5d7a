package storetest

import (
	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

func (s suite) mergedGroups() {
	errs := pending(3)
	root, learned, pinned := group(newID(), "root"), group(newID(), "learned"), group(newID(), "pinned")
	learned.MergedInto, pinned.Pinned = root.ID, true
	errs[0].GroupID, errs[1].GroupID, errs[2].GroupID = root.ID, learned.ID, pinned.ID
	_, err := s.store.Add(s.Context(), p.Batch{Errors: errs, Groups: []errorstate.Group{root, learned, pinned}})
	s.ok(err)
	wantGroups := func(what string, filter p.Filter, want ...errorstate.Group) {
		s.Helper()
		groups, err := s.store.FindGroups(s.Context(), p.Query{Filter: filter})
		s.ok(err)
		s.equal(what, groups, want)
	}
	purge := func(ids ...uuid.UUID) {
		_, err := s.store.Purge(s.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, ids...)}})
		s.ok(err)
	}
	wantGroups("merged into the root", p.Filter{p.Is(p.MergedInto, root.ID)}, learned)

	errs[1].GroupID, errs[1].MergedFrom = root.ID, learned.ID
	s.sameIDs("moved", s.update(errs[1]), errs[1])
	s.sameIDs("in the root", ids(s.find(p.Is(p.GroupID, root.ID))), errs[0], errs[1])
	s.sameIDs("from the merged group", ids(s.find(p.Is(p.MergedFrom, learned.ID))), errs[1])

	purge(errs[0].ID, errs[2].ID)
	wantGroups("while a moved error is left", nil, root, learned, pinned)
	purge(errs[1].ID)
	wantGroups("without errors", nil, pinned)
}

func (s suite) ruledErrors() {
	errs := pending(2)
	errs[1].RuleID = newID()
	s.add(errs...)
	s.equal("found by their rule", s.find(p.Is(p.RuleID, errs[1].RuleID)), errs[1:])
}
