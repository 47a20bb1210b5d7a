package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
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
	Terms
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
	// Most sets are found at once. The runner goes on with the others.
	op := change.Operation
	for start := time.Now(); op.State == es.OperationCollecting && time.Since(start) < o.SearchTime && err == nil; {
		op, err = o.loadOperation(ctx, op.ID)
		if err == nil && op.State == es.OperationCollecting {
			err = o.runner().Collect(ctx, op)
		}
	}
	if err != nil {
		return Operation{}, err
	}
	return o.describeOperation(ctx, op)
}

// newOperation checks the request, and returns the operation with its audit entries.
func (o Operator) newOperation(ctx context.Context, r OperationRequest) (change p.OperationChange, _ error) {
	a, errAction := ActionNamed(es.Action(strings.ToLower(strings.TrimSpace(string(r.Action)))))
	filter, errSpelling := o.respell(ctx, r.Filter, access.View)
	f, errFilter := o.parseFilter(filter, o.Now())
	s, errSearch := o.search(f.Filter, a.Permission, access.View)
	services, errServices := o.servicesFor(a)
	if err := cmp.Or(errAction, errSpelling, errFilter, checkBreadth(a, f, r.All), errSearch, errServices); err != nil {
		return change, err
	}
	op := es.Operation{
		ID: uuid.Must(uuid.NewV7()), Action: a.Name, State: es.OperationCollecting, User: text.Name(o.Name), Services: services,
		Description: o.withGroupName(ctx, f.describe(), r.Filter.Get("group")), CreatedAt: o.Now(),
	}
	if a.Sends {
		if o.Sender.ObserveOnly {
			return change, errObserving
		}
		op.Rate, op.Guard.Tolerance = defaultResendRate, defaultTolerance
	}
	a.NeedsReason = a.NeedsReason && r.Confirmed // a draft can get its reason at its start
	stored, err := json.Marshal(collection{Filter: filter, Principal: o.Principal, Confirmed: r.Confirmed})
	if err := cmp.Or(err, r.applyTo(&op, a)); err != nil {
		return change, err
	}
	op.Collection, o.operation.ID = stored, op.ID
	change.Operation = op
	if len(s.payloads) > 0 {
		change.Audit = append(change.Audit, o.auditEntry(es.ActionSearchPayloads, es.Error{}, op.Description))
	}
	if r.Confirmed {
		change.Audit = append(change.Audit, o.commandEntry(es.ActionStartOperation, op))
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

// servicesFor returns the services whose errors the operator may both view and apply the action to. None means all.
func (o Operator) servicesFor(a Action) ([]string, error) {
	viewed, _ := o.Scope(access.View)
	acted, _ := o.Scope(a.Permission)
	both := slices.DeleteFunc(slices.Concat(viewed, acted), func(service string) bool {
		return !o.May(access.View, service) || !o.May(a.Permission, service)
	})
	if len(viewed)+len(acted) > 0 && len(both) == 0 {
		return nil, Refuse(Forbidden, "There is no service for which you have both %q and %q.", access.View, a.Permission)
	}
	return both, nil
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
