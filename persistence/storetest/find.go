package storetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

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
	for _, c := range []p.Condition{
		p.Is("from_a_later_release", "x"), {Field: p.ID, Comparison: "from a later release", Values: []any{newID()}},
	} {
		query := p.Query{Filter: p.Filter{c}}
		_, find := s.store.Find(s.Context(), query)
		_, count := s.store.Count(s.Context(), p.CountQuery{Filter: query.Filter})
		_, groups := s.store.FindGroups(s.Context(), query)
		_, audit := s.store.FindAudit(s.Context(), query)
		_, lease := s.store.Lease(s.Context(), query, time.Hour)
		_, purge := s.store.Purge(s.Context(), query)
		for method, err := range map[string]error{
			"Find": find, "Count": count, "FindGroups": groups, "FindAudit": audit, "Lease": lease, "Purge": purge,
		} {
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
	s.equal("up to a limit", count(p.CountQuery{Limit: 3}), []p.Tally{{Count: 3}})
	buckets := count(p.CountQuery{Span: p.FailedAt, Bucket: 3 * time.Second})
	slices.SortFunc(buckets, func(a, b p.Tally) int { return a.Earliest.Compare(b.Earliest) })
	for i, b := range buckets {
		buckets[i].Earliest, buckets[i].Latest = b.Earliest.Truncate(3*time.Second), b.Latest.Truncate(3*time.Second)
	}
	first, second := at(0).Truncate(time.Second), at(3).Truncate(time.Second)
	s.equal("in buckets", buckets, []p.Tally{{Count: 3, Earliest: first, Latest: first}, {Count: 1, Earliest: second, Latest: second}})
	grouped := p.CountQuery{Filter: p.Filter{p.Until(p.FailedAt, at(2))}, By: []p.Field{p.State, p.GroupID}, Span: p.FailedAt}
	s.equal("by state and group", count(grouped), []p.Tally{
		{Values: []string{"PERMANENT", groupID.String()}, Count: 1, Earliest: at(1), Latest: at(1)},
		{Values: []string{"TEMPORARY_RETRY_PENDING", ""}, Count: 2, Earliest: at(0), Latest: at(2)},
	})
}

func (s suite) resent() {
	errs := pending(5)
	content, message, landing := uuid.New(), uuid.New(), uuid.New()
	errs[0].Keys.Content, errs[1].Keys.Content, errs[4].Keys.Content = content, content, content
	errs[2].Keys.Message = message
	errs[0].ID[0] = 0xff // as an imported error's can be: older, but greater
	errs[0].CreatedAt = errs[1].CreatedAt.Add(-time.Second)
	s.add(errs...)
	lease := s.lease(time.Hour, p.Is(p.ID, ids(errs[:3])...))
	landed := s.lease(time.Hour, p.Is(p.ID, errs[3].ID))[0]
	landed.Keys.Landing = landing
	s.update(landed)
	find := func(keys p.ResentKeys) []uuid.UUID {
		found, err := s.store.FindResent(s.Context(), keys)
		s.ok(err)
		return ids(found)
	}
	s.sameIDs("by id, if ever leased", find(p.ResentKeys{IDs: []uuid.UUID{errs[0].ID, errs[4].ID}}), errs[0])
	s.sameIDs("the latest by content", find(p.ResentKeys{Contents: []uuid.UUID{content, uuid.New(), uuid.Nil}}), errs[1])
	byKeys := p.ResentKeys{Messages: []uuid.UUID{message}, Landings: []uuid.UUID{landing}}
	s.sameIDs("by message and by landing", find(byKeys), errs[2], errs[3])
	landed.Version++
	landed.Erase(at(9))
	errs[2].Erase(at(9))
	errs[2].Lease = lease[0].Lease
	s.save(p.Batch{Errors: []errorstate.Error{landed, errs[2]}, Replace: true})
	s.sameIDs("by keys that were erased", find(byKeys))
	s.sameIDs("by nothing", find(p.ResentKeys{}))
}

func (s suite) searching() {
	errs, g := pending(3), group(newID(), "")
	odd := &errs[1]
	errs[0].Failure.Message = "100 of a b"
	odd.Failure.Message, odd.Failure.Description, odd.ClosingReason = `ÄRGER: 100% of a_b\ ?`, "Call the bank", "Obsolete"
	odd.Failure.TraceID, odd.Event.ID, odd.Keys.RecordKey = "4bf9", "m1", uuid.New()
	odd.Setback.Count, odd.Erased, odd.FirstOffset, odd.DeadLetter = 2, true, 7, "0-17"
	odd.GroupID, g.Ticket = g.ID, "OPS-1"
	odd.Event.Publisher, odd.Event.PublishedAt, odd.Failure.Temporality = "shop", at(7), errorstate.TemporalityUnknown
	errs[0].ClosingReason, odd.OvertakenBy = "OB", 9
	closed, viewed := auditOf(*odd), auditOf(*odd)
	viewed.Action, viewed.User, viewed.Detail = errorstate.ActionViewMessage, "viewer", ""
	_, err := s.store.Add(s.Context(), p.Batch{Errors: errs, Groups: []errorstate.Group{g}, Audit: []errorstate.AuditEntry{closed, viewed}})
	s.ok(err)
	for _, c := range []p.Condition{
		p.Contains(p.Message, "ärger"), p.Contains(p.Message, "100%"), p.Contains(p.Message, "a_b"), p.Contains(p.Message, `\ ?`),
		p.Contains(p.Description, "BANK"), p.Contains(p.ClosingReason, "sol"), p.Is(p.TraceID, "4bf9"), p.Is(p.MessageID, "m1"),
		p.Is(p.RecordKey, odd.Keys.RecordKey), p.From(p.Setbacks, 1), p.Is(p.Erased, true), p.Is(p.FirstOffset, 7), p.Is(p.Ticket, "OPS-1"),
		p.ContainsExactly(p.ClosingReason, "Ob"), p.Is(p.Publisher, "shop"), p.Is(p.PublishedAt, at(7)),
		p.Is(p.Temporality, errorstate.TemporalityUnknown), p.Is(p.DeadLetter, "0-17"), p.From(p.OvertakenBy, 1),
	} {
		s.sameIDs(fmt.Sprint(c), ids(s.find(c)), *odd)
	}
	s.sameIDs("without a ticket or a group", ids(s.find(p.Is(p.Ticket, ""), p.Is(p.GroupID, uuid.Nil))), errs[0], errs[2])
	either := p.Any(p.Is(p.ID, errs[0].ID), p.Is(p.TraceID, "4bf9"))
	s.sameIDs("any binds tighter than the list", ids(s.find(p.Is(p.Erased, false), either)), errs[0])
	s.sameIDs("any of none", ids(s.find(p.Any())))
	for _, c := range []p.Condition{p.Is(p.Action, errorstate.ActionClose), p.Contains(p.User, "OPER"), p.Is(p.Detail, "obsolete")} {
		trail, err := s.store.FindAudit(s.Context(), p.Query{Filter: p.Filter{c}})
		s.ok(err)
		s.equal("audit entries by "+string(c.Field), trail, []errorstate.AuditEntry{closed})
	}
}

func (s suite) pages() {
	errs := pending(4)
	errs[2].Failure.FailedAt, errs[1].Event.Value = at(1), make([]byte, 10_000)
	errs[1].Event.Key, errs[1].Event.Headers = []byte("k"), []errorstate.Header{{Key: "origin", Value: []byte("shop")}}
	s.add(errs...)
	for what, c := range map[string]struct {
		query p.Query
		want  []errorstate.Error
	}{
		"by id":        {p.Query{After: p.Cursor{ID: errs[1].ID}}, errs[2:]},
		"across a tie": {p.Query{OrderBy: p.FailedAt, After: p.Cursor{Value: at(1), ID: errs[1].ID}}, errs[2:]},
		"descending": {
			p.Query{OrderBy: p.FailedAt, Descending: true, After: p.Cursor{Value: at(1), ID: errs[2].ID}},
			[]errorstate.Error{errs[1], errs[0]},
		},
		"by text":       {p.Query{OrderBy: p.Service, After: p.Cursor{Value: "billing", ID: errs[2].ID}}, errs[3:]},
		"by number":     {p.Query{OrderBy: p.FailedAt, Offset: 1, Limit: 2}, errs[1:3]},
		"up to a size":  {p.Query{Content: true, MaxBytes: 5000}, errs[:2]},
		"one of a size": {p.Query{Content: true, MaxBytes: 1}, errs[:1]},
	} {
		page, err := s.store.Find(s.Context(), c.query)
		s.ok(err)
		s.equal(what, ids(page), ids(c.want))
	}
	page, err := s.store.Find(s.Context(), p.Query{Headers: true, Offset: 1, Limit: 1})
	s.ok(err)
	got := page[0].Event
	s.equal("key and headers alone", []any{string(got.Key), got.Headers, len(got.Value)}, []any{"k", errs[1].Event.Headers, 0})
}

func (s suite) longTexts() {
	errs := pending(3)
	errs[0].Failure.Message, errs[1].Failure.Description = strings.Repeat("é", 100_000), strings.Repeat("d", p.BriefText+1)
	errs[1].Event.Headers = []errorstate.Header{{Key: "large", Value: make([]byte, 100_000)}}
	s.add(errs...)
	for _, query := range []p.Query{{}, {Content: true}, {Headers: true}, {Brief: true}, {Brief: true, Content: true}} {
		found, err := s.store.Find(s.Context(), query)
		s.ok(err)
		s.equal("errors with long texts", ids(found), ids(errs))
		for i, e := range found {
			got, want := e.Failure.Message+e.Failure.Description, errs[i].Failure.Message+errs[i].Failure.Description
			if got != want && (!query.Brief || utf8.RuneCountInString(got) < p.BriefText) {
				s.Errorf("%+v: %d of %d bytes of text", query, len(got), len(want))
			}
			if query.Content {
				s.equal("the size of the content", e.Event.Size(), errs[i].Event.Size())
			}
		}
	}
}
