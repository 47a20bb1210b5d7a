package operator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// Action declares something to do with errors, one at a time or in an operation.
// Its checks, its route, its entry in the OpenAPI document and the UI's buttons and forms follow from that.
type Action struct {
	Name        es.Action
	Permission  access.Permission
	AppliesTo   func(es.State) bool
	NeedsReason bool
	// Sends gives its operations a preflight, a default rate and waves. A service that only observes refuses it.
	Sends bool
	// ReachesCopies means that it also changes the other errors that hold the same message, whatever their state.
	ReachesCopies bool
	// Irreversible, if set, names the action as a sentence's subject. Its operations then need a filter, and the UI warns of it.
	Irreversible string

	// Summary stands in the OpenAPI document, and Past in the UI's audit trail.
	Summary, Past string
	// Question and Note are the UI's confirmation for one error. Without a Question it asks for none.
	Question, Note string
	// BulkNote is part of the UI's confirmation for an operation.
	BulkNote string
	// Key is its keyboard shortcut, if any.
	Key string

	// apply gets errors that it applies to, without their content, and stores an audit entry with each change.
	apply func(o Operator, ctx context.Context, errs []es.Error, reason string) (results, error)
}

// Actions returns all actions, in the order in which the UI offers them.
func Actions() []Action {
	const nameNoPerson = " The reason stays in the audit trail, so name no person in it."
	return []Action{{
		Name: es.ActionResend, Permission: access.Resend, AppliesTo: es.State.Unresolved, apply: Operator.resend, Sends: true,
		Summary: "Resend an unresolved error now", Past: "resent", Question: "Resend this message?", Key: "r",
		BulkNote: "Each message goes back to its topic and partition, each key's in their order.",
	}, {
		Name: es.ActionClose, Permission: access.Close, AppliesTo: es.State.Unresolved, apply: Operator.close, NeedsReason: true,
		Summary: "Close an unresolved error", Past: "closed", Question: "Close without a resend?", Key: "c",
		BulkNote: "They are not resent. You can reopen them later.",
	}, {
		Name: es.ActionReopen, Permission: access.Close, AppliesTo: isClosed, apply: Operator.reopen,
		Summary: "Reopen a closed error as a new one", Past: "reopened",
	}, {
		Name: es.ActionErase, Permission: access.Erase, AppliesTo: anyState, apply: Operator.erase, NeedsReason: true,
		ReachesCopies: true, Irreversible: "Erasing",
		Summary: "Erase an error's message wherever it is held", Past: "erased", Question: "Erase for good?",
		Note: "The message is removed from all its attempts and from other services' errors, and is never resent or stored again." +
			nameNoPerson,
		BulkNote: "It covers every state, every attempt, and other services' errors of the same messages." + nameNoPerson,
	}}
}

func isClosed(s es.State) bool { return StateKind(s) == "closed" }
func anyState(es.State) bool   { return true }

// repairAction is that of a resend which changes its messages. It has no route and no button of its own.
func repairAction() Action {
	a := Actions()[0]
	a.Name = es.ActionEditAndResend
	return a
}

// permissionsFor returns all that an operation with the action needs.
func (b *Backend) permissionsFor(a Action) []access.Permission {
	all := []access.Permission{a.Permission, access.View}
	if a.Name == es.ActionEditAndResend {
		all = append(all, access.EditPayload)
		if b.Masker.Redactor != nil { // a count or a refusal could tell what is masked
			all = append(all, access.Unmask)
		}
	}
	return all
}

// ActionOf returns an operation's action.
func ActionOf(name es.Action) (Action, error) {
	if name == es.ActionEditAndResend {
		return repairAction(), nil
	}
	return ActionNamed(name)
}

// ActionNamed returns one of the Actions.
func ActionNamed(name es.Action) (Action, error) {
	for _, a := range Actions() {
		if a.Name == name {
			return a, nil
		}
	}
	return Action{}, invalid("%q is no action. Use %s.", text.Name(string(name)), ListActions(func(Action) bool { return true }))
}

// ListActions returns the names of the chosen actions as prose, such as "resend, close or erase".
func ListActions(chosen func(Action) bool) string {
	var names []string
	for _, a := range Actions() {
		if chosen(a) {
			names = append(names, string(a.Name))
		}
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " or " + names[last]
	}
	return strings.Join(names, "")
}

// AppliesToSome reports whether the action applies to any error that the filter state can find with these values.
func (a Action) AppliesToSome(stateFilter []string) bool {
	states, _ := parseStates(text.List(strings.Join(stateFilter, ",")))
	return len(states) == 0 || slices.ContainsFunc(states, a.AppliesTo)
}

