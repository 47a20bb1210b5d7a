package operator

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/resending"
	p "github.com/ehs/ehs/persistence"
)

// This file holds the apply functions of the Actions, except that of erasing.

var errObserving = conflict("Nothing was sent: %v.", resending.ErrObserving)

func (o Operator) resend(ctx context.Context, errs []es.Error, reason string) (results, error) {
	early, err := o.notInTurn(ctx, errs)
	errs = slices.DeleteFunc(slices.Clone(errs), func(e es.Error) bool { _, found := early[e.ID]; return found })
	if err != nil || len(errs) == 0 {
		return results{byError: early}, err
	}
	edit, err := o.editorOf(ctx, o.operation, errs)
	if err != nil {
		return results{byError: early}, err
	}
	done, err := o.send(ctx, errs, reason, edit)
	maps.Copy(done.byError, early)
	return done, err
}

// notInTurn returns results for an operation's errors that are behind another with their key. They wait for it,
// unless it needs an operator and the operation has nothing to do with it.
func (o Operator) notInTurn(ctx context.Context, errs []es.Error) (map[uuid.UUID]result, error) {
	if o.operation.ID == uuid.Nil {
		return nil, nil
	}
	blockers, err := o.Sender.Blockers(ctx, errs)
	if err != nil || len(blockers) == 0 {
		return nil, err
	}
	var ids, previous []uuid.UUID
	for _, blocker := range blockers {
		ids, previous = append(ids, blocker.ID), append(previous, blocker.PreviousID)
	}
	pending, errPending := o.Store.FindItems(ctx, p.Query{Filter: p.Filter{
		p.Is(p.OperationID, o.operation.ID), p.Is(p.ID, ids...), p.Is(p.State, es.ItemPending),
	}})
	resent, err := o.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, previous...), p.Is(p.OperationID, o.operation.ID)}})
	own := slices.Concat(mapped(pending, func(item es.Item) uuid.UUID { return item.ErrorID }), idsOf(resent))
	early := map[uuid.UUID]result{}
	for id, blocker := range blockers {
		early[id] = result{waits: resending.Behind, stuck: blocker.State.Open() && !slices.Contains(own, blocker.ID)}
		if blocker.State.Open() && !slices.Contains(own, blocker.ID) && !slices.Contains(own, blocker.PreviousID) {
			early[id] = result{refusal: conflict("An earlier message with its key needs an operator first.")}
		}
	}
	if err := cmp.Or(errPending, err); err != nil {
		return nil, err
	}
	return early, nil
}

func (o Operator) send(ctx context.Context, errs []es.Error, reason string, edit resending.Editor) (results, error) {
	attempts, err := o.deliver(ctx, resending.Request{
		Query: p.Query{Filter: p.Filter{p.Is(p.ID, idsOf(errs)...)}, OrderBy: p.FirstOffset}, Edit: edit, Operation: o.operation,
		Audit: func(e es.Error) es.AuditEntry {
			if e.Edited != nil {
				return o.auditEntry(es.ActionEditAndResend, e, reason)
			}
			return o.auditEntry(es.ActionResend, e, reason)
		},
	})
	if errors.Is(err, resending.ErrObserving) {
		return succeeded(nil), errObserving
	}
	done := succeeded(nil)
	for _, attempt := range attempts {
		switch id := attempt.Error.ID; {
		case attempt.Err == nil:
			done.byError[id] = result{}
		case attempt.NotEdited && Is(attempt.Err, Unavailable):
			err = cmp.Or(err, attempt.Err)
		case attempt.NotEdited && o.operation.ID != uuid.Nil: // the reason can name a map's key, which an item would show to all
			done.byError[id] = result{refusal: errUnfit}
		case attempt.NotEdited:
			done.byError[id] = result{refusal: attempt.Err}
		case resending.Early(attempt.Err):
			done.byError[id] = result{waits: attempt.Err.Error()}
		case resending.Refused(attempt.Err):
			done.byError[id] = result{refusal: conflict("The resend was refused: %v", attempt.Err)}
		default:
			err = cmp.Or(err, Refuse(Unavailable, "The broker did not confirm the resend: %v", attempt.Err))
		}
	}
	return done, err
}

