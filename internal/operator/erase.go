package operator

import (
	"cmp"
	"context"
	"errors"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/deletion"
	"github.com/ehs/ehs/internal/intake"
)

func (b *Backend) eraser() deletion.Eraser {
	return deletion.Eraser{Store: b.Store, Name: b.Sender.Name, Now: b.Now}
}

// Erased is what an operator must know after erasing.
type Erased struct {
	// CopiesLeft counts the errors that still hold the message, because they belong to services that the operator may not erase in.
	CopiesLeft int `json:"copiesLeft"`
}

// Erase removes an error's message from all errors that hold it, as far as the operator may. It returns nil if that is all of them.
func (o Operator) Erase(ctx context.Context, id uuid.UUID, reason string) (*Erased, error) {
	_, e, reason, err := o.checkAction(ctx, es.ActionErase, id, reason)
	if err != nil {
		return nil, err
	}
	services, _ := o.Scope(access.Erase)
	_, left, err := o.erase(ctx, []es.Error{e}, services, reason)
	if left == 0 {
		return nil, err
	}
	return &Erased{left}, err
}

// erase erases the errors' messages in the services, or in all if none is named. It also returns the number of copies left.
func (o Operator) erase(ctx context.Context, errs []es.Error, services []string, reason string) (results, int, error) {
	result, err := o.eraser().Erase(ctx, deletion.EraseRequest{
		IDs: mapped(errs, idOf), Services: services,
		Audit: func(e es.Error) es.AuditEntry { return o.entry(es.ActionErase, e, reason) },
	})
	if errors.Is(err, deletion.ErrBusy) {
		err = conflict("A copy of the message is being sent, so it is not erased everywhere yet. Try again in a minute.")
	}
	if err = cmp.Or(err, o.closeGroups(ctx, result.Erased)); err != nil {
		return nil, 0, err
	}
	done := results{}
	for _, e := range result.Erased {
		done[e.ID] = nil
	}
	return done, result.CopiesLeft, nil
}

// isErased reports whether a dead letter holds an erased message, also as a report of it.
func (b *Backend) isErased(ctx context.Context, record es.Record) (bool, error) {
	letter := intake.ReadDeadLetter(record)
	held := deletion.Letter{Record: letter.Record}
	if origin, found := b.intakeOf(letter); found {
		var event failure.MessageProcessingFailedEvent
		report, err := origin.Decoder.JEAP.Unwrap(ctx, letter.Record, origin.ErrorTopics.Has)
		if err == nil {
			held.Record = report
			event, err = origin.Decoder.Read(ctx, report)
		}
		if errors.Is(err, failure.ErrUnavailable) {
			return false, unreadableLetter(letterID(record), err)
		}
		held.Original = event.Original
		held.Original.Cluster = cmp.Or(held.Original.Cluster, origin.Cluster)
	}
	erased, err := b.eraser().Erased(ctx, held)
	return erased[0], err
}
