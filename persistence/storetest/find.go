package storetest

import (
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

func (s suite) filters() {
	errs := pending(4)
	odd := &errs[1]
	odd.State, odd.DueAt, odd.ResolvedAt, odd.GroupID, odd.FirstID = errorstate.Deleted, time.Time{}, at(30), newID(), newID()
	odd.Failure.Service, odd.Failure.Code, odd.Event.Topic, odd.Event.Type, odd.Event.Cluster = "mail' OR '1", "X", "mails", "Mail", "east"
	errs[0].DueAt = at(2)
	s.add(errs...)
	for _, c := range []p.Condition{
		p.Is(p.ID, odd.ID, newID()), p.Is(p.State, errorstate.Deleted), p.Is(p.Service, "mail' OR '1"), p.Is(p.Code, "X"),
		p.Is(p.Topic, "mails"), p.Is(p.MessageType, "Mail"), p.Is(p.Cluster, "east"), p.Is(p.GroupID, odd.GroupID),
		p.Is(p.FirstID, odd.FirstID), p.Until(p.ResolvedAt, at(30)), p.Is(p.CreatedAt, at(1)),
	} {
		s.sameIDs(string(c.Field), ids(s.find(c)), *odd)
	}
	s.sameIDs("both ends count", ids(s.find(p.From(p.FailedAt, at(1)), p.Until(p.FailedAt, at(2)))), errs[1], errs[2])
	s.sameIDs("no values", ids(s.find(p.Is[string](p.Service))))

	due, err := s.store.Find(s.Context(), p.Query{Filter: p.Filter{p.Until(p.DueAt, at(9))}, OrderBy: p.DueAt, Descending: true, Limit: 2})
	s.ok(err)
	s.equal("order and limit", ids(due), []uuid.UUID{errs[3].ID, errs[2].ID})
}

func (s suite) unknownConditions() {
	s.add(pending(1)...)
	for _, c := range []p.Condition{p.Is("from_a_later_release", "x"), {Field: p.ID, Operator: "from a later release", Values: []any{newID()}}} {
		query := p.Query{Filter: p.Filter{c}}
		_, find := s.store.Find(s.Context(), query)
		_, count := s.store.Count(s.Context(), p.CountQuery{Filter: query.Filter})
		_, groups := s.store.FindGroups(s.Context(), query)
		_, audit := s.store.FindAudit(s.Context(), query)
		_, lease := s.store.Lease(s.Context(), query, time.Hour)
		_, purge := s.store.Purge(s.Context(), query)
		for method, err := range map[string]error{"Find": find, "Count": count, "FindGroups": groups, "FindAudit": audit, "Lease": lease, "Purge": purge} {
			if !errors.Is(err, errors.ErrUnsupported) {
				s.Errorf("%s with %+v: got %v, want errors.ErrUnsupported", method, c, err)
			}
		}
	}
	s.equal("left untouched", len(s.lease(time.Hour)), 1)
}

func (s suite) counts() {
	count := func(query p.CountQuery) []p.Tally {
		tallies, err := s.store.Count(s.Context(), query)
		s.ok(err)
		slices.SortFunc(tallies, func(a, b p.Tally) int { return slices.Compare(a.Values, b.Values) })
		return tallies
	}
	s.equal("of nothing", count(p.CountQuery{Span: p.FailedAt}), []p.Tally{{}})
	errs, groupID := pending(4), newID()
	errs[1].State, errs[1].GroupID = errorstate.Permanent, groupID
	s.add(errs...)
	s.equal("in all", count(p.CountQuery{}), []p.Tally{{Count: 4}})
	s.equal("by state and group", count(p.CountQuery{Filter: p.Filter{p.Until(p.FailedAt, at(2))}, By: []p.Field{p.State, p.GroupID}, Span: p.FailedAt}), []p.Tally{
		{Values: []string{"PERMANENT", groupID.String()}, Count: 1, Earliest: at(1), Latest: at(1)},
		{Values: []string{"TEMPORARY_RETRY_PENDING", ""}, Count: 2, Earliest: at(0), Latest: at(2)},
	})
}

func (s suite) resent() {
	errs := pending(5)
	content, message, landing := uuid.New(), uuid.New(), uuid.New()
	errs[0].Keys.Content, errs[1].Keys.Content, errs[4].Keys.Content = content, content, content
	errs[2].Keys.Message = message
	s.add(errs...)
	leased := s.lease(time.Hour, p.Is(p.ID, ids(errs[:4])...))
	leased[3].Keys.Landing = landing
	s.update(leased[3])
	find := func(keys p.ResentKeys) []uuid.UUID {
		found, err := s.store.FindResent(s.Context(), keys)
		s.ok(err)
		return ids(found)
	}
	s.sameIDs("by id, if ever leased", find(p.ResentKeys{IDs: []uuid.UUID{errs[0].ID, errs[4].ID}}), errs[0])
	s.sameIDs("the latest by content", find(p.ResentKeys{Contents: []uuid.UUID{content, uuid.New(), uuid.Nil}}), errs[1])
	s.sameIDs("by message and by landing", find(p.ResentKeys{Messages: []uuid.UUID{message}, Landings: []uuid.UUID{landing}}), errs[2], errs[3])
	s.sameIDs("by nothing", find(p.ResentKeys{}))
}
