package errorstate

import (
	"time"

	"github.com/google/uuid"
)

// Group is one problem: the errors that share a service, a message type, a code and a fingerprint.
type Group struct {
	// ID derives from the four fields below.
	ID          uuid.UUID
	Service     string
	MessageType string
	Code        string
	Fingerprint string

	// Title is the first line of the first error's message.
	Title     string
	CreatedAt time.Time
}
