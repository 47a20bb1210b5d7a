package errorstate

import (
	"time"

	"github.com/google/uuid"
)

// Resend says when and where the message was sent again. It is zero until the
// broker has acknowledged it, except for an Outcome that was known earlier.
type Resend struct {
	SentAt    time.Time
	Topic     string
	Partition int32
	Offset    int64
	// TopicID and the record's Timestamp distinguish it from a record at the same position
	// in a topic that was deleted and created again. Either can be unknown.
	TopicID   string
	Timestamp time.Time
	// ConsumerGroup is the one that is expected to process it, if one is known.
	ConsumerGroup string
	// OperationID is the bulk action that sent it, if any.
	OperationID uuid.UUID

	Outcome Outcome
	// Note says why the outcome is unknown.
	Note string
}

// Outcome is what became of a resend.
type Outcome string

// The outcomes.
const (
	// OutcomeWaiting means that the resend is not yet known to be consumed or to have failed again.
	OutcomeWaiting Outcome = "waiting"
	// OutcomeConsumed means that the group has committed past the resend, and no failure followed within the service's SettleTime.
	OutcomeConsumed Outcome = "consumed"
	// OutcomeFailedAgain means that the resend was reported as a failure. It replaces any other outcome.
	OutcomeFailedAgain Outcome = "failed-again"
	// OutcomeUnknown means that the consumer cannot be watched.
	OutcomeUnknown Outcome = "unknown"
)

// Outcomes returns all outcomes.
func Outcomes() []Outcome {
	return []Outcome{OutcomeWaiting, OutcomeConsumed, OutcomeFailedAgain, OutcomeUnknown}
}
