package kafka

import (
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
)

// UnreadableReport names unreadable offsets in its message. It is a reference without
// an offset, so there is nothing that anyone could take for the original and resend.
func UnreadableReport(id string, err *pollerror.Error) failure.MessageProcessingFailedEvent {
	return failure.MessageProcessingFailedEvent{
		ID: uuid.NewSHA1(uuid.NameSpaceOID, []byte(id)).String(), ReferenceOnly: true,
		Original: errorstate.CausingEvent{Record: errorstate.Record{Topic: err.Topic, Partition: err.Partition, Offset: -1}},
		Failure: errorstate.Failure{
			Temporality: errorstate.TemporalityPermanent, Code: "UNREADABLE_OFFSETS", Message: err.Error(),
			StackHash: "unreadable " + err.Topic, FailedAt: time.Now(),
			Description: "Kafka serves these offsets damaged. " +
				"If another replica or the producer still has their messages, send them again from there.",
		},
	}
}
