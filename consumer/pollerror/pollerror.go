// Package pollerror decides what happens when fetching from Kafka fails, for
// consumer.Run and for the Error Handling Service's intake alike.
//
// Whatever a strategy decides, only data that cannot be decoded is ever skipped.
package pollerror

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

// Strategy is asked about each poll error. It is called from several
// goroutines, but never at once for one partition. A panic counts as ActionRetry.
type Strategy interface {
	// Decide says how to go on. It should not wait; Decision.Delay does that.
	Decide(ctx context.Context, err *Error) Decision
	// Reset says that reading works again after one or more errors, and where.
	Reset(Position)
}

// Position is the next offset to read. All before it has been handled. For the
// client as a whole, as when it cannot connect or join, Topic is empty and the numbers are -1.
type Position struct {
	Topic     string
	Partition int32
	Offset    int64
}

// Error is a failure to fetch.
type Error struct {
	Position
	// Unreadable means that the broker answers, and the data at the position cannot be decoded.
	Unreadable bool
	// End is the first offset after the unreadable data. It is set for a Handler only.
	End int64
	// Attempt counts the errors since the last Reset, from 1.
	Attempt int
	Err     error
}

func (e *Error) Error() string {
	switch {
	case e.Topic == "":
		return e.Err.Error()
	case e.End > e.Offset:
		return fmt.Sprintf("offsets %d to %d of topic %s, partition %d, cannot be read: %v", e.Offset, e.End-1, e.Topic, e.Partition, e.Err)
	case e.Offset < 0:
		return fmt.Sprintf("topic %s, partition %d, cannot be read: %v", e.Topic, e.Partition, e.Err)
	}
	return fmt.Sprintf("topic %s, partition %d, cannot be read at offset %d: %v", e.Topic, e.Partition, e.Offset, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Authentication reports whether Kafka refused the SASL credentials.
func (e *Error) Authentication() bool {
	return errors.Is(e, sarama.ErrSASLAuthenticationFailed) || errors.Is(e, sarama.ErrUnsupportedSASLMechanism)
}

// Authorization reports whether an ACL is missing.
func (e *Error) Authorization() bool {
	return errors.Is(e, sarama.ErrTopicAuthorizationFailed) ||
		errors.Is(e, sarama.ErrGroupAuthorizationFailed) ||
		errors.Is(e, sarama.ErrClusterAuthorizationFailed)
}

// Action is a way to go on.
type Action int

// The actions.
const (
	// ActionRetry fetches the same offset again. Other partitions go on meanwhile.
	ActionRetry Action = iota
	// ActionSkip goes on after the unreadable data. For any other error it is ActionRetry.
	ActionSkip
	// ActionReconnect leaves the group, and joins it again with a new client.
	ActionReconnect
	// ActionStop leaves the group, and makes Run return the *Error.
	ActionStop
)

// Decision is a strategy's answer. The zero Decision retries.
type Decision struct {
	Action Action
	// Delay is the wait before a retry or a reconnect. It is at least 100 ms.
	Delay time.Duration
	// Report hands the error to Handler first. Nothing is skipped unless that succeeds.
	Report bool
	// Handler defaults to one that writes a failure report for unreadable offsets, and ignores other errors.
	Handler Handler
}

// Handler receives a poll error. It can receive the same one more than once.
type Handler func(ctx context.Context, err *Error) error

// Cause says why there is a Gap.
type Cause string

// The causes.
const (
	// Unreadable offsets were skipped by a strategy.
	Unreadable Cause = "unreadable"
	// Removed offsets were deleted from the topic, by retention or by hand, before they were read.
	Removed Cause = "removed"
	// Recreated means that the topic was deleted and created again. Nobody can tell what was unread, so From equals To.
	Recreated Cause = "recreated"
)

// Gap is a run of offsets that will never be handled. To is the first offset after it.
type Gap struct {
	Cause     Cause
	Topic     string
	Partition int32
	From, To  int64
}
