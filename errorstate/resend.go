package errorstate

import (
	"time"

	"github.com/google/uuid"
)

// Resend says when and where the message was sent again. It is zero until the
// broker has acknowledged, but for an Outcome that came in sooner.
type Resend struct {
	SentAt    time.Time
	Topic     string
	Partition int32
	Offset    int64
	// TopicID and Timestamp, the record's own, tell it from a record at that position
	// of a topic that was made anew. Either can be unknown.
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
	// OutcomeWaiting lasts until the consumer has shown one of the next two.
	OutcomeWaiting Outcome = "waiting"
	// OutcomeConsumed means that the group has committed past the resend, and no failure followed in its settle time.
	OutcomeConsumed Outcome = "consumed"
	// OutcomeFailedAgain overrules every other.
	OutcomeFailedAgain Outcome = "failed-again"
	// OutcomeUnknown means that the consumer cannot be watched.
	OutcomeUnknown Outcome = "unknown"
)

// Outcomes returns all outcomes.
func Outcomes() []Outcome {
	return []Outcome{OutcomeWaiting, OutcomeConsumed, OutcomeFailedAgain, OutcomeUnknown}
}
