package operator

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/resending"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// action is something to do with errors, one at a time or in bulk.
type action struct {
	permission  access.Permission
	applies     func(es.State) bool
	needsReason bool
	// apply returns nil or a Refusal for each error that it settled. One that someone else is busy with has no entry.
	// Erasing has none, since it goes beyond the errors that it is given.
	apply func(o Operator, ctx context.Context, errs []es.Error, reason string) (results, error)
}

type results map[uuid.UUID]error

func actionOf(name es.Action) (action, error) {
	a, known := map[es.Action]action{
		es.ActionResend: {access.Resend, es.State.Unresolved, false, Operator.resend},
		es.ActionClose:  {access.Close, es.State.Unresolved, true, Operator.close},
		es.ActionReopen: {access.Close, func(s es.State) bool { return StateKind(s) == "closed" }, false, Operator.reopen},
		es.ActionErase:  {access.Erase, func(es.State) bool { return true }, true, nil},
	}[name]
	if !known {
		return a, invalid("%q is no action. Use resend, close, reopen or erase.", text.Name(string(name)))
	}
	return a, nil
}

func (a action) reason(given string) (string, error) {
	if given = strings.TrimSpace(text.Clean(given)); given == "" && a.needsReason {
		return "", invalid("Give a reason, for the audit trail.")
	}
	return given, checkLength("reason", given, MaxReason)
}

func (a action) check(e es.Error) error {
	if e.Erased {
		return conflict("This error has been erased.")
	}
	if !a.applies(e.State) {
		return conflict("This error is already %s, so nothing was done.", StateKind(e.State))
	}
	return nil
}

var (
	errBusy      = conflict("Someone else is dealing with this error, or has just done so. Nothing was done.")
	errObserving = conflict("Nothing was sent: %v.", resending.ErrObserving)
	errReopened  = conflict("This error has been reopened already.")
)

// Act resends, closes, reopens or erases one error.
func (o Operator) Act(ctx context.Context, name es.Action, id uuid.UUID, reason string) error {
	if name == es.ActionErase {
		_, err := o.Erase(ctx, id, reason)
		return err
	}
	a, e, reason, err := o.checkAction(ctx, name, id, reason)
	if err != nil {
		return err
	}
	done, err := o.insist(ctx, a, []es.Error{e}, reason)
	return o.outcome(ctx, []es.Error{e}, done, err)
}

// checkAction returns the action, the error and the reason as it is stored, if the operator may do that to it.
func (o Operator) checkAction(ctx context.Context, name es.Action, id uuid.UUID, given string) (a action, e es.Error, reason string, err error) {
	if a, err = actionOf(name); err != nil {
		return a, e, "", err
	}
	if e, err = o.load(ctx, id, false, a.permission); err != nil {
		return a, e, "", err
	}
	reason, err = a.reason(given)
	return a, e, reason, cmp.Or(err, a.check(e))
}

// insist applies the action again to errors that changed meanwhile and still suit it, as one does when it gets its task.
func (o Operator) insist(ctx context.Context, a action, errs []es.Error, reason string) (results, error) {
	done := results{}
	for range 4 {
		more, err := a.apply(o, ctx, errs, reason)
		maps.Copy(done, more)
		left := slices.DeleteFunc(mapped(errs, idOf), func(id uuid.UUID) bool { _, settled := done[id]; return settled })
		if err != nil || len(left) == 0 {
			return done, err
		}
		errs, err = o.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, left...)}})
		if errs = slices.DeleteFunc(errs, func(e es.Error) bool { return a.check(e) != nil }); err != nil || len(errs) == 0 {
			return done, err
		}
	}
	return done, nil
}

func (o Operator) outcome(ctx context.Context, errs []es.Error, done results, err error) error {
	for _, e := range errs {
		if result, settled := done[e.ID]; settled {
			err = cmp.Or(err, result)
		} else {
			err = cmp.Or(err, errBusy)
		}
	}
	return cmp.Or(err, o.closeGroups(ctx, errs))
}

