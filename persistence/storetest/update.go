package storetest

import (
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

func (s suite) updates() {
	errs := pending(3)
	s.add(errs[:2]...)
	changed, stale, unknown := errs[0], errs[1], errs[2]
	changed.State, changed.Escalation, changed.ClosingReason = errorstate.DeleteOnManualTask, "why", "obsolete"
	changed.DueAt, changed.ResolvedAt, changed.TaskID, changed.Keys.Landing = at(20), at(21), newID(), uuid.New()
	changed.Resend = errorstate.Resend{
		SentAt: at(22), Topic: "retry", Partition: 3, Offset: 1 << 40, ConsumerGroup: "g",
		OperationID: newID(), Outcome: errorstate.OutcomeUnknown, Note: "why",
	}
	changed.Resend.TopicID, changed.Resend.Timestamp = "life", at(24)
	changed.Setback = errorstate.Setback{Count: 2, Reason: "refused", RefusedSince: at(23)}
	stale.State, stale.Version = errorstate.Deleted, 7
	listed := changed
	listed.Event.Value, listed.Failure.StackTrace = nil, ""

	audit := []errorstate.AuditEntry{auditOf(changed), auditOf(stale)}
	updated, err := s.store.Update(s.Context(), p.Batch{Errors: []errorstate.Error{listed, stale, unknown}, Audit: audit})
	s.ok(err)
	s.sameIDs("updated", updated, changed)
	s.sameIDs("a second time", s.update(listed))
	changed.Version++
	s.equal("stored", s.find(), []errorstate.Error{changed, errs[1]})
	s.sameIDs("found by its task", ids(s.find(p.Is(p.TaskID, changed.TaskID))), changed)
	entries, err := s.store.FindAudit(s.Context(), p.Query{})
	s.ok(err)
	s.equal("audit", entries, audit[:1])
}

func (s suite) leases() {
	errs := pending(2)
	s.add(errs...)
	leased := s.lease(time.Hour, p.Until(p.DueAt, at(0)))
	if len(leased) != 1 || leased[0].Lease == uuid.Nil {
		s.Fatalf("leased %+v", leased)
	}
	want := errs[0]
	want.Lease = leased[0].Lease
	s.equal("leased", leased[0], want)
	s.sameIDs("left for others", ids(s.lease(time.Hour)), errs[1])
	s.sameIDs("updated without the token", s.update(s.find()...))
	s.sameIDs("updated with it", s.update(leased...), errs[0])
	s.sameIDs("free again", ids(s.lease(time.Hour)), errs[0])
}

func (s suite) expiredLease() {
	errs := pending(1)
	s.add(errs...)
	first, second := s.lease(0), s.lease(0)
	s.sameIDs("leased again", ids(second), errs...)
	s.sameIDs("updated by the first holder", s.update(first...))
	s.sameIDs("updated, late, by the last holder", s.update(second...), errs...)
}

func (s suite) racingLeases() {
	errs := pending(200)
	s.add(errs...)
	var mu sync.Mutex
	var all []uuid.UUID
	var racers sync.WaitGroup
	for range 4 {
		racers.Go(func() {
			for {
				leased, err := s.store.Lease(s.Context(), p.Query{Limit: 7}, time.Hour)
				s.equal("error", err, nil)
				if len(leased) == 0 {
					return
				}
				mu.Lock()
				all = append(all, ids(leased)...)
				mu.Unlock()
			}
		})
	}
	racers.Wait()
	s.sameIDs("leased", all, errs...)
}

func (s suite) purge() {
	errs := pending(3)
	emptied, kept := group(newID(), "emptied"), group(newID(), "kept")
	errs[0].GroupID, errs[1].GroupID, errs[2].GroupID = emptied.ID, kept.ID, kept.ID
	audit := []errorstate.AuditEntry{auditOf(errs[0]), auditOf(errs[2])}
	_, err := s.store.Add(s.Context(), p.Batch{Errors: errs, Groups: []errorstate.Group{emptied, kept}, Audit: audit})
	s.ok(err)
	purged, err := s.store.Purge(s.Context(), p.Query{Filter: p.Filter{p.Is(p.Service, "billing")}, Limit: 2})
	s.ok(err)
	s.equal("purged", purged, 2)
	s.equal("errors", s.find(), errs[2:])
	groups, err := s.store.FindGroups(s.Context(), p.Query{})
	s.ok(err)
	s.equal("groups", groups, []errorstate.Group{kept})
	entries, err := s.store.FindAudit(s.Context(), p.Query{})
	s.ok(err)
	s.equal("audit", entries, audit[1:])
}

func (s suite) documents() {
	for _, step := range []struct {
		version int64
		value   string
		saved   bool
		stored  p.Document
	}{
		{1, "early", false, p.Document{Name: "d"}},
		{0, "first", true, p.Document{Name: "d", Value: []byte("first"), Version: 1}},
		{0, "stale", false, p.Document{Name: "d", Value: []byte("first"), Version: 1}},
		{1, "\x00second", true, p.Document{Name: "d", Value: []byte("\x00second"), Version: 2}},
	} {
		saved, err := s.store.SaveDocument(s.Context(), p.Document{Name: "d", Value: []byte(step.value), Version: step.version})
		s.ok(err)
		s.equal("saved "+step.value, saved, step.saved)
		stored, err := s.store.Document(s.Context(), "d")
		s.ok(err)
		s.equal("after "+step.value, stored, step.stored)
	}
}