func (a Action) check(e es.Error) error {
	if e.Erased {
		return conflict("This error has been erased.")
	}
	if !a.AppliesTo(e.State) {
		return conflict("This error is already %s, so nothing was done.", StateKind(e.State))
	}
	return nil
}

// checkOne is check, and names whoever has dealt with the error.
func (o Operator) checkOne(ctx context.Context, a Action, e es.Error) error {
	refusal := a.check(e)
	if refusal == nil {
		return nil
	}
	changes := p.Is(p.Action, es.ActionResend, es.ActionEditAndResend, es.ActionClose, es.ActionErase)
	return conflict("%s%s", refusal.Error(), o.whoLastActed(ctx, p.Is(p.ErrorID, e.ID), changes))
}

// checkReason returns the reason as it is stored.
func checkReason(given string, required bool) (string, error) {
	reason := Trim(given)
	if reason == "" && required {
		return "", invalid("Give a reason, for the audit trail.")
	}
	return reason, CheckLength("reason", reason, MaxReason)
}

// results are what an action did with some errors.
type results struct {
	// byError has no entry for an error that someone else was changing at the time.
	byError    map[uuid.UUID]result
	copiesLeft int
}

// result is what an action did with one error.
type result struct {
	// refusal is nil if it succeeded.
	refusal error
	// waits says why an operation has to come back to it later, and stuck that only an operator can end that.
	waits string
	stuck bool
	// alreadyDone means that it was refused only because someone else had done it.
	alreadyDone bool
	// successor is the error that takes its place, if any.
	successor uuid.UUID
}

func succeeded(ids []uuid.UUID) results {
	done := results{byError: map[uuid.UUID]result{}}
	for _, id := range ids {
		done.byError[id] = result{}
	}
	return done
}

// Effect is what an action on one error has left behind.
type Effect struct {
	// ErrorID is the error acted on, or the new one that takes its place.
	ErrorID uuid.UUID
	Erased
}

// Act applies one of the Actions to one error.
func (o Operator) Act(ctx context.Context, name es.Action, id uuid.UUID, reason string) (Effect, error) {
	a, err := ActionNamed(name)
	if err != nil {
		return Effect{}, err
	}
	return o.act(ctx, a, id, reason)
}

// CloseWithOptionalReason closes one error, for clients of an API in which that needs no reason.
func (o Operator) CloseWithOptionalReason(ctx context.Context, id uuid.UUID, reason string) error {
	a, _ := ActionNamed(es.ActionClose)
	a.NeedsReason = false
	_, err := o.act(ctx, a, id, reason)
	return err
}

func (o Operator) act(ctx context.Context, a Action, id uuid.UUID, reason string) (Effect, error) {
	e, errLoad := o.load(ctx, id, false, a.Permission)
	reason, errReason := checkReason(reason, a.NeedsReason)
	if err := cmp.Or(errLoad, errReason); err != nil {
		return Effect{}, err
	}
	if err := o.checkOne(ctx, a, e); err != nil {
		return Effect{}, err
	}
	if o.Approval.Covers(a.Name, 1) {
		return Effect{}, o.proposeOne(ctx, e, OperationRequest{Action: a.Name, Terms: Terms{Reason: reason}})
	}
	done, err := o.applyWithRetry(ctx, a, []es.Error{e}, reason)
	return Effect{cmp.Or(done.byError[id].successor, id), Erased{done.copiesLeft}}, o.finishOne(ctx, e, done, err)
}

// applyWithRetry tries again those errors that changed meanwhile and that the action still applies to, such as one that got its task.
func (o Operator) applyWithRetry(ctx context.Context, a Action, errs []es.Error, reason string) (results, error) {
	if !a.Sends {
		defer o.Sender.Wake(ctx, errs)
	}
	done := succeeded(nil)
	for range 4 {
		more, err := a.apply(o, ctx, errs, reason)
		maps.Copy(done.byError, more.byError)
		done.copiesLeft += more.copiesLeft
		left := slices.DeleteFunc(idsOf(errs), func(id uuid.UUID) bool { _, hasResult := done.byError[id]; return hasResult })
		if err != nil || len(left) == 0 {
			return done, err
		}
		errs, err = o.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, left...)}})
		errs = slices.DeleteFunc(errs, func(e es.Error) bool { return a.check(e) != nil })
		if err != nil || len(errs) == 0 {
			return done, err
		}
	}
	return done, nil
}

// finishOne updates the error's problem after an action, and returns why the action failed, if it did.
func (o Operator) finishOne(ctx context.Context, e es.Error, done results, err error) error {
	r, hasResult := done.byError[e.ID]
	if !hasResult {
		r.refusal = conflict("Someone else is dealing with this error, or has just done so. Nothing was done.")
	}
	return cmp.Or(err, r.refusal, o.closeGroups(ctx, []es.Error{e}))
}
