package jeapimport

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/grouping"
	"github.com/ehs/ehs/internal/identity"
	p "github.com/ehs/ehs/persistence"
)

func (r *run) copyErrors(ctx context.Context, rows []errorRow) error {
	stored, err := r.findErrors(ctx, mapped(rows, func(row errorRow) uuid.UUID { return row.ID }))
	if err != nil {
		return err
	}
	var fresh []es.Error
	var candidates []grouping.Candidate
	var changed p.Batch
	var lastResends []uuid.UUID
	for _, row := range rows {
		e, err := row.toError()
		if err != nil {
			return err
		}
		e.Event.Cluster, _ = r.cluster(row.Cluster, row.Topic)
		ours, exists := stored[e.ID]
		r.attempts.link(&e, row, ours)
		if !exists {
			fresh, candidates = append(fresh, e), append(candidates, r.group(row, e))
		} else if applyJEAPChanges(&ours, e) {
			changed.Errors = append(changed.Errors, ours)
		}
		if row.Last && resent(e.State) {
			lastResends = append(lastResends, e.ID)
		}
	}
	if err := r.add(ctx, fresh, candidates); err != nil {
		return err
	}
	updated, err := r.Store.Update(ctx, changed)
	if err != nil {
		return err
	}
	r.read, r.added, r.updated = r.read+len(rows), r.added+len(fresh), r.updated+len(updated)
	r.progress()
	return r.markResent(ctx, lastResends)
}

func (r *run) findErrors(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID]es.Error, error) {
	errs, err := r.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, ids...)}})
	found := map[uuid.UUID]es.Error{}
	for _, e := range errs {
		found[e.ID] = e
	}
	return found, err
}

// attempts follows the errors of one message and service, which arrive together and oldest first.
type attempts struct {
	service, messageID string
	reportIDs          map[string]bool
	lastResent         es.Error
}

// link gives the error its keys and its place among the attempts. Stored is the same error from an earlier run, or zero.
func (a *attempts) link(e *es.Error, row errorRow, stored es.Error) {
	if row.Service != a.service || row.MessageID != a.messageID || row.MessageID == "" {
		*a = attempts{service: row.Service, messageID: row.MessageID, reportIDs: map[string]bool{}}
	}
	e.Keys = identity.Keys(*e, "")
	// jEAP keeps only a message's latest position, and not its timestamp, so it cannot tell which record failed.
	e.Keys.Original = uuid.Nil
	// When a send fails, jEAP marks the error as resent and goes on with a copy of it.
	copied := a.reportIDs[row.ReportID]
	a.reportIDs[row.ReportID] = true
	e.Keys.Report = identity.Report(row.ReportID, "", es.Record{})
	if copied || row.ReportID == "" {
		e.Keys.Report = uniqueReportKey(*e)
	}
	e.FirstID, e.FirstOffset, e.Attempt = e.ID, e.Event.Offset, 1
	switch previous := a.lastResent; {
	case stored.Attempt > 0: // jEAP may have deleted the earlier attempts since
		e.FirstID, e.Attempt, e.Retries = stored.FirstID, stored.Attempt, stored.Retries
	case previous.ID == uuid.Nil:
	case copied:
		e.FirstID, e.PreviousID, e.Attempt, e.Retries = previous.FirstID, previous.ID, previous.Attempt, previous.Retries
	default:
		e.FirstID, e.PreviousID, e.Attempt = previous.FirstID, previous.ID, previous.Attempt+1
		if previous.State == es.TemporaryRetried {
			e.Retries = previous.Retries + 1
		}
	}
	if resent(e.State) {
		a.lastResent = *e
	}
}

// uniqueReportKey is the Keys.Report of an error whose report belongs to another.
func uniqueReportKey(e es.Error) uuid.UUID {
	return identity.Report("jEAP's error "+e.ID.String(), "", es.Record{})
}

