// Package broker says what the service needs of a message broker. The adapters are below it.
//
// An adapter must deliver (Source) and send (Target). The rest of Cluster is optional: see Fallbacks.
package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/ehs/ehs/errorstate"
)

// Delivery is a record of an error topic.
type Delivery struct {
	errorstate.Record
	// Backlog means that it was on its topic before the service first read that.
	Backlog bool
}

// Sink takes in a batch. It fails only with a Stall or if ctx ends first, and may be called side by side.
type Sink func(ctx context.Context, batch []Delivery) error

// Stall is the error of a batch in which a record has to wait, and all before its Offset are taken in. The Source delivers
// that record alone and the rest again after it, so that other partitions have the memory meanwhile. Only Kafka's records stall.
type Stall struct{ Offset int64 }

func (s Stall) Error() string { return fmt.Sprintf("the record at offset %d has to wait", s.Offset) }

// Source delivers the records of one cluster's error topics.
type Source interface {
	// Run delivers until ctx ends. It acknowledges a batch only after sink has returned nil.
	Run(ctx context.Context, sink Sink) error
}

// SendTimeout is the longest that Send waits. A record may still arrive after it.
const SendTimeout = 30 * time.Second

// Target sends records.
type Target interface {
	// Send returns one Receipt for each record. A record that is refused takes no other with it.
	Send(ctx context.Context, to string, records []errorstate.Record) []Receipt
}

// Receipt is what became of one record. An error that is not Refused does not prove that it was not stored.
type Receipt struct {
	// Partition and Offset are -1 on a broker that has no positions.
	Partition int32
	Offset    int64
	// TopicID is as the topic had it just before, and Timestamp is the record's.
	TopicID   string
	Timestamp time.Time
	Err       error
}
