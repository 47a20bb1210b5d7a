package intake

import (
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
)

// Reopened returns a new open error for the message of one that was resolved. A Store takes it only once.
func Reopened(old es.Error, why string, now time.Time) es.Error {
	e := es.Error{
		ID: uuid.Must(uuid.NewV7()), State: es.SendToManualTask, Escalation: why, CreatedAt: now, DueAt: now,
		Failure: old.Failure, Event: old.Event, GroupID: old.GroupID, Format: old.Format, Targeted: old.Targeted, Warnings: old.Warnings,
		MergedFrom: old.MergedFrom, FirstID: old.FirstID, PreviousID: old.ID, FirstOffset: old.FirstOffset, Attempt: old.Attempt,
		FirstTimestamp: old.FirstTimestamp, FirstFailedAt: old.FirstFailedAt, DropHeaders: old.DropHeaders, Keys: old.Keys,
	}
	e.Keys.Report, e.Failure.Order = identity.Reopened(old.ID), "" // its consumer has gone on without it
	return e
}