// add stores new errors, each with its candidate at the same index.
func (r *run) add(ctx context.Context, errs []es.Error, candidates []grouping.Candidate) error {
	if len(errs) == 0 {
		return nil
	}
	groups := mapped(candidates, func(c grouping.Candidate) es.Group { return c.Group })
	if err := r.resolveAliases(ctx, groups); err != nil {
		return err
	}
	for i, g := range groups {
		if g != candidates[i].Group {
			candidates[i] = grouping.Candidate{Group: g}
		}
	}
	assignment, err := r.Groups.Assign(ctx, candidates)
	if err != nil {
		return err
	}
	batch := p.Batch{Errors: errs}
	for i := range errs {
		assignment.Apply(i, &errs[i], &batch)
	}
	added, err := r.Store.Add(ctx, batch)
	if err == nil {
		err = assignment.WidenTitles(ctx, added)
	}
	if err != nil || len(added) == len(batch.Errors) {
		return err
	}
	// Intake has already stored some of these reports. jEAP's errors have a state, a task and links of their own, so both stay.
	var duplicates p.Batch
	for i, e := range batch.Errors {
		if !slices.Contains(added, e.ID) {
			e.Keys.Report, e.Warnings = uniqueReportKey(e), append(e.Warnings, "Another error holds the same report.")
			assignment.Apply(i, &e, &duplicates)
			duplicates.Errors = append(duplicates.Errors, e)
		}
	}
	added, err = r.Store.Add(ctx, duplicates)
	r.duplicates += len(added)
	return err
}

// applyJEAPChanges takes over what jEAP has done since an earlier run, and reports whether there was any.
// States only move forward, so nothing that was done here is undone.
func applyJEAPChanges(ours *es.Error, theirs es.Error) bool {
	state, taskID := ours.State, ours.TaskID
	if ours.TaskID == uuid.Nil {
		ours.TaskID = theirs.TaskID
	}
	sameTask := ours.TaskID == theirs.TaskID
	switch {
	case state.Unresolved() && !theirs.State.Unresolved():
		ours.State, ours.DueAt, ours.Setback = theirs.State, theirs.DueAt, es.Setback{}
		ours.ResolvedAt, ours.Resend, ours.ClosingReason = theirs.ResolvedAt, theirs.Resend, theirs.ClosingReason
		if !sameTask {
			closeTask(ours)
		}
	case state.Unresolved() && theirs.State == es.Permanent && sameTask && state != es.Permanent:
		ours.State, ours.DueAt, ours.Setback = es.Permanent, time.Time{}, es.Setback{}
	case state.Final() && !theirs.State.Final() && ours.TaskID != taskID:
		closeTask(ours)
	case !state.Unresolved() && theirs.State.Final() && sameTask:
		_ = ours.Apply(es.TaskClosed, theirs.ResolvedAt) // refused if it is closed here too
	}
	return ours.State != state || ours.TaskID != taskID
}

// closeTask makes a resolved error wait for the closing of a task that is still open.
func closeTask(e *es.Error) {
	e.DueAt = e.ResolvedAt
	if resent(e.State) {
		e.State = es.ResolveOnManualTask
	} else {
		e.State = es.DeleteOnManualTask
	}
}

// markResent lets intake find the resends that may yet fail again. A Store counts an error as resent once it has been leased.
func (r *run) markResent(ctx context.Context, ids []uuid.UUID) error {
	marked, err := r.Store.FindResent(ctx, p.ResentKeys{IDs: ids})
	for _, e := range marked {
		ids = slices.DeleteFunc(ids, func(id uuid.UUID) bool { return id == e.ID })
	}
	if err == nil && len(ids) > 0 {
		_, err = r.Store.Lease(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, ids...)}}, time.Microsecond)
	}
	return err
}

func (r *run) progress() {
	if r.read == r.total || time.Since(r.shown) >= 2*time.Second {
		r.shown = time.Now()
		r.printf("%d of %d errors: %d new, %d brought up to date", r.read, r.total, r.added, r.updated)
	}
}
