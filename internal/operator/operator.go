// Package operator holds what an operator can do with errors.
package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/sending"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/persistence"
)

// ErrConflict means that the error is gone, resolved already, or being dealt with by someone else.
var ErrConflict = errors.New("the error has been dealt with meanwhile")

// Desk carries out operators' actions.
type Desk struct {
	Store  sending.Store
	Sender *sending.Sender
	Now    func() time.Time
}

func byID(id uuid.UUID) persistence.Query {
	return persistence.Query{Filter: persistence.Filter{persistence.Is(persistence.ID, id)}}
}

// Resend sends an unresolved error's message now.
func (d Desk) Resend(ctx context.Context, user string, id uuid.UUID) error {
	outcomes, err := d.Sender.Send(ctx, byID(id), func(e errorstate.Error) errorstate.AuditEntry {
		return d.audit(user, errorstate.ActionResend, e, "")
	})
	if err != nil {
		return err
	}
	if len(outcomes) == 0 {
		return ErrConflict
	}
	return outcomes[0].Err
}

// Close resolves an error without a resend.
func (d Desk) Close(ctx context.Context, user string, id uuid.UUID, reason string) error {
	errs, err := d.Store.Find(ctx, byID(id))
	if err != nil {
		return err
	}
	if len(errs) == 0 {
		return ErrConflict
	}
	e := errs[0]
	if err := e.Apply(errorstate.Closed, d.Now()); err != nil {
		return fmt.Errorf("%w: %w", ErrConflict, err)
	}
	e.ClosingReason = text.Clean(reason)
	updated, err := d.Store.Update(ctx, persistence.Batch{
		Errors: []errorstate.Error{e}, Audit: []errorstate.AuditEntry{d.audit(user, errorstate.ActionClose, e, e.ClosingReason)},
	})
	if err == nil && len(updated) == 0 {
		return ErrConflict
	}
	return err
}

func (d Desk) audit(user string, action errorstate.Action, e errorstate.Error, detail string) errorstate.AuditEntry {
	return errorstate.AuditEntry{ID: uuid.Must(uuid.NewV7()), ErrorID: e.ID, Action: action, User: user, Detail: detail, At: d.Now()}
}
