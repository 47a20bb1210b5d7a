package errorstate

import (
	"time"

	"github.com/google/uuid"
)

// AuditEntry records something that an operator did.
type AuditEntry struct {
	// ID orders the entries: later ones have greater ids.
	ID uuid.UUID
	// ErrorID is the error acted on. The entry is deleted with it.
	ErrorID uuid.UUID
	Action  Action
	User    string
	Detail  string
	At      time.Time
}

// Action names what an operator did.
type Action string

// The actions.
const (
	ActionResend Action = "resend"
	ActionClose  Action = "close"
)
