package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// OperationRequest asks for an action on all errors that match a filter.
type OperationRequest struct {
	Action es.Action
	// Filter holds Parameters.
	Filter url.Values
	// All allows a Filter that leaves no error out, which a script's unset variable can also cause.
	All bool
	// Confirmed starts the operation once its errors are found. Otherwise it waits for the command start.
	Confirmed bool
	// Repair makes a resend change each message.
	Repair *Repair
	Terms

	// subject is the error whose edit is the replacement, or gave the Repair.
	replacement *replacement
	subject     es.Error
}

// Prepare creates an operation, and fixes its set of errors: those that match now, and that the action applies to.
func (o Operator) Prepare(ctx context.Context, r OperationRequest) (Operation, error) {
	change, err := o.newOperation(ctx, r)
	if err != nil {
		return Operation{}, err
	}
	if _, err := o.runner().Save(ctx, change); err != nil {
		return Operation{}, err
	}
	return o.collectForAWhile(ctx, change.Operation)
}

// collectForAWhile finds most sets at once. The runner goes on with the others.
func (o Operator) collectForAWhile(ctx context.Context, op es.Operation) (_ Operation, err error) {
	scan, end := o.Memory.Scans.Begin(ctx)
	defer end()
	for start := time.Now(); op.State == es.OperationCollecting && time.Since(start) < o.SearchTime && err == nil; {
		op, err = o.loadOperation(ctx, op.ID)
		if err == nil && op.State == es.OperationCollecting {
			err = o.runner().Collect(scan, op)
		}
	}
	if Is(err, Unavailable) && op.Repair != nil { // the runner goes on with the trial, once the registry answers
		op.Obstacle = err.Error()
	} else if err != nil && !errors.Is(err, jobs.ErrBusy) {
		return Operation{}, err
	}
	return o.describeOperation(ctx, op)
}

// action returns the request's action, and its repair as it is stored.
func (r OperationRequest) action() (a Action, repair []byte, _ error) {
	a, err := ActionNamed(es.Action(strings.ToLower(strings.TrimSpace(string(r.Action)))))
	stored := storedRepair{Repair: *cmp.Or(r.Repair, &Repair{}), Replacement: r.replacement}
	switch {
	case err != nil || r.Repair == nil && r.replacement == nil:
		return a, nil, err
	case !a.Sends:
		return a, nil, invalid("Only a resend takes a repair.")
	case r.Repair != nil && r.Repair.steps() == 0:
		return a, nil, invalid("The repair is empty. Give it a step, or leave it out to resend the originals.")
	}
	return repairAction(), payload.JSON(stored), stored.Repair.check()
}

// newOperation checks the request, and returns the operation with its audit entries.
func (o Operator) newOperation(ctx context.Context, r OperationRequest) (change p.OperationChange, _ error) {
	a, repair, errAction := r.action()
	filter, errSpelling := o.respell(ctx, r.Filter, access.View)
	f, errFilter := o.parseFilter(filter, o.Now())
	s, errSearch := o.search(f.Filter, o.permissionsFor(a)...)
	services, errServices := o.servicesFor(a)
	if err := cmp.Or(errAction, errSpelling, errFilter, checkBreadth(a, f, r.All), errSearch, errServices); err != nil {
		return change, err
	}
	op := es.Operation{
		ID: uuid.Must(uuid.NewV7()), Action: a.Name, State: es.OperationCollecting, User: text.Name(o.Name), Services: services,
		Description: o.withGroupName(ctx, f.describe(), r.Filter.Get("group")), CreatedAt: o.Now(),
		Authors: o.identities(), Repair: repair,
	}
	if a.Sends {
		if o.Sender.ObserveOnly {
			return change, errObserving
		}
		op.Rate, op.Guard.Tolerance = defaultResendRate, defaultTolerance
	}
	a.NeedsReason = a.NeedsReason && r.Confirmed // a draft can get its reason at its start
	stored, err := json.Marshal(collection{Filter: filter, Principal: o.Principal, Identity: o.Identity, Confirmed: r.Confirmed})
	if err := cmp.Or(err, r.applyTo(&op, a)); err != nil {
		return change, err
	}
	op.Collection, o.operation.ID = stored, op.ID
	change.Operation = op
	// These show on the error's page, and let its erasure find the operation.
	if r.replacement != nil {
		change.Audit = append(change.Audit, o.auditEntry(es.ActionPropose, r.subject, "an edit"))
	} else if r.subject.ID != uuid.Nil {
		change.Audit = append(change.Audit, o.auditEntry(es.ActionViewMessage, r.subject, "to derive a repair"))
	}
	if len(s.payloads) > 0 {
		change.Audit = append(change.Audit, o.auditEntry(es.ActionSearchPayloads, es.Error{}, op.Description))
	}
	return change, nil
}

// checkBreadth refuses a filter that may select far more than was meant.
func checkBreadth(a Action, f parsedFilter, all bool) error {
	switch {
	case f.tooWide != nil || len(f.words) > 0:
		return f.tooWide
	case a.Irreversible != "":
		return invalid("%s needs a filter.", a.Irreversible)
	case !all:
		return invalid("No filter narrows this operation, so it would apply to every error. Give a filter in the URL, or all=true.")
	}
	return nil
}

// servicesFor returns the services for which the operator has all the permissions that the action needs. None means all.
func (o Operator) servicesFor(a Action) ([]string, error) {
	var named []string
	permissions := o.permissionsFor(a)
	for _, permission := range permissions {
		services, _ := o.Scope(permission)
		named = union(named, services)
	}
	allowed := slices.DeleteFunc(slices.Clone(named), func(service string) bool {
		return slices.ContainsFunc(permissions, func(permission access.Permission) bool { return !o.May(permission, service) })
	})
	if len(named) > 0 && len(allowed) == 0 {
		return nil, Refuse(Forbidden, "There is no service for which you have all of %q.", permissions)
	}
	return allowed, nil
}

// withGroupName replaces a problem's id, which tells a reader nothing. The title is left out, since it can hold personal data.
func (o Operator) withGroupName(ctx context.Context, description, groupID string) string {
	id, err := uuid.Parse(groupID)
	if err != nil {
		return description
	}
	g, err := o.loadGroup(ctx, id, access.View)
	if err != nil {
		return description
	}
	name := strings.Join(strings.Fields(g.Service+" "+g.MessageType+" "+g.Code), " · ")
	return strings.Replace(description, "group "+id.String(), "problem "+name, 1)
}
