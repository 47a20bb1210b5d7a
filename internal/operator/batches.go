package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/bulk"
	"github.com/ehs/ehs/internal/jobs"
	p "github.com/ehs/ehs/persistence"
)

// RunOperations works on every operation that is under way, until none is left.
func (b *Backend) RunOperations(ctx context.Context) error {
	runner := b.runner()
	runner.Worker = worker{b, b.Memory.Jobs}
	return runner.Run(ctx)
}

func (b *Backend) runner() bulk.Runner {
	return bulk.Runner{Store: b.Store, Worker: worker{Backend: b}, Name: b.Sender.Name, Now: b.Now, Log: b.Log}
}

// worker implements bulk.Worker.
type worker struct {
	*Backend
	// memory is nil within a request, which has its own.
	memory *jobs.Pool
}

// collection is the stored state of an operation's search. It is deleted once the errors are found, since it can hold personal data.
type collection struct {
	Filter    url.Values
	Principal access.Principal
	Identity  es.Identity
	After     uuid.UUID
	Confirmed bool
	// Trying means that the errors are found, and the repair is being tried on them.
	Trying bool
}

// Collect searches with the permissions and the masks of whoever asked for the operation, and then tries its repair.
func (w worker) Collect(ctx context.Context, op es.Operation) (found bulk.Found, _ error) {
	ctx, end := w.memory.Begin(ctx)
	defer end()
	var c collection
	a, err := ActionOf(op.Action)
	if err := cmp.Or(err, json.Unmarshal(op.Collection, &c)); err != nil {
		return found, err
	}
	c.Principal.Identity = c.Identity
	o, trial := w.As(c.Principal), op.Trial
	if c.Trying {
		c.After, err = w.tryRepair(ctx, op, c.After, &trial)
	} else {
		found.Errors, c.After, err = o.findNext(ctx, op, a, c)
	}
	if err != nil {
		return found, err
	}
	done := c.After == uuid.Nil && (c.Trying || op.Action != es.ActionEditAndResend)
	c.Trying = c.Trying || c.After == uuid.Nil
	stored, err := json.Marshal(c)
	found.MayRepeat = a.ReachesCopies
	found.Advance = func(op *es.Operation) []es.AuditEntry {
		op.Trial, op.Collection = trial, stored
		if !done {
			return nil
		}
		op.State, op.Collection = es.OperationUnconfirmed, nil
		if !c.Confirmed {
			return nil
		}
		return []es.AuditEntry{o.runOrPropose(op, *op, es.ActionStartOperation)}
	}
	return found, err
}

// findNext returns the next errors of an operation, and the last that it has looked at, or nothing at the end.
func (o Operator) findNext(ctx context.Context, op es.Operation, a Action, c collection) (errs []es.Error, _ uuid.UUID, _ error) {
	const limit = 4 * batchSize
	_, s, err := o.parseSearch(c.Filter, op.CreatedAt, o.permissionsFor(a)...)
	if err != nil {
		return nil, uuid.Nil, err
	}
	s.conditions = append(s.conditions, p.Is(p.State, es.StatesWhere(a.AppliesTo)...), p.Until(p.CreatedAt, op.CreatedAt))
	query := p.Query{After: p.Cursor{ID: c.After}, Limit: batchSize, Brief: true} // more would be read, cut to size, and read again
	last, err := o.scanner().scan(ctx, s, query, time.Second, func(e, _ es.Error) bool {
		errs = append(errs, es.Error{ID: e.ID, FirstOffset: e.FirstOffset, Failure: es.Failure{Service: e.Failure.Service}})
		return len(errs) < limit
	})
	if err == nil && a.ReachesCopies {
		errs, err = o.eraser().Copies(ctx, idsOf(errs), op.Services)
	}
	return errs, last.ID, err
}

// Apply acts in the name of whoever last started or resumed the operation, within the operation's services.
func (w worker) Apply(ctx context.Context, op es.Operation, ids []uuid.UUID) (bulk.Applied, error) {
	ctx, end := w.memory.Begin(ctx)
	defer end()
	applied := bulk.Applied{Results: map[uuid.UUID]bulk.Result{}}
	err := w.applyBatch(ctx, op, ids, &applied)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		applied.Obstacle, err = refusal.Detail, nil
	}
	return applied, err
}

func (w worker) applyBatch(ctx context.Context, op es.Operation, ids []uuid.UUID, applied *bulk.Applied) error {
	a, errAction := ActionOf(op.Action)
	errs, err := w.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, ids...)}})
	if err := cmp.Or(errAction, err); err != nil {
		return err
	}
	missing := bulk.Result{State: es.ItemSkipped, Reason: notFound("error").Error()}
	for _, id := range ids {
		applied.Results[id] = missing
	}
	suitable := errs[:0]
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
	o.operation, o.recording = op, &errgroup.Group{}
	done, err := o.applyWithRetry(ctx, a, suitable, op.Reason)
	for id, r := range done.byError {
		applied.Results[id] = r.ofItem()
	}
	applied.CopiesLeft = done.copiesLeft
	finish := func() error { return cmp.Or(o.recording.Wait(), o.closeGroups(ctx, suitable)) }
	if !a.Sends {
		return cmp.Or(err, finish())
	}
	applied.Finish = finish
	return err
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
