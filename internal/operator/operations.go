package operator

import (
	"cmp"
	"context"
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
	Description string            `json:"description"`
	Reason      string            `json:"reason,omitempty"`
	Rate        int               `json:"rate"`
	// Tolerance is the percentage of a wave that may fail again, and 0 without a guard.
	Tolerance int `json:"tolerance"`
	Total     int `json:"total"`
	Done      int `json:"done"`
	Skipped   int `json:"skipped"`
	Failed    int `json:"failed"`
	// CopiesLeft counts the errors that still hold an erased message, in services that the user may not erase in.
	CopiesLeft int       `json:"copiesLeft,omitempty"`
	Outcomes   Outcomes  `json:"outcomes"`
	Obstacle   string    `json:"obstacle,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
	UpdatedAt  time.Time `json:"updatedAt"`
}

// Processed counts the errors that are no longer pending.
func (op Operation) Processed() int { return op.Done + op.Skipped + op.Failed }

func operationOf(op es.Operation) Operation {
	return Operation{
		op.ID, op.Action, op.State, op.User, op.Description, op.Reason, op.Rate, op.Guard.Tolerance,
		op.Total, op.Done, op.Skipped, op.Failed, op.CopiesLeft, Outcomes{}, op.Obstacle, op.CreatedAt, op.UpdatedAt,
	}
}

func (o Operator) showOperation(op es.Operation) Operation {
	for _, s := range []*string{&op.Description, &op.Reason, &op.Obstacle} {
		*s = o.maskText(*s, op.Services...)
	}
	return operationOf(op)
}

func (b *Backend) loadOperation(ctx context.Context, id uuid.UUID) (es.Operation, error) {
	ops, err := b.Store.FindOperations(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, id)}})
	return one(ops, err, "operation")
}

// covers reports whether the operator has the permission for every service that the operation can touch.
func (o Operator) covers(op es.Operation, permission access.Permission) bool {
	_, all := o.Scope(permission)
	forbidden := func(service string) bool { return !o.May(permission, service) }
	return all || len(op.Services) > 0 && !slices.ContainsFunc(op.Services, forbidden)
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
	if err := cmp.Or(o.Require(access.View), err); err != nil {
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
	show := func(i es.Item) Item { return Item{i.ErrorID, i.State, o.maskText(i.Reason, op.Services...)} }
	return ItemPage{mapped(items, show), next}, err
}
