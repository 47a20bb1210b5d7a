package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/bulk"
	p "github.com/ehs/ehs/persistence"
)

// RunOperations works on every operation that is under way, until none is left.
func (b *Backend) RunOperations(ctx context.Context) error { return b.runner().Run(ctx) }

func (b *Backend) runner() bulk.Runner {
	return bulk.Runner{Store: b.Store, Worker: worker{b}, Name: b.Sender.Name, Now: b.Now, Log: b.Log}
}

// worker implements bulk.Worker.
type worker struct{ *Backend }

// collection is the stored state of an operation's search. It is deleted once the errors are found, since it can hold personal data.
type collection struct {
	Filter    url.Values
	Principal access.Principal
	After     uuid.UUID
	Confirmed bool
}

// Collect searches with the permissions and the masks of whoever asked for the operation.
func (w worker) Collect(ctx context.Context, op es.Operation) (found bulk.Found, _ error) {
	const limit = 4 * batchSize
	var c collection
	a, err := ActionNamed(op.Action)
	if err := cmp.Or(err, json.Unmarshal(op.Collection, &c)); err != nil {
		return found, err
	}
	o := w.As(c.Principal)
	_, s, err := o.parseSearch(c.Filter, op.CreatedAt, a.Permission, access.View)
	if err != nil {
		return found, err
	}
	s.conditions = append(s.conditions, p.Is(p.State, es.StatesWhere(a.AppliesTo)...), p.Until(p.CreatedAt, op.CreatedAt))
	last, err := o.scanner().scan(ctx, s, p.Query{After: p.Cursor{ID: c.After}, Limit: limit}, time.Second, func(e, _ es.Error) bool {
		found.Errors = append(found.Errors, es.Error{ID: e.ID, FirstOffset: e.FirstOffset, Failure: es.Failure{Service: e.Failure.Service}})
		return len(found.Errors) < limit
	})
	found.MayRepeat, found.Confirmed, c.After = a.ReachesCopies, c.Confirmed, last.ID
	if err == nil && a.ReachesCopies {
		found.Errors, err = w.eraser().Copies(ctx, idsOf(found.Errors), op.Services)
	}
	if err == nil && c.After != uuid.Nil {
		found.Collection, err = json.Marshal(c)
	}
	return found, err
}

// Apply acts in the name of whoever last started or resumed the operation, within the operation's services.
func (w worker) Apply(ctx context.Context, op es.Operation, ids []uuid.UUID) (bulk.Applied, error) {
	applied := bulk.Applied{Results: map[uuid.UUID]bulk.Result{}}
	err := w.applyBatch(ctx, op, ids, &applied)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		applied.Obstacle, err = refusal.Detail, nil
	}
	return applied, err
}

func (w worker) applyBatch(ctx context.Context, op es.Operation, ids []uuid.UUID, applied *bulk.Applied) error {
	a, errAction := ActionNamed(op.Action)
	errs, err := w.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, ids...)}})
	if err := cmp.Or(errAction, err); err != nil {
		return err
	}
	missing := bulk.Result{State: es.ItemSkipped, Reason: notFound("error").Error()}
	for _, id := range ids {
		applied.Results[id] = missing
	}
	var suitable []es.Error
	for _, e := range errs {
		if refusal := a.check(e); refusal != nil {
			applied.Results[e.ID] = bulk.Result{State: es.ItemSkipped, Reason: refusal.Error()}
		} else {
			delete(applied.Results, e.ID)
			suitable = append(suitable, e)
		}
	}
	if len(suitable) == 0 {
		return nil
	}
	grant := access.Grant{Permissions: []access.Permission{a.Permission}, Services: op.Services}
	o := w.As(access.Principal{Name: cmp.Or(op.ResumedBy, op.User), Grants: []access.Grant{grant}})
	o.operation = op
	done, err := o.applyWithRetry(ctx, a, suitable, op.Reason)
	for id, r := range done.byError {
		applied.Results[id] = r.ofItem()
	}
	applied.CopiesLeft = done.copiesLeft
	return cmp.Or(err, o.closeGroups(ctx, suitable))
}

func (r result) ofItem() bulk.Result {
	switch {
	case r.waits != "":
		return bulk.Result{State: es.ItemPending, Reason: r.waits, Stuck: r.stuck}
	case r.refusal == nil:
		return bulk.Result{State: es.ItemDone}
	case r.alreadyDone:
		return bulk.Result{State: es.ItemSkipped, Reason: r.refusal.Error()}
	}
	return bulk.Result{State: es.ItemFailed, Reason: r.refusal.Error()}
}
