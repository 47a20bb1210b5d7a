package broker

import (
	"context"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
)

// JMS names both the cluster and the report format of a JMS broker's errors.
const JMS = "jms"

// HeaderTypes is a JMS message's header that holds the types of its body and its properties.
const HeaderTypes = "ehs-jms-types"

// Queues is a Cluster without positions, which forgets what is acknowledged. Its topics are queues, and their partition is -1.
type Queues interface {
	Cluster
	failure.Decoder
	// Source returns what delivers the error queues' messages. A batch gets the grace time to finish once Run's context has ended.
	Source(progress QueueProgress, grace time.Duration) Source
	// Leave keeps a record of the Sink's batch on its queue, since it cannot be stored whole.
	// It returns the record without what differs from one reading to the next.
	Leave(record errorstate.Record) errorstate.Record
	// Watch tells what became of the resends to a queue. If that cannot be known, its error is Refused.
	Watch(ctx context.Context, queue string) (QueueStatus, error)
	// Examine checks the set-up, and changes nothing.
	Examine(ctx context.Context) []Finding
	Close()
}

// QueueProgress is what a Source of queues needs of intake.
type QueueProgress interface {
	Listener
	// BacklogTime returns the time before which a queue's messages count as backlog, or zero. It fails only if ctx ends first.
	BacklogTime(ctx context.Context, queue string, empty bool) (time.Time, error)
}

// QueueStatus is a queue as seen just now.
type QueueStatus struct {
	// Depth includes the messages that are being processed.
	Depth, Consumers int64
	// Unstored means that the queue is empty, but a failed resend may still be on an error queue.
	Unstored bool
}

// Finding is a line of the doctor's. With an Err it is a fault, unless it is only a Warning.
type Finding struct {
	Subject, Text string
	Err           error
	Warning       bool
}
