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

// The limits on an operation's rate, in errors a second. Only resends have a default.
const (
	DefaultResendRate = 100
	MaxRate           = 100_000
)

// Operation is a bulk action and its progress.
type Operation struct {
	ID          uuid.UUID         `json:"id"`
	Action      es.Action         `json:"action"`
	State       es.OperationState `json:"state"`
	User        string            `json:"user"`
	Description string            `json:"description"`
	Reason      string            `json:"reason,omitempty"`
	Rate        int               `json:"rate"`
	// Tolerance is the percentage of a wave that may fail again, and 0 without a guard.
	Tolerance int `json:"tolerance"`
	Total     int `json:"total"`
	Done      int `json:"done"`
	Skipped   int `json:"skipped"`
	Failed    int `json:"failed"`
	// CopiesLeft is as in Erased.
	CopiesLeft int       `json:"copiesLeft,omitempty"`
	Outcomes   Outcomes  `json:"outcomes"`
	Obstacle   string    `json:"obstacle,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
	UpdatedAt  time.Time `json:"updatedAt"`
}

// Settled counts the errors that have had their turn.
func (op Operation) Settled() int { return op.Done + op.Skipped + op.Failed }

func operationOf(op es.Operation) Operation {
	return Operation{
		op.ID, op.Action, op.State, op.User, op.Description, op.Reason, op.Rate, op.Guard.Tolerance,
		op.Total, op.Done, op.Skipped, op.Failed, op.CopiesLeft, Outcomes{}, op.Obstacle, op.CreatedAt, op.UpdatedAt,
	}
}

// Terms say why and how fast an operation runs.
type Terms struct {
	Reason string `json:"reason,omitempty"`
	// Rate is the most errors a second; 0 means no limit. Default: 100 for resends, else 0.
	Rate *int `json:"rate,omitempty"`
	// Guarded sends in waves, and halts when more than Tolerance percent of one fail again. Default: true for resends, and 20.
	Guarded   *bool `json:"guarded,omitempty"`
	Tolerance *int  `json:"tolerance,omitempty"`
	// LeaveFailed resumes without trying those again that have failed again.
	LeaveFailed bool `json:"leaveFailed,omitempty"`
}

func (t Terms) applyTo(op *es.Operation, a action) (err error) {
	if op.Rate = *cmp.Or(t.Rate, &op.Rate); op.Rate < 0 || op.Rate > MaxRate {
		return invalid("The rate is %d; it must lie between 0 (no limit) and %d a second.", op.Rate, MaxRate)
	}
	if t.Tolerance != nil && (*t.Tolerance < 1 || *t.Tolerance > 100) {
		return invalid("The tolerance is %d; it must lie between 1 and 100 percent.", *t.Tolerance)
	}
	if guarded := *cmp.Or(t.Guarded, new(op.Guard.Tolerance > 0)); guarded && op.Action == es.ActionResend {
		op.Guard.Tolerance = cmp.Or(*cmp.Or(t.Tolerance, &op.Guard.Tolerance), DefaultTolerance)
	} else {
		op.Guard = es.Guard{}
	}
	op.Reason, err = a.reason(cmp.Or(t.Reason, op.Reason))
	return err
}

// collection is an operation's search. It is dropped with its words once the errors are found.
type collection struct {
	Filter    url.Values
	Principal access.Principal
	After     uuid.UUID
	Confirmed bool
}

// Prepare fixes the set of errors for an action: those that match now, and that the action applies to.
// If confirmed, the operation starts by itself; otherwise it waits for the command start.
func (o Operator) Prepare(ctx context.Context, name es.Action, filter url.Values, terms Terms, confirmed bool) (Operation, error) {
	name = es.Action(strings.ToLower(strings.TrimSpace(string(name))))
	a, err := actionOf(name)
	if err != nil {
		return Operation{}, err
	}
	f, err := o.filter(filter, o.Now(), a.permission, access.View)
	if err != nil {
		return Operation{}, err
	}
	for parameter, values := range filter {
		// A script's unset variable must not select everything.
		if strings.TrimSpace(strings.Join(values, "")) == "" {
			return Operation{}, invalid("The filter %s is empty. Give it a value, or leave it out.", text.Name(parameter))
		}
	}
	if f.stack != nil && f.stack.MatchString("") && f.stack.MatchString("any\ntrace") {
		return Operation{}, invalid("The filter stack matches every error, as a pattern with an empty alternative does. Correct it, or leave it out.")
	}
	if name == es.ActionErase && len(f.words) == 0 {
		return Operation{}, invalid("Erasing needs a filter.")
	}
	op := es.Operation{ID: uuid.Must(uuid.NewV7()), Action: name, State: es.OperationCollecting, User: text.Name(o.Name), Description: f.describe(), CreatedAt: o.Now()}
	// An id tells whoever confirms nothing. The group's title would, but it can hold personal data.
	if id, err := uuid.Parse(filter.Get("group")); err == nil {
		if g, err := o.loadGroup(ctx, id, access.View); err == nil {
			op.Description = strings.Replace(op.Description, id.String(), strings.Join(strings.Fields(g.Service+" "+g.MessageType+" "+g.Code), " · "), 1)
		}
	}
	viewed, _ := o.Scope(access.View)
	acted, _ := o.Scope(a.permission)
	op.Services = slices.DeleteFunc(append(viewed, acted...), func(service string) bool { return !o.May(access.View, service) || !o.May(a.permission, service) })
	if len(viewed)+len(acted) > 0 && len(op.Services) == 0 {
		return Operation{}, Refuse(Forbidden, "There is no service for which you have both %q and %q.", access.View, a.permission)
	}
	if name == es.ActionResend {
		if o.Sender.ObserveOnly {
			return Operation{}, errObserving
		}
		op.Rate, op.Guard.Tolerance = DefaultResendRate, DefaultTolerance
	}
	a.needsReason = a.needsReason && confirmed
	if err := terms.applyTo(&op, a); err != nil {
		return Operation{}, err
	}
	if op.Collection, err = json.Marshal(collection{Filter: filter, Principal: o.Principal, Confirmed: confirmed}); err != nil {
		return Operation{}, err
	}
	change := p.OperationChange{Operation: op}
	if o.operation = op.ID; f.payload != "" {
		change.Audit = append(change.Audit, o.entry(es.ActionSearchPayloads, es.Error{}, op.Description))
	}
	if confirmed {
		change.Audit = append(change.Audit, o.entry(es.ActionStartOperation, es.Error{}, string(name)+": "+op.Description))
	}
	if _, err := o.save(ctx, change); err != nil {
		return Operation{}, err
	}
	// Most sets are found at once. The job goes on with the others.
	for start := time.Now(); op.State == es.OperationCollecting && time.Since(start) < o.SearchTime && err == nil; {
		if op, err = o.loadOperation(ctx, op.ID); err == nil && op.State == es.OperationCollecting {
			err = o.collect(ctx, op)
		}
	}
	return o.showOperation(op), err
}

func (o Operator) showOperation(op es.Operation) Operation {
	for _, s := range []*string{&op.Description, &op.Reason, &op.Obstacle} {
		*s = o.maskText(*s, op.Services...)
	}
	return operationOf(op)
}

func (b *Backend) save(ctx context.Context, change p.OperationChange) (bool, error) {
	change.Operation.UpdatedAt = b.Now()
	return b.Store.SaveOperation(ctx, change)
}

func (b *Backend) loadOperation(ctx context.Context, id uuid.UUID) (es.Operation, error) {
	ops, err := b.Store.FindOperations(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, id)}})
	return one(ops, err, "operation")
}

// covers reports whether the operator has the permission for every service that the operation can touch.
func (o Operator) covers(op es.Operation, permission access.Permission) bool {
	_, all := o.Scope(permission)
	return all || len(op.Services) > 0 && !slices.ContainsFunc(op.Services, func(service string) bool { return !o.May(permission, service) })
}

func (o Operator) visibleOperation(ctx context.Context, id uuid.UUID) (es.Operation, error) {
	if err := o.Require(access.View); err != nil {
		return es.Operation{}, err
	}
	op, err := o.loadOperation(ctx, id)
	if err == nil && !o.covers(op, access.View) {
		err = notFound("operation")
	}
	return op, err
}

// Operation returns one operation.
func (o Operator) Operation(ctx context.Context, id uuid.UUID) (Operation, error) {
	op, err := o.visibleOperation(ctx, id)
	if err != nil {
		return Operation{}, err
	}
	views, err := o.describeOperations(ctx, op)
	return views[0], err
}

// OperationPage lists operations, newest first.
type OperationPage struct {
	Operations []Operation `json:"operations"`
	Next       string      `json:"next,omitempty"`
}

// Operations returns a page of the operations.
func (o Operator) Operations(ctx context.Context, paging Paging) (OperationPage, error) {
	query, err := paging.query(nil, p.ID, true)
	if err = cmp.Or(o.Require(access.View), err); err != nil {
		return OperationPage{}, err
	}
	var visible []es.Operation
	for len(visible) < query.Limit {
		ops, err := o.Store.FindOperations(ctx, query)
		if err != nil {
			return OperationPage{}, err
		}
		if len(ops) == 0 {
			break
		}
		query.After.ID = ops[len(ops)-1].ID
		visible = append(visible, slices.DeleteFunc(ops, func(op es.Operation) bool { return !o.covers(op, access.View) })...)
	}
	visible, next := cutPage(visible, query, func(op es.Operation) p.Cursor { return p.Cursor{ID: op.ID} })
	views, err := o.describeOperations(ctx, visible...)
	return OperationPage{views, next}, err
}

// Item is one error of an operation.
type Item struct {
	ErrorID uuid.UUID    `json:"errorId"`
	State   es.ItemState `json:"state"`
	Reason  string       `json:"reason,omitempty"`
}

// ItemPage lists items in the order of their turn.
type ItemPage struct {
	Items []Item `json:"items"`
	Next  string `json:"next,omitempty"`
}

// Items returns a page of an operation's items in one state, by default the failed ones.
func (o Operator) Items(ctx context.Context, id uuid.UUID, state string, paging Paging) (ItemPage, error) {
	op, err := o.visibleOperation(ctx, id)
	wanted := cmp.Or(es.ItemState(strings.ToLower(strings.TrimSpace(state))), es.ItemFailed)
	if !slices.Contains([]es.ItemState{es.ItemPending, es.ItemDone, es.ItemSkipped, es.ItemFailed}, wanted) {
		err = cmp.Or(err, invalid("%q is no state of an item. Use pending, done, skipped or failed.", text.Name(state)))
	}
	query, badPage := paging.query(p.Filter{p.Is(p.OperationID, id), p.Is(p.State, wanted)}, p.Position, false)
	if err = cmp.Or(err, badPage); err != nil {
		return ItemPage{}, err
	}
	items, err := o.Store.FindItems(ctx, query)
	items, next := cutPage(items, query, func(i es.Item) p.Cursor { return p.Cursor{Value: i.Position, ID: i.ErrorID} })
	show := func(i es.Item) Item { return Item{i.ErrorID, i.State, o.maskText(i.Reason, op.Services...)} }
	return ItemPage{mapped(items, show), next}, err
}

var commands = map[string]struct {
	from  []es.OperationState
	to    es.OperationState
	audit es.Action
}{
	"start":  {[]es.OperationState{es.OperationUnconfirmed}, es.OperationRunning, es.ActionStartOperation},
	"pause":  {[]es.OperationState{es.OperationRunning}, es.OperationPaused, es.ActionPauseOperation},
	"resume": {[]es.OperationState{es.OperationPaused, es.OperationHalted}, es.OperationRunning, es.ActionResumeOperation},
	"cancel": {[]es.OperationState{es.OperationCollecting, es.OperationUnconfirmed, es.OperationRunning, es.OperationPaused, es.OperationHalted}, es.OperationCancelled, es.ActionCancelOperation},
}

// Control starts, pauses, resumes or cancels an operation. A batch that is under way still finishes.
func (o Operator) Control(ctx context.Context, id uuid.UUID, name string, terms Terms) (Operation, error) {
	command, known := commands[name]
	if !known {
		return Operation{}, notFound("command")
	}
	for o.operation = id; ; {
		op, err := o.visibleOperation(ctx, id)
		if err != nil {
			return Operation{}, err
		}
		a, err := actionOf(op.Action)
		switch {
		case err != nil:
		case !o.covers(op, a.permission):
			err = cmp.Or(o.Require(a.permission), notFound("operation"))
		case !slices.Contains(command.from, op.State):
			err = conflict("This operation is %s now, so nothing was done.", op.State)
		case command.to == es.OperationRunning:
			if terms.Reason == o.showOperation(op).Reason {
				terms.Reason = "" // a client that sends back what it was shown must not store the masks
			}
			err = terms.applyTo(&op, a)
		}
		var items []es.Item
		if err == nil && name == "resume" {
			if op.Guard.Wave = 0; op.State == es.OperationHalted && !terms.LeaveFailed {
				items, err = o.secondChances(ctx, op)
				op.Total += len(items)
			}
		}
		if err != nil {
			return Operation{}, err
		}
		if op.State, op.Collection, op.Obstacle = command.to, nil, ""; name == "start" {
			op.User = text.Name(o.Name)
		}
		entry := o.entry(command.audit, es.Error{}, string(op.Action)+": "+op.Description)
		if saved, err := o.save(ctx, p.OperationChange{Operation: op, Items: items, Audit: []es.AuditEntry{entry}}); err != nil {
			return Operation{}, err
		} else if saved {
			views, err := o.describeOperations(ctx, op)
			return views[0], err
		}
	}
}
