package storetest

import (
	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

func (s suite) save(batch p.Batch) []uuid.UUID {
	s.Helper()
	updated, err := s.store.Update(s.Context(), batch)
	s.ok(err)
	return updated
}

func (s suite) groupsAndAudit() ([]errorstate.Group, []errorstate.AuditEntry) {
	s.Helper()
	groups, err := s.store.FindGroups(s.Context(), p.Query{})
	s.ok(err)
	audit, err := s.store.FindAudit(s.Context(), p.Query{})
	s.ok(err)
	return groups, audit
}

func (s suite) replace() {
	errs, g := pending(3), group(newID(), "personal")
	errs[0].GroupID = g.ID
	entry := auditOf(errs[0])
	_, err := s.store.Add(s.Context(), p.Batch{Errors: errs[:2], Groups: []errorstate.Group{g}, Audit: []errorstate.AuditEntry{entry}})
	s.ok(err)
	errs[2].Keys.Original, entry.Detail = errs[0].Keys.Original, ""
	errs[0].Erase(at(9))
	stale := errs[1]
	stale.Version, stale.Event.Value = 7, nil
	replaced := s.save(p.Batch{Errors: []errorstate.Error{errs[0], stale}, Audit: []errorstate.AuditEntry{entry}, Replace: true})
	s.sameIDs("replaced", replaced, errs[0])
	errs[0].Version++
	s.equal("errors", s.find(), errs[:2])
	groups, audit := s.groupsAndAudit()
	s.equal("groups and audit", []any{len(groups), audit}, []any{0, []errorstate.AuditEntry{entry}})
	s.sameIDs("another report of the erased original", s.add(errs[2]))
}

func (s suite) groups() {
	errs, g := pending(1), group(newID(), "title")
	errs[0].GroupID = g.ID
	_, err := s.store.Add(s.Context(), p.Batch{Errors: errs, Groups: []errorstate.Group{g}})
	s.ok(err)
	g.Title, g.Ticket, g.Notes, g.ClosedAt, g.EditedVersion = "", "OPS-1", "Known.", at(5), 1
	entry := func() []errorstate.AuditEntry {
		return []errorstate.AuditEntry{{ID: newID(), GroupID: g.ID, Action: errorstate.ActionEditGroup, At: at(6)}}
	}
	first := entry()
	s.equal("updated", s.save(p.Batch{Groups: []errorstate.Group{g}, Audit: first}), []uuid.UUID{g.ID})
	s.equal("updated from a stale read", len(s.save(p.Batch{Groups: []errorstate.Group{g}, Audit: entry()})), 0)
	_, err = s.store.Purge(s.Context(), p.Query{})
	s.ok(err)
	g.Version++
	groups, audit := s.groupsAndAudit()
	s.equal("after its errors are gone", []any{groups, audit}, []any{[]errorstate.Group{g}, first})
	purged, err := s.store.PurgeAudit(s.Context(), p.Query{Filter: p.Filter{p.Is(p.ErrorID, uuid.Nil), p.Until(p.CreatedAt, at(6))}})
	s.ok(err)
	_, audit = s.groupsAndAudit()
	s.equal("audit entries purged and left", [2]int{purged, len(audit)}, [2]int{1, 0})
}

func (s suite) operations() {
	op := errorstate.Operation{
		Authors: []string{"a", "b"}, ApprovedBy: "c", Repair: []byte("{}"),
		Trial: errorstate.Trial{Changed: 1, Same: 2, Unfit: 3, Samples: []uuid.UUID{newID()}},
		ID:    newID(), Action: errorstate.ActionResend, State: errorstate.OperationRunning, User: "operator",
		Services:    []string{"billing"},
		Description: "all", Reason: "fixed", Rate: 5, Collection: []byte("{}"),
		Total: 4, Done: 3, Skipped: 2, Failed: 1, CopiesLeft: 6, Obstacle: "down",
		IncludeOvertaken: true, ResumedBy: "colleague", Retry: true, Retries: 7, ByService: map[string]int{"billing": 3, "": 1},
		Guard: errorstate.Guard{Tolerance: 20, Wave: 40, SentBefore: 10, FailedBefore: 2}, CreatedAt: at(0), UpdatedAt: at(1),
	}
	items := []errorstate.Item{
		{OperationID: op.ID, ErrorID: newID(), Position: 9, State: errorstate.ItemPending},
		{OperationID: op.ID, ErrorID: newID(), Position: 2, State: errorstate.ItemPending},
	}
	save := func(want bool, items ...errorstate.Item) {
		audit := []errorstate.AuditEntry{auditOf(errorstate.Error{})}
		saved, err := s.store.SaveOperation(s.Context(), p.OperationChange{Operation: op, Items: items, Audit: audit})
		s.ok(err)
		s.equal("saved", saved, want)
	}
	stored := func() []any {
		ops, err := s.store.FindOperations(s.Context(), p.Query{Filter: p.Filter{p.Is(p.State, op.State), p.From(p.UpdatedAt, at(1))}})
		s.ok(err)
		items, err := s.store.FindItems(s.Context(), p.Query{Filter: p.Filter{p.Is(p.OperationID, op.ID)}, OrderBy: p.Position})
		s.ok(err)
		return []any{ops, items}
	}
	save(true, items...)
	save(false, errorstate.Item{OperationID: op.ID, ErrorID: newID()})
	op.Version, op.State, op.Collection, op.Obstacle = 1, errorstate.OperationPaused, nil, ""
	items[0].State, items[0].Reason = errorstate.ItemFailed, "refused"
	save(true, items[0])
	save(false)
	op.Version++
	s.equal("stored", stored(), []any{[]errorstate.Operation{op}, []errorstate.Item{items[1], items[0]}})
	_, audit := s.groupsAndAudit()
	s.equal("audit entries", len(audit), 2)
	purged, err := s.store.PurgeOperations(s.Context(), p.Query{})
	s.ok(err)
	s.equal("purged", []any{purged, stored()}, []any{1, []any{[]errorstate.Operation(nil), []errorstate.Item(nil)}})
}

func (s suite) failedInOperation() {
	op, errs := errorstate.Operation{ID: newID(), CreatedAt: at(0), UpdatedAt: at(0)}, pending(7)
	refused, failedAgain, retried, consumed := &errs[0], &errs[1], &errs[2], &errs[3]
	next, retry, afterConsumed := &errs[4], &errs[5], &errs[6]
	for resent, later := range map[*errorstate.Error]*errorstate.Error{failedAgain: next, retried: retry, consumed: afterConsumed} {
		resent.Resend = errorstate.Resend{OperationID: op.ID, Outcome: errorstate.OutcomeFailedAgain}
		resent.FirstID, later.FirstID = resent.ID, resent.ID
	}
	consumed.Resend.Outcome = errorstate.OutcomeConsumed
	s.add(errs...)
	_, err := s.store.SaveOperation(s.Context(), p.OperationChange{Operation: op, Items: []errorstate.Item{
		{OperationID: op.ID, ErrorID: refused.ID, State: errorstate.ItemFailed},
		{OperationID: op.ID, ErrorID: retry.ID, State: errorstate.ItemPending},
	}})
	s.ok(err)
	s.sameIDs("failed", ids(s.find(p.InOperation(p.FailedIn, op.ID))), *refused, *next)
	s.sameIDs("pending", ids(s.find(p.InOperation(p.PendingIn, op.ID))), *retry)
	s.sameIDs("failed in another", ids(s.find(p.InOperation(p.FailedIn, newID()))))
}