// deliver is the Sender's Send, but leaves the recording to o.recording where it can.
func (o Operator) deliver(ctx context.Context, request resending.Request) (attempts []resending.Result, err error) {
	if o.recording == nil {
		return o.Sender.Send(ctx, request)
	}
	known := make(chan struct{})
	o.recording.Go(func() error {
		delivered := false
		request.Delivered = func(results []resending.Result) {
			attempts, delivered = results, true
			close(known)
		}
		results, errSend := o.Sender.Send(ctx, request)
		if delivered {
			return errSend
		}
		attempts, err = results, errSend
		close(known)
		return nil
	})
	<-known
	return attempts, err
}

func (o Operator) close(ctx context.Context, errs []es.Error, reason string) (results, error) {
	var batch p.Batch
	for _, e := range errs {
		if err := e.Apply(es.Closed, o.Now()); err != nil {
			return results{}, err
		}
		e.ClosingReason = reason
		batch.Errors, batch.Audit = append(batch.Errors, e), append(batch.Audit, o.auditEntry(es.ActionClose, e, reason))
	}
	updated, err := o.Store.Update(ctx, batch)
	return succeeded(updated), err
}

func (o Operator) reopen(ctx context.Context, errs []es.Error, reason string) (results, error) {
	filter := p.Filter{p.Is(p.ID, idsOf(errs)...), p.Is(p.Erased, false)}
	errs, err := o.Store.Find(ctx, p.Query{Filter: filter, Content: true, MaxBytes: maxReadBytes})
	if err != nil {
		return results{}, err
	}
	if err := o.reopenGroups(ctx, errs); err != nil {
		return results{}, err
	}
	var batch p.Batch
	for _, old := range errs {
		e := intake.Reopened(old, "An operator reopened it.", o.Now())
		batch.Errors, batch.Audit = append(batch.Errors, e), append(batch.Audit, o.auditEntry(es.ActionReopen, e, reason))
	}
	added, err := o.eraser().Add(ctx, batch, nil)
	if err != nil {
		return results{}, err
	}
	done := succeeded(nil)
	for _, e := range batch.Errors {
		if slices.Contains(added, e.ID) {
			done.byError[e.PreviousID] = result{successor: e.ID}
		} else {
			done.byError[e.PreviousID] = result{refusal: conflict("This error has been reopened already."), alreadyDone: true}
		}
	}
	if o.operation.ID != uuid.Nil && len(added) < len(errs) {
		if err := o.countEarlierReopenings(ctx, errs, done); err != nil {
			return results{}, err
		}
	}
	return done, nil
}

// countEarlierReopenings marks as done what an instance had reopened for this operation before it died.
// The audit entries that show this are on the new errors, where the operation's runner does not look.
func (o Operator) countEarlierReopenings(ctx context.Context, errs []es.Error, done results) error {
	attempts, err := o.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.Erased, false), attemptsOf(errs...)}})
	attempts = slices.DeleteFunc(attempts, func(e es.Error) bool { return !done.byError[e.PreviousID].alreadyDone })
	filter := p.Filter{p.Is(p.ErrorID, idsOf(attempts)...), p.Is(p.OperationID, o.operation.ID)}
	entries, errAudit := o.Store.FindAudit(ctx, p.Query{Filter: filter})
	for _, e := range attempts {
		if slices.ContainsFunc(entries, func(entry es.AuditEntry) bool { return entry.ErrorID == e.ID }) {
			done.byError[e.PreviousID] = result{successor: e.ID}
		}
	}
	return cmp.Or(err, errAudit)
}

// attemptsOf matches the errors, and all other errors of their messages in the same service.
func attemptsOf(errs ...es.Error) p.Condition {
	firsts := mapped(errs, func(e es.Error) uuid.UUID { return cmp.Or(e.FirstID, e.ID) })
	return p.Any(p.Is(p.FirstID, firsts...), p.Is(p.ID, idsOf(errs)...))
}
