package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/payload"
	p "github.com/ehs/ehs/persistence"
)

// Preview is what an operation does to its messages.
type Preview struct {
	// Repair is missing for the edit of one message.
	Repair *Repair `json:"repair,omitempty"`
	// These count all messages, as they were at the draft. The Unfit ones cannot be read or break their schema, and are never sent.
	Changed int `json:"changed"`
	Same    int `json:"same"`
	Unfit   int `json:"unfit"`
	// Samples are a few of each kind.
	Samples []Change `json:"samples"`
}

const samplesOfAKind = 3

// mayEditAll fails unless the operator may see and change the messages of all these services. None means all.
func (o Operator) mayEditAll(services []string) error {
	for _, permission := range o.permissionsFor(repairAction()) {
		if !o.mayForAll(permission, services) {
			return errOtherServices(permission)
		}
	}
	return nil
}

// Preview returns an operation's change, and audits the look at its samples.
func (o Operator) Preview(ctx context.Context, id uuid.UUID) (Preview, error) {
	op, err := o.visibleOperation(ctx, id)
	switch {
	case err != nil:
		return Preview{}, err
	case op.Action != es.ActionEditAndResend:
		return Preview{}, conflict("This operation changes no message.")
	case op.State == es.OperationCollecting:
		return Preview{}, conflict("This operation is still trying its repair. Ask again once it is unconfirmed.")
	}
	r, errRepair := repairOf(op)
	if err := cmp.Or(o.mayEditAll(servicesOf(op)), errRepair); err != nil {
		return Preview{}, err
	}
	preview := Preview{Changed: op.Trial.Changed, Same: op.Trial.Same, Unfit: op.Trial.Unfit, Samples: []Change{}}
	if r.Replacement == nil {
		preview.Repair = &r.Repair
	}
	errs, err := o.find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, op.Trial.Samples...)}, Content: true, MaxBytes: maxReadBytes})
	if err != nil {
		return Preview{}, err
	}
	session, edit := o.Payloads.Session(), o.editor(r)
	var looks p.Batch
	for _, e := range errs {
		edited, err := edit(ctx, e)
		change := changeOf(ctx, session, e, edited)
		if err != nil {
			change.Refusal = err.Error()
		}
		preview.Samples, looks.Audit = append(preview.Samples, change), append(looks.Audit, o.auditEntry(es.ActionViewMessage, e, ""))
	}
	_, err = o.Store.Add(ctx, looks)
	return preview, err
}

// checkRepairable lets only a draft's author change it. Only they start it then, so nobody confirms what has changed under their eyes.
func (o Operator) checkRepairable(op es.Operation) error {
	if a, _ := ActionOf(op.Action); !a.Sends || op.State != es.OperationUnconfirmed || op.Total == 0 || !o.isAuthor(op) {
		return conflict("Only a resend that you have drafted, and not yet confirmed, can get a repair.")
	}
	return o.mayEditAll(slices.Collect(maps.Keys(op.ByService)))
}

// SetRepair gives a resend's draft another repair, or none, and tries that on its messages.
func (o Operator) SetRepair(ctx context.Context, id uuid.UUID, r Repair) (Operation, error) {
	op, err := o.visibleOperation(ctx, id)
	if err := cmp.Or(err, o.checkRepairable(op), r.check()); err != nil {
		return Operation{}, err
	}
	op.Services = slices.Sorted(maps.Keys(op.ByService))
	op.Action, op.Repair, op.Trial = es.ActionResend, nil, es.Trial{}
	if r.steps() > 0 {
		op.Action, op.State = es.ActionEditAndResend, es.OperationCollecting
		op.Repair = payload.JSON(storedRepair{Repair: r})
		op.Collection, _ = json.Marshal(collection{Principal: o.Principal, Trying: true})
	}
	saved, err := o.runner().Save(ctx, p.OperationChange{Operation: op})
	if err != nil || !saved {
		return Operation{}, cmp.Or(err, conflict("The draft has changed meanwhile, so nothing was done."))
	}
	return o.collectForAWhile(ctx, op)
}

// tryRepair counts what the operation's repair makes of its next messages. It returns the last that it tried, or nothing at the end.
func (w worker) tryRepair(ctx context.Context, op es.Operation, after uuid.UUID, trial *es.Trial) (last uuid.UUID, _ error) {
	edit, errEditor := w.editorOf(ctx, op, nil)
	next := p.Query{Filter: p.Filter{p.Is(p.OperationID, op.ID)}, After: p.Cursor{ID: after}, Limit: batchSize}
	items, err := w.Store.FindItems(ctx, next)
	if err := cmp.Or(errEditor, err); err != nil || len(items) == 0 {
		return uuid.Nil, err
	}
	ids := mapped(items, func(item es.Item) uuid.UUID { return item.ErrorID })
	errs, err := w.find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, ids...)}, Content: true, MaxBytes: maxReadBytes})
	last = ids[len(ids)-1]
	for _, e := range errs {
		count := &trial.Same
		switch edited, err := edit(ctx, e); {
		case Is(err, Unavailable):
			return uuid.Nil, err
		case err != nil:
			count = &trial.Unfit
		case edited != nil:
			count = &trial.Changed
		}
		if *count < samplesOfAKind {
			trial.Samples = append(trial.Samples, e.ID)
		}
		*count, last = *count+1, e.ID
	}
	return last, err
}