func (o Operator) withAttempts(ctx context.Context, errs []es.Error) ([]es.Error, error) {
	firsts := mapped(errs, func(e es.Error) uuid.UUID { return cmp.Or(e.FirstID, e.ID) })
	return o.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.Erased, false), p.Any(p.Is(p.FirstID, firsts...), p.Is(p.ID, mapped(errs, idOf)...))}})
}

func (o Operator) resend(ctx context.Context, errs []es.Error, reason string) (results, error) {
	return o.send(ctx, errs, es.ActionResend, reason, nil)
}

func (o Operator) send(ctx context.Context, errs []es.Error, name es.Action, reason string, edited *es.Record) (results, error) {
	outcomes, err := o.Sender.Send(ctx, resending.Request{
		Query:  p.Query{Filter: p.Filter{p.Is(p.ID, mapped(errs, idOf)...)}, OrderBy: p.FirstOffset},
		Audit:  func(e es.Error) es.AuditEntry { return o.entry(name, e, reason) },
		Edited: edited, Operation: o.operation,
	})
	if errors.Is(err, resending.ErrObserving) {
		return nil, errObserving
	}
	done := results{}
	for _, outcome := range outcomes {
		switch id := outcome.Error.ID; {
		case outcome.Err == nil:
			done[id] = nil
		case resending.Refused(outcome.Err):
			done[id] = conflict("The resend was refused: %v", outcome.Err)
		default:
			err = cmp.Or(err, Refuse(Unavailable, "Kafka did not confirm the resend: %v", outcome.Err))
		}
	}
	return done, err
}

func (o Operator) close(ctx context.Context, errs []es.Error, reason string) (results, error) {
	var batch p.Batch
	for _, e := range errs {
		if err := e.Apply(es.Closed, o.Now()); err != nil {
			return nil, err
		}
		e.ClosingReason = reason
		batch.Errors, batch.Audit = append(batch.Errors, e), append(batch.Audit, o.entry(es.ActionClose, e, reason))
	}
	return o.update(ctx, batch)
}

func (o Operator) update(ctx context.Context, batch p.Batch) (results, error) {
	updated, err := o.Store.Update(ctx, batch)
	done := results{}
	for _, id := range updated {
		done[id] = nil
	}
	return done, err
}

func (o Operator) reopen(ctx context.Context, errs []es.Error, reason string) (results, error) {
	errs, err := o.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, mapped(errs, idOf)...), p.Is(p.Erased, false)}, Content: true, MaxBytes: 8 << 20})
	if err = cmp.Or(err, o.reopenGroups(ctx, errs)); err != nil {
		return nil, err
	}
	var batch p.Batch
	for _, old := range errs {
		e := resending.Reopened(old, "An operator reopened it.", o.Now())
		batch.Errors, batch.Audit = append(batch.Errors, e), append(batch.Audit, o.entry(es.ActionReopen, e, reason))
	}
	added, err := o.eraser().Add(ctx, batch, nil)
	if err != nil {
		return nil, err
	}
	done := results{}
	for _, e := range batch.Errors {
		if done[e.PreviousID] = nil; !slices.Contains(added, e.ID) {
			done[e.PreviousID] = errReopened
		}
	}
	if o.operation == uuid.Nil || len(added) == len(errs) {
		return done, nil
	}
	// An instance that died may have reopened them for this operation. Its audit entries are on the new errors.
	attempts, err := o.withAttempts(ctx, errs)
	attempts = slices.DeleteFunc(attempts, func(e es.Error) bool { return done[e.PreviousID] == nil })
	trail, untraced := o.Store.FindAudit(ctx, p.Query{Filter: p.Filter{p.Is(p.ErrorID, mapped(attempts, idOf)...), p.Is(p.OperationID, o.operation)}})
	if err = cmp.Or(err, untraced); err != nil {
		return nil, err
	}
	for _, e := range attempts {
		if slices.ContainsFunc(trail, func(a es.AuditEntry) bool { return a.ErrorID == e.ID }) {
			done[e.PreviousID] = nil
		}
	}
	return done, nil
}
