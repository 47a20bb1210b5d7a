package operator

import (
	"cmp"
	"context"
	"errors"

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

// erase removes the errors' messages from all errors that hold them, in the services in which the operator may erase.
func (o Operator) erase(ctx context.Context, errs []es.Error, reason string) (results, error) {
	services, _ := o.Scope(access.Erase)
	erased, err := o.eraser().Erase(ctx, deletion.EraseRequest{
		IDs: idsOf(errs), Services: services,
		Audit: func(e es.Error) es.AuditEntry { return o.auditEntry(es.ActionErase, e, reason) },
	})
	if errors.Is(err, deletion.ErrBusy) {
		err = conflict("A copy of the message is being sent, so it is not erased everywhere yet. Try again in a minute.")
	}
	// The copies can be in other problems than the errors that were named, and a failed erasure may have reached some.
	errClose := o.closeGroups(ctx, erased.Erased)
	if err := cmp.Or(err, errClose); err != nil {
		return results{}, err
	}
	done := succeeded(idsOf(errs))
	done.copiesLeft = erased.CopiesLeft
	return done, nil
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
