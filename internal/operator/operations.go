package operator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// Operation is a bulk action and its progress.
type Operation struct {
	ID          uuid.UUID         `json:"id"`
	Action      es.Action         `json:"action"`
	State       es.OperationState `json:"state"`
	User        string            `json:"user"`
	ResumedBy   string            `json:"resumedBy,omitempty"`
	ApprovedBy  string            `json:"approvedBy,omitempty"`
	Description string            `json:"description"`
	Reason      string            `json:"reason,omitempty"`
	Rate        int               `json:"rate"`
	// Tolerance is the percentage of a wave that may fail again, and 0 without a guard.
	Tolerance        int  `json:"tolerance"`
	IncludeOvertaken bool `json:"includeOvertaken,omitempty"`
	// Ordered means that order matters to one of its services.
	Ordered bool `json:"ordered,omitempty"`
	// Total, the counts below and Outcomes count each message once, by its latest try.
	Total   int `json:"total"`
	Done    int `json:"done"`
	Skipped int `json:"skipped"`
	Failed  int `json:"failed"`
	// CopiesLeft counts the errors that still hold an erased message, in services that the user may not erase in.
	CopiesLeft int      `json:"copiesLeft,omitempty"`
	Outcomes   Outcomes `json:"outcomes"`
	// Messages is set for a resend.
	Messages *Messages `json:"messages,omitempty"`
	// NeedsApproval means that starting this draft makes it a proposal.
	NeedsApproval bool `json:"needsApproval,omitempty"`
	// TakesRepair means that the operator can give this draft a repair.
	TakesRepair bool `json:"takesRepair,omitempty"`
	// Partial means that it also covers services which the operator may not view. Its counts leave those out.
	Partial bool `json:"partial,omitempty"`
	// Commands are those that the operator can give now.
	Commands  []string  `json:"commands"`
	Obstacle  string    `json:"obstacle,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// Processed counts the errors that are no longer pending.
func (op Operation) Processed() int { return op.Done + op.Skipped + op.Failed }

// Allows reports whether the operator can give the command now.
func (op Operation) Allows(command string) bool { return slices.Contains(op.Commands, command) }

// showOperation returns an operation as it is stored, without what must be counted.
func (o Operator) showOperation(op es.Operation) Operation {
	view := Operation{
		ID: op.ID, Action: op.Action, State: op.State, User: op.User, ResumedBy: op.ResumedBy, Rate: op.Rate, Tolerance: op.Guard.Tolerance,
		IncludeOvertaken: op.IncludeOvertaken, Commands: o.commandsFor(op), CreatedAt: op.CreatedAt, UpdatedAt: op.UpdatedAt,
		ApprovedBy: op.ApprovedBy, NeedsApproval: isDraft(op) && o.Approval.Covers(op.Action, op.Total),
		TakesRepair: o.checkRepairable(op) == nil,
	}
	services := servicesOf(op)
	if !o.mayForAll(access.View, services) {
		view.Partial, view.Description = true, "errors of several services"
		for service, n := range op.ByService {
			if o.May(access.View, service) {
				view.Total += n
			}
		}
		return view
	}
	for service := range op.ByService {
		view.Ordered = view.Ordered || o.Sender.Router.Service(service).Ordered
	}
	view.Description, view.Reason = o.maskText(op.Description, services...), o.maskText(op.Reason, services...)
	view.Obstacle, view.CopiesLeft = o.maskText(op.Obstacle, services...), op.CopiesLeft
	view.Total, view.Done, view.Skipped, view.Failed = op.Total-op.Retries, op.Done-op.Retries, op.Skipped, op.Failed
	return view
}

func (b *Backend) loadOperation(ctx context.Context, id uuid.UUID) (es.Operation, error) {
	ops, err := b.Store.FindOperations(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, id)}})
	return one(ops, err, "operation")
}

func isDraft(op es.Operation) bool {
	return op.State == es.OperationCollecting || op.State == es.OperationUnconfirmed
}

// servicesOf returns the services of an operation's errors or, until it has started, those that it can touch. None means all.
func servicesOf(op es.Operation) []string {
	if isDraft(op) || len(op.ByService) == 0 {
		return op.Services
	}
	return slices.Collect(maps.Keys(op.ByService))
}

// mayForAll reports whether the operator has the permission for each of the services. None means all.
func (o Operator) mayForAll(permission access.Permission, services []string) bool {
	_, all := o.Scope(permission)
	return all || len(services) > 0 && !slices.ContainsFunc(services, func(service string) bool { return !o.May(permission, service) })
}

func (o Operator) mayForAny(permission access.Permission, services []string) bool {
	_, all := o.Scope(permission)
	return all || slices.ContainsFunc(services, func(service string) bool { return o.May(permission, service) })
}

// seesPartOf reports whether the operator may view all of an operation, or some of the errors that it has started on.
func (o Operator) seesPartOf(op es.Operation) bool {
	started := !isDraft(op) && len(op.ByService) > 0
	return o.mayForAll(access.View, servicesOf(op)) || started && o.mayForAny(access.View, servicesOf(op))
}

func (o Operator) partlyVisibleOperation(ctx context.Context, id uuid.UUID) (es.Operation, error) {
	if err := o.Require(access.View); err != nil {
		return es.Operation{}, err
	}
	op, err := o.loadOperation(ctx, id)
	if err == nil && !o.seesPartOf(op) {
		err = notFound("operation")
	}
	return op, err
}

func (o Operator) visibleOperation(ctx context.Context, id uuid.UUID) (es.Operation, error) {
	op, err := o.partlyVisibleOperation(ctx, id)
	if err == nil && !o.mayForAll(access.View, servicesOf(op)) {
		err = errOtherServices(access.View)
	}
	return op, err
}

func errOtherServices(permission access.Permission) error {
	return Refuse(Forbidden, "This needs the permission %q for all of the operation's services.", permission)
}

// Operation returns one operation.
func (o Operator) Operation(ctx context.Context, id uuid.UUID) (Operation, error) {
	op, err := o.partlyVisibleOperation(ctx, id)
	if err != nil {
		return Operation{}, err
	}
	return o.describeOperation(ctx, op)
}

// unfinishedOperations returns those that are proposed, running, paused or halted, newest first.
func (o Operator) unfinishedOperations(ctx context.Context) ([]Operation, error) {
	unfinished := p.Is(p.State, es.OperationProposed, es.OperationRunning, es.OperationPaused, es.OperationHalted)
	ops, err := o.Store.FindOperations(ctx, p.Query{Filter: p.Filter{unfinished}, Descending: true})
	if err != nil {
		return nil, err
	}
	return o.describeOperations(ctx, slices.DeleteFunc(ops, func(op es.Operation) bool { return !o.seesPartOf(op) })...)
}

// OperationPage lists operations, newest first.
type OperationPage struct {
	Operations []Operation `json:"operations"`
	Next       string      `json:"next,omitempty"`
}

// Operations returns a page of the operations, with or without those that nobody has confirmed.
func (o Operator) Operations(ctx context.Context, withDrafts bool, paging Paging) (OperationPage, error) {
	query, err := paging.query(nil, p.ID, true)
	if err := cmp.Or(o.Require(access.View), err); err != nil {
		return OperationPage{}, err
	}
	idOf := func(op es.Operation) uuid.UUID { return op.ID }
	ops, next, err := fillPage(ctx, query, o.Store.FindOperations, idOf, func(ops []es.Operation) ([]es.Operation, error) {
		return slices.DeleteFunc(ops, func(op es.Operation) bool {
			neverStarted := op.State == es.OperationUnconfirmed || op.State == es.OperationCancelled && op.ByService == nil && op.Done == 0
			return !o.seesPartOf(op) || neverStarted && !withDrafts
		}), nil
	})
	if err != nil {
		return OperationPage{}, err
	}
	views, err := o.describeOperations(ctx, ops...)
	return OperationPage{views, next}, err
}

// Item is one error of an operation.
type Item struct {
	ErrorID uuid.UUID    `json:"errorId"`
	State   es.ItemState `json:"state"`
	Reason  string       `json:"reason,omitempty"`
}

// ItemPage lists items in the order in which they are processed.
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
	query, errPaging := paging.query(p.Filter{p.Is(p.OperationID, id), p.Is(p.State, wanted)}, p.Position, false)
	if err := cmp.Or(err, errPaging); err != nil {
		return ItemPage{}, err
	}
	items, err := o.Store.FindItems(ctx, query)
	items, next := cutPage(items, query, func(i es.Item) p.Cursor { return p.Cursor{Value: i.Position, ID: i.ErrorID} })
	show := func(i es.Item) Item { return Item{i.ErrorID, i.State, o.maskText(i.Reason, servicesOf(op)...)} }
	return ItemPage{mapped(items, show), next}, err
}
