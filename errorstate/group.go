package errorstate

import (
	"time"

	"github.com/google/uuid"
)

// Group is one problem: the errors of one fault in one service.
type Group struct {
	// ID derives from the service, the message type, the code and the fingerprint of its first error.
	ID uuid.UUID
	// Alias is that derived id, for a group that was imported with an ID of its own.
	Alias       uuid.UUID
	Service     string
	MessageType string
	Code        string
	Fingerprint string

	// MergedInto is the group that this one is part of, if any. It then holds no errors itself.
	MergedInto uuid.UUID
	// Pinned means that an operator has merged it, or undone that. It is then kept, and never merged automatically.
	Pinned bool

	// Title is the first line of its errors' messages, with <*> where they vary.
	Title string
	// Ticket and Notes are written by operators. A group that has either is kept after its errors are deleted.
	Ticket, Notes string

	CreatedAt time.Time
	// ClosedAt is when an operator last left the group without an unresolved error.
	ClosedAt time.Time
	// Version counts the stored changes, and EditedVersion is the one in which Ticket or Notes last changed.
	Version, EditedVersion int64
}
