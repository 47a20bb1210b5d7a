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

const (
	// The limits on an operation's rate, in errors a second. Only resends have a default.
	defaultResendRate = 100
	maxRate           = 100_000
	// defaultTolerance is the percentage of a wave that may fail again.
	defaultTolerance = 20
)

// Terms say why and how fast an operation runs.
type Terms struct {
	Reason string `json:"reason,omitempty"`
	// Rate is the most errors a second; 0 means no limit. Default: 100 for resends, else 0.
	Rate *int `json:"rate,omitempty"`
	// Guarded sends in waves, and halts when more than Tolerance percent of one fail again. Default: true for resends, and 20.
	Guarded   *bool `json:"guarded,omitempty"`
	Tolerance *int  `json:"tolerance,omitempty"`
	// LeaveFailed resumes a halted operation without another try for the messages that failed again.
	LeaveFailed bool `json:"leaveFailed,omitempty"`
}

func (t Terms) applyTo(op *es.Operation, a Action) (err error) {
	op.Rate = *cmp.Or(t.Rate, &op.Rate)
	if op.Rate < 0 || op.Rate > maxRate {
		return invalid("The rate is %d; it must be between 0 (no limit) and %d a second.", op.Rate, maxRate)
	}
	if t.Tolerance != nil && (*t.Tolerance < 1 || *t.Tolerance > 100) {
		return invalid("The tolerance is %d; it must be between 1 and 100 percent.", *t.Tolerance)
	}
	if guarded := *cmp.Or(t.Guarded, new(op.Guard.Tolerance > 0)); guarded && a.Sends {
		op.Guard.Tolerance = cmp.Or(*cmp.Or(t.Tolerance, &op.Guard.Tolerance), defaultTolerance)
	} else {
		op.Guard = es.Guard{}
	}
	op.Reason, err = checkReason(cmp.Or(t.Reason, op.Reason), a.NeedsReason)
	return err
}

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
	return o.showOperation(op), err
}

// newOperation checks the request, and returns the operation with its audit entries.
func (o Operator) newOperation(ctx context.Context, r OperationRequest) (change p.OperationChange, _ error) {
	a, errAction := ActionNamed(es.Action(strings.ToLower(strings.TrimSpace(string(r.Action)))))
	f, errFilter := o.parseFilter(r.Filter, o.Now())
	s, errSearch := o.search(f.Filter, a.Permission, access.View)
	services, errServices := o.servicesFor(a)
	if err := cmp.Or(errAction, errFilter, checkBreadth(a, f, r.All), errSearch, errServices); err != nil {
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
	stored, err := json.Marshal(collection{Filter: r.Filter, Principal: o.Principal, Confirmed: r.Confirmed})
	if err := cmp.Or(err, r.applyTo(&op, a)); err != nil {
		return change, err
	}
	op.Collection, o.operation = stored, op.ID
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

func (o Operator) commandEntry(command es.Action, op es.Operation) es.AuditEntry {
	return o.auditEntry(command, es.Error{}, string(op.Action)+": "+op.Description)
}

// command is a change of an operation's state.
type command struct {
	from  []es.OperationState
	to    es.OperationState
	audit es.Action
}

var commands = map[string]command{
	"start":  {[]es.OperationState{es.OperationUnconfirmed}, es.OperationRunning, es.ActionStartOperation},
	"pause":  {[]es.OperationState{es.OperationRunning}, es.OperationPaused, es.ActionPauseOperation},
	"resume": {[]es.OperationState{es.OperationPaused, es.OperationHalted}, es.OperationRunning, es.ActionResumeOperation},
	"cancel": {
		[]es.OperationState{es.OperationCollecting, es.OperationUnconfirmed, es.OperationRunning, es.OperationPaused, es.OperationHalted},
		es.OperationCancelled, es.ActionCancelOperation,
	},
}

// Control starts, pauses, resumes or cancels an operation. A batch that is under way still finishes.
func (o Operator) Control(ctx context.Context, id uuid.UUID, name string, terms Terms) (Operation, error) {
	c, known := commands[name]
	if !known {
		return Operation{}, notFound("command")
	}
	o.operation = id
	for { // until the operation has not changed between reading and saving it
		change, err := o.applyCommand(ctx, id, c, terms)
		if err != nil {
			return Operation{}, err
		}
		saved, err := o.runner().Save(ctx, change)
		if err != nil {
			return Operation{}, err
		}
		if saved {
			views, err := o.describeOperations(ctx, change.Operation)
			return views[0], err
		}
	}
}

func (o Operator) applyCommand(ctx context.Context, id uuid.UUID, c command, terms Terms) (change p.OperationChange, _ error) {
	op, err := o.visibleOperation(ctx, id)
	if err != nil {
		return change, err
	}
	a, err := ActionNamed(op.Action)
	switch {
	case err != nil:
	case !o.covers(op, a.Permission):
		err = cmp.Or(o.Require(a.Permission), notFound("operation"))
	case !slices.Contains(c.from, op.State):
		err = conflict("This operation is %s now, so nothing was done.", op.State)
	case c.to == es.OperationRunning:
		if terms.Reason == o.showOperation(op).Reason {
			terms.Reason = "" // a client that sends back what it was shown must not store the masks
		}
		err = terms.applyTo(&op, a)
	}
	if err != nil {
		return change, err
	}
	switch c.audit {
	case es.ActionStartOperation:
		op.User = text.Name(o.Name)
	case es.ActionResumeOperation:
		op.Guard.Wave = 0
		if op.State == es.OperationHalted && !terms.LeaveFailed {
			change.Items, err = o.runner().RetryItems(ctx, op)
			op.Total += len(change.Items)
		}
	}
	op.State, op.Collection, op.Obstacle = c.to, nil, ""
	change.Operation, change.Audit = op, []es.AuditEntry{o.commandEntry(c.audit, op)}
	return change, err
}
