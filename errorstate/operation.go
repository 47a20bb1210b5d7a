package errorstate

import (
	"time"

	"github.com/google/uuid"
)

// Operation is an action on many errors. Its set of errors is fixed before it starts.
type Operation struct {
	ID     uuid.UUID
	Action Action
	State  OperationState
	User   string
	// ResumedBy is the user who last resumed it, if any. It goes on in their name.
	ResumedBy string
	// Authors are all that those who drafted or proposed it are known by. None of them may approve it.
	Authors []string
	// ApprovedBy is the user who approved it on its present terms, if any.
	ApprovedBy string
	// Repair is the change to each message, for the action ActionEditAndResend. It is opaque to the Store.
	Repair []byte
	Trial  Trial
	// Services are the services that the user was limited to. Empty means all.
	Services []string
	// Description says which errors were chosen, without the words that were searched for.
	Description string
	Reason      string
	// Rate is the most errors to act on in a second. Zero means no limit.
	Rate int
	// IncludeOvertaken lets a resend go that may undo a newer message of a service that needs its messages in order.
	IncludeOvertaken bool
	// Guard is set only for resend operations.
	Guard Guard
	// Collection is the progress of the search for the errors. It is set only during that search.
	Collection []byte

	// Total, Done, Skipped and Failed count its items.
	Total, Done, Skipped, Failed int
	// Retries counts the items that are another try for a message whose resend failed again.
	Retries int
	// Retry means that it was resumed, and has yet to add such items.
	Retry bool
	// ByService counts the errors that it found, by their service.
	ByService map[string]int
	// CopiesLeft counts the errors of other services that still hold a message which this operation has erased.
	CopiesLeft int
	// Obstacle says what a running operation is waiting for, or why it has halted.
	Obstacle string

	CreatedAt, UpdatedAt time.Time
	// Version counts the stored changes.
	Version int64
}

// Trial counts what an operation's repair makes of its messages, before any is sent.
type Trial struct {
	Changed, Same, Unfit int
	// Samples are a few errors of each kind.
	Samples []uuid.UUID
}

// OperationState is the state of an Operation.
type OperationState string

// The states of an Operation.
const (
	OperationCollecting  OperationState = "collecting"
	OperationUnconfirmed OperationState = "unconfirmed"
	// OperationProposed waits for a second user's approval.
	OperationProposed  OperationState = "proposed"
	OperationRunning   OperationState = "running"
	OperationPaused    OperationState = "paused"
	OperationHalted    OperationState = "halted"
	OperationCancelled OperationState = "cancelled"
	OperationFinished  OperationState = "finished"
)

// Item is one error of an Operation.
type Item struct {
	OperationID, ErrorID uuid.UUID
	// Position orders the items.
	Position int64
	State    ItemState
	// Reason says why it was skipped or failed.
	Reason string
}

// ItemState is what became of an Item.
type ItemState string

// The states of an Item.
const (
	ItemPending ItemState = "pending"
	ItemDone    ItemState = "done"
	// ItemSkipped means that someone else had already dealt with the error.
	ItemSkipped ItemState = "skipped"
	ItemFailed  ItemState = "failed"
	// ItemWithdrawn was to be another try for a message, but the operation stopped first. It counts for nothing.
	ItemWithdrawn ItemState = "withdrawn"
)

// Guard is the progress of a bulk resend that is sent in waves. A wave starts once the previous one is known to have worked.
type Guard struct {
	// Tolerance is the percentage of a wave that may fail again. Zero turns the guard off.
	Tolerance int
	// Wave is the current wave's size. It is zero before the first, and after a halt.
	Wave int
	// SentBefore and FailedBefore are the operation's counts when the wave began.
	SentBefore, FailedBefore int
}
