package operator

import (
	"cmp"
	"context"
	"errors"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
)

func (o Operator) checkList(ids []uuid.UUID, permission access.Permission) error {
	if err := o.Require(permission); err != nil || len(ids) <= MaxNumberedPage {
		return err
	}
	return invalid("The list has %d ids; the limit is %d. Split it, or use /api/v1/operations.", len(ids), MaxNumberedPage)
}

// ResendEach resends the errors one after the other. It stops at the first that fails, and says how far it came.
func (o Operator) ResendEach(ctx context.Context, ids []uuid.UUID) error {
	if err := o.checkList(ids, access.Resend); err != nil {
		return err
	}
	for i, id := range ids {
		if err := o.Act(ctx, es.ActionResend, id, ""); err != nil {
			if refusal, ok := errors.AsType[*Refusal](err); ok {
				return Refuse(refusal.Kind, "Resent the first %d of %d, and stopped at %s: %v", i, len(ids), id, refusal)
			}
			return err
		}
	}
	return nil
}

// CloseEach closes what it can, and returns for each id nil or the refusal. As in jEAP, it needs no reason.
func (o Operator) CloseEach(ctx context.Context, ids []uuid.UUID, reason string) ([]*Refusal, error) {
	a, _ := actionOf(es.ActionClose)
	a.needsReason = false
	reason, err := a.reason(reason)
	if err = cmp.Or(o.checkList(ids, a.permission), err); err != nil {
		return nil, err
	}
	closeOne := func(id uuid.UUID) error {
		e, err := o.load(ctx, id, false, a.permission)
		if err = cmp.Or(err, a.check(e)); err != nil {
			return err
		}
		done, err := o.insist(ctx, a, []es.Error{e}, reason)
		return o.outcome(ctx, []es.Error{e}, done, err)
	}
	refusals := make([]*Refusal, len(ids))
	for i, id := range ids {
		if err := closeOne(id); err != nil && !errors.As(err, &refusals[i]) {
			return nil, err
		}
	}
	return refusals, nil
}
