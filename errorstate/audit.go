package errorstate

import (
	"time"

	"github.com/google/uuid"
)

// AuditEntry records something that an operator did.
type AuditEntry struct {
	// ID orders the entries: later ones have greater ids.
	ID uuid.UUID
	// ErrorID is the error acted on, if any. The entry is deleted with it.
	ErrorID uuid.UUID
	// GroupID is the group acted on, if any.
	GroupID uuid.UUID
	// OperationID is the operation that the action belongs to, if any.
	OperationID uuid.UUID
	// Service is the service of the error or the group.
	Service string
	Action  Action
	User    string
	// Identity holds the claims of the user's token, if there was one.
	Identity Identity
	Detail   string
	At       time.Time
}

// Identity holds the claims that jEAP's audit trail shows.
type Identity struct {
	Context, Subject, ExtID, GivenName, FamilyName string
}

// Action names what an operator did.
type Action string

// The actions.
const (
	ActionResend         Action = "resend"
	ActionEditAndResend  Action = "edit-and-resend"
	ActionClose          Action = "close"
	ActionReopen         Action = "reopen"
	ActionErase          Action = "erase"
	ActionViewMessage    Action = "view-message"
	ActionSearchPayloads Action = "search-payloads"
	ActionExport         Action = "export"
	ActionEditGroup      Action = "edit-group"
	ActionMerge          Action = "merge"
	ActionUnmerge        Action = "unmerge"

	ActionStartOperation  Action = "start-operation"
	ActionPauseOperation  Action = "pause-operation"
	ActionResumeOperation Action = "resume-operation"
	ActionCancelOperation Action = "cancel-operation"
	ActionHaltOperation   Action = "halt-operation"
	ActionPropose         Action = "propose"
	ActionApprove         Action = "approve"
	ActionReject          Action = "reject"

	ActionCreateRule Action = "create-rule"
	ActionEndRule    Action = "end-rule"

	ActionPauseResends Action = "pause-resends"
	ActionEndPause     Action = "end-pause"
	ActionEndHold      Action = "end-hold"
	ActionCreateTicket Action = "create-ticket"

	ActionViewDeadLetter       Action = "view-dead-letter"
	ActionReactivateDeadLetter Action = "reactivate-dead-letter"
	ActionDismissDeadLetter    Action = "dismiss-dead-letter"
	ActionAcknowledgeLoss      Action = "acknowledge-loss"
)
