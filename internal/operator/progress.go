package operator

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	p "github.com/ehs/ehs/persistence"
)

// Messages says where each message of a bulk resend stands now. The counts add up to the operation's total.
type Messages struct {
	// Worked were consumed, and Unknown went to a consumer that cannot be watched.
	Worked  int `json:"worked"`
	Unknown int `json:"unknown"`
	// Waiting were sent and have no outcome yet, and Unsent have not had their turn.
	Waiting int `json:"waiting"`
	Unsent  int `json:"unsent"`
	// Unresolved failed again or were refused, and nobody has dealt with them since. The filter failed-in finds them.
	Unresolved int `json:"unresolved"`
	// Skipped were dealt with outside the operation, before or after their turn.
	Skipped int `json:"skipped"`
	// Problems are the three that most of the unresolved have now.
	Problems []ProblemCount `json:"problems"`
}

// ProblemCount is a problem, and a number of its errors.
type ProblemCount struct {
	GroupID uuid.UUID `json:"groupId"`
	Title   string    `json:"title"`
	Code    string    `json:"code"`
	Count   int       `json:"count"`
}

func (o Operator) describeOperation(ctx context.Context, op es.Operation) (Operation, error) {
	views, err := o.describeOperations(ctx, op)
	return one(views, err, "operation")
}

// describeOperations returns the operations with their progress, within the operator's services.
func (o Operator) describeOperations(ctx context.Context, ops ...es.Operation) ([]Operation, error) {
	scope, _ := o.scope(access.View)
	ofOperations := p.Is(p.OperationID, mapped(ops, func(op es.Operation) uuid.UUID { return op.ID })...)
	tallies, err := o.Store.Count(ctx, p.CountQuery{Filter: append(scope, ofOperations), By: []p.Field{p.OperationID, p.Outcome}})
	if err != nil {
		return nil, err
	}
	views := mapped(ops, o.showOperation)
	for i, op := range ops {
		view := &views[i]
		for _, tally := range tallies {
			if tally.Values[0] == op.ID.String() {
				view.Outcomes.add(tally.Values[1], tally.Count)
			}
		}
		if view.Partial {
			pending, err := o.count(ctx, p.CountQuery{Filter: append(scope, p.InOperation(p.PendingIn, op.ID))})
			if err != nil {
				return nil, err
			}
			view.Done = view.Total - int(pending)
			view.Outcomes.FailedAgain -= min(max(view.Outcomes.Sent()-view.Done, 0), view.Outcomes.FailedAgain)
		} else {
			view.Outcomes.FailedAgain = max(view.Outcomes.FailedAgain-op.Retries, 0)
		}
		if a, _ := ActionOf(op.Action); a.Sends {
			view.Messages, err = o.countMessages(ctx, *view, scope, op.Failed+op.Retries+view.Outcomes.FailedAgain > 0)
			if err != nil {
				return nil, err
			}
		}
	}
	return views, nil
}

func (o Operator) countMessages(ctx context.Context, op Operation, scope p.Filter, anyFailed bool) (*Messages, error) {
	m := &Messages{Worked: op.Outcomes.Consumed, Unknown: op.Outcomes.Unknown, Waiting: op.Outcomes.Waiting, Problems: []ProblemCount{}}
	if anyFailed {
		err := o.countUnresolved(ctx, m, append(scope, p.InOperation(p.FailedIn, op.ID)))
		if errors.Is(err, errors.ErrUnsupported) { // a user's own Store may not know the comparison
			m.Unresolved = op.Failed + op.Outcomes.FailedAgain
		} else if err != nil {
			return nil, err
		}
	}
	// A batch is sent before its progress is saved, so its messages can count as both sent and unsent.
	rest := max(op.Total-m.Worked-m.Unknown-m.Waiting-m.Unresolved, 0)
	m.Unsent = min(op.Total-op.Processed(), rest)
	m.Skipped = rest - m.Unsent
	return m, nil
}

func (o Operator) countUnresolved(ctx context.Context, m *Messages, filter p.Filter) error {
	filter = append(filter, p.Is(p.State, es.StatesWhere(es.State.Unresolved)...))
	tallies, err := o.Store.Count(ctx, p.CountQuery{Filter: filter, By: []p.Field{p.GroupID}})
	if err != nil {
		return err
	}
	slices.SortFunc(tallies, func(a, b p.Tally) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), slices.Compare(a.Values, b.Values))
	})
	for _, tally := range tallies {
		m.Unresolved += int(tally.Count)
		if id, err := uuid.Parse(tally.Values[0]); err == nil && len(m.Problems) < 3 {
			m.Problems = append(m.Problems, ProblemCount{GroupID: id, Count: int(tally.Count)})
		}
	}
	groups, err := o.groupsByID(ctx, mapped(m.Problems, func(c ProblemCount) uuid.UUID { return c.GroupID }))
	for i, c := range m.Problems {
		m.Problems[i].Title, m.Problems[i].Code = groups[c.GroupID].Title, groups[c.GroupID].Code
	}
	return err
}

// operationsOn returns the unfinished operations that have resent a problem's errors, are yet to reach them, or have caused them.
func (o Operator) operationsOn(ctx context.Context, group uuid.UUID) ([]Operation, error) {
	ops, err := o.unfinishedOperations(ctx)
	related := []Operation{}
	for _, op := range ops {
		found := op.Messages != nil && slices.ContainsFunc(op.Messages.Problems, func(c ProblemCount) bool { return c.GroupID == group })
		for _, inOperation := range []p.Condition{p.Is(p.OperationID, op.ID), p.InOperation(p.PendingIn, op.ID)} {
			if !found && err == nil {
				var n int64
				n, err = o.count(ctx, p.CountQuery{Filter: p.Filter{p.Is(p.GroupID, group), inOperation}, Limit: 1})
				found = n > 0
			}
		}
		if found {
			related = append(related, op)
		}
	}
	return related, err
}
