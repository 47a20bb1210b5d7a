package operator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	// IncludeOvertaken also resends what may undo a newer message of a service that needs its messages in order. Default: false.
	IncludeOvertaken *bool `json:"includeOvertaken,omitempty"`
	// LeaveFailed resumes without another try for the messages that failed again.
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
	op.IncludeOvertaken = *cmp.Or(t.IncludeOvertaken, &op.IncludeOvertaken)
	op.Reason, err = checkReason(cmp.Or(t.Reason, op.Reason), a.NeedsReason)
	return err
}

// commandEntry records the terms that a command lets the operation run on.
func (o Operator) commandEntry(command es.Action, op es.Operation) es.AuditEntry {
	detail := string(op.Action) + ": " + op.Description
	if command == es.ActionStartOperation || command == es.ActionResumeOperation {
		detail += describeTerms(command, op)
	}
	return o.auditEntry(command, es.Error{}, detail)
}

func describeTerms(command es.Action, op es.Operation) string {
	var terms []string
	if op.Rate > 0 {
		terms = append(terms, fmt.Sprint(op.Rate, " a second"))
	}
	if a, _ := ActionOf(op.Action); a.Sends {
		if op.Guard.Tolerance > 0 {
			terms = append(terms, fmt.Sprintf("guarded, with a tolerance of %d%%", op.Guard.Tolerance))
		} else {
			terms = append(terms, "guard off")
		}
		if op.IncludeOvertaken {
			terms = append(terms, "with overtaken messages")
		}
		if command == es.ActionResumeOperation && !op.Retry {
			terms = append(terms, "without those that failed again")
		}
	}
	if len(terms) == 0 {
		return ""
	}
	return " (" + strings.Join(terms, "; ") + ")"
}

// command is a change of an operation's state.
type command struct {
	from  []es.OperationState
	to    es.OperationState
	audit es.Action
}

var commands = map[string]command{
	"start":   {[]es.OperationState{es.OperationUnconfirmed}, es.OperationRunning, es.ActionStartOperation},
	"pause":   {[]es.OperationState{es.OperationRunning}, es.OperationPaused, es.ActionPauseOperation},
	"resume":  {[]es.OperationState{es.OperationPaused, es.OperationHalted}, es.OperationRunning, es.ActionResumeOperation},
	"approve": {[]es.OperationState{es.OperationProposed}, es.OperationRunning, es.ActionApprove},
	"reject":  {[]es.OperationState{es.OperationProposed}, es.OperationCancelled, es.ActionReject},
	"cancel": {
		[]es.OperationState{
			es.OperationCollecting, es.OperationUnconfirmed, es.OperationProposed,
			es.OperationRunning, es.OperationPaused, es.OperationHalted,
		},
		es.OperationCancelled, es.ActionCancelOperation,
	},
}

// Commands returns the names that Control takes.
func Commands() []string { return slices.Sorted(maps.Keys(commands)) }

// Control gives an operation one of the Commands. A batch that is under way still finishes.
func (o Operator) Control(ctx context.Context, id uuid.UUID, name string, terms Terms) (Operation, error) {
	c, known := commands[name]
	if !known {
		return Operation{}, notFound("command")
	}
	o.operation.ID = id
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
			return o.describeOperation(ctx, change.Operation)
		}
	}
}

// mayCommand lets the operators of any of an operation's services pause it. Other commands need the permission for all of them.
func (o Operator) mayCommand(op es.Operation, c command) bool {
	a, err := ActionOf(op.Action)
	switch {
	case err != nil:
		return false
	case o.checkAuthor(op, c) != nil:
		return false
	case c.to == es.OperationPaused:
		return o.mayForAny(a.Permission, servicesOf(op))
	case a.ReachesCopies: // it goes on with the rights of whoever asked for it
		return o.mayForAll(a.Permission, op.Services)
	case a.Name == es.ActionEditAndResend && c.audit != es.ActionCancelOperation:
		return o.mayEditAll(servicesOf(op)) == nil
	}
	return o.mayForAll(a.Permission, servicesOf(op)) && o.mayForAll(access.View, servicesOf(op))
}

func (o Operator) checkAuthor(op es.Operation, c command) error {
	switch own := o.isAuthor(op); {
	case c.audit == es.ActionApprove && own:
		return Refuse(Forbidden, "You have drafted or proposed this, so another user must approve it.")
	case c.audit == es.ActionStartOperation && isDraft(op) && op.Action == es.ActionEditAndResend && !own:
		return Refuse(Forbidden, "This draft has a repair, which %s can still change. Only they can start it.", op.User)
	}
	return nil
}

// commandsFor returns the commands that the operator can give now.
func (o Operator) commandsFor(op es.Operation) []string {
	return slices.DeleteFunc(Commands(), func(name string) bool {
		return !slices.Contains(commands[name].from, op.State) || !o.mayCommand(op, commands[name])
	})
}

func (o Operator) applyCommand(ctx context.Context, id uuid.UUID, c command, terms Terms) (change p.OperationChange, _ error) {
	op, err := o.partlyVisibleOperation(ctx, id)
	if err != nil {
		return change, err
	}
	a, err := ActionOf(op.Action)
	before := op
	switch {
	case err != nil:
	case !o.mayCommand(op, c):
		err = cmp.Or(o.checkAuthor(op, c), o.Require(o.permissionsFor(a)...), errOtherServices(a.Permission))
	case !slices.Contains(c.from, op.State):
		ofCommands := []p.Condition{p.Is(p.OperationID, id), p.Is(p.ErrorID, uuid.Nil)}
		err = conflict("This operation is %s now, so nothing was done.%s", op.State, o.whoLastActed(ctx, ofCommands...))
	case c.audit == es.ActionApprove || c.audit == es.ActionReject:
		if terms != (Terms{Reason: terms.Reason}) {
			return change, invalid("A proposal is approved or rejected as it is. Give only a reason, or reject it and make another.")
		}
		terms.Reason, err = checkReason(terms.Reason, false)
	case c.to == es.OperationRunning:
		if terms.Reason == o.maskText(op.Reason, servicesOf(op)...) {
			terms.Reason = "" // a client that sends back what it was shown must not store the masks
		}
		err = terms.applyTo(&op, a)
	}
	if err != nil {
		return change, err
	}
	if isDraft(op) && c.to == es.OperationCancelled {
		op.ByService = nil
	}
	op.State, op.Collection, op.Obstacle = c.to, nil, ""
	entry := o.commandEntry(c.audit, op)
	switch c.audit {
	case es.ActionStartOperation:
		op.User = text.Name(o.Name)
		entry = o.runOrPropose(&op, before, c.audit)
	case es.ActionResumeOperation:
		op.ResumedBy, op.Guard.Wave, op.Retry = text.Name(o.Name), 0, a.Sends && !terms.LeaveFailed
		entry = o.runOrPropose(&op, before, c.audit)
	case es.ActionApprove:
		op.ApprovedBy, entry.Detail = text.Name(o.Name), strings.TrimSuffix(entry.Detail+"; "+terms.Reason, "; ")
	case es.ActionReject:
		op.Obstacle = strings.TrimSuffix(text.Name(o.Name)+" rejected it: "+terms.Reason, ": ")
		entry.Detail = strings.TrimSuffix(entry.Detail+"; "+terms.Reason, "; ")
	}
	change.Operation, change.Audit = op, []es.AuditEntry{entry}
	if c.to != es.OperationRunning {
		err = o.runner().WithdrawRetries(ctx, &change)
	}
	return change, err
}
