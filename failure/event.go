// Package failure holds the report that a service sends about a message it
// could not process, and the report's wire formats.
package failure

import (
	"context"
	"errors"
	"iter"

	"github.com/ehs/ehs/errorstate"
)

// MessageProcessingFailedEvent reports that a service failed on a message.
type MessageProcessingFailedEvent struct {
	// ID is unique to this report. Reports with the same ID are stored once.
	ID string
	// Original's partition and offset are -1 if they are unknown.
	Original errorstate.CausingEvent
	Failure  errorstate.Failure
	// ReferenceOnly means that Original holds only its position.
	ReferenceOnly bool
	// Copy is set if Original may differ from the record at its position.
	Copy Copy
	// Targeted means that consumers know Failure.Service as their name, so that a resend can be addressed to it.
	Targeted bool
	// DropHeaders names the headers of Original that a resend leaves out. A * stands for any characters.
	DropHeaders []string

	// Format names the wire format that the report was read from.
	Format string
	// Warnings name the parts of the report that could not be read.
	Warnings []string
}

// Copy says how far a report's copy of the original can be trusted. Intake reads
// the record at the original's position, and keeps the copy only if that fails.
type Copy struct {
	// Caveat is a sentence that says what may differ. Without it, the copy is exact.
	Caveat string
	// ExactKey and ExactValue name the parts that cannot differ, by which the original is recognised.
	// A null key never rules a record out, since some formats write it for a key that they could not copy.
	ExactKey, ExactValue bool
}

// Decoder reads the reports of one format. It is called from several goroutines.
type Decoder interface {
	// Decode must not change the record's bytes. Its error wraps ErrNoReport for a
	// record of another format, and ErrUnavailable if it should be called again
	// later. Any other error, and a panic, sends the record to the dead letter topic.
	Decode(ctx context.Context, record errorstate.Record) (MessageProcessingFailedEvent, error)
}

// DecoderFunc makes a Decoder of a function.
type DecoderFunc func(ctx context.Context, record errorstate.Record) (MessageProcessingFailedEvent, error)

// Decode calls f.
func (f DecoderFunc) Decode(ctx context.Context, record errorstate.Record) (MessageProcessingFailedEvent, error) {
	return f(ctx, record)
}

var (
	// ErrNoReport is wrapped by the error for a record that is no failure report at all.
	ErrNoReport = errors.New("not a failure report")
	// ErrUnavailable is wrapped when something that decoding needs, such as a schema registry, does not answer.
	ErrUnavailable = errors.New("the report cannot be read just now")
)

// Encoder writes reports for the error topic. It is called from several goroutines.
type Encoder interface {
	// Records yields the report in one or more forms, each smaller than the last.
	// The first that the broker accepts is sent. After an error it is called again later.
	// A report with ReferenceOnly has no message, and must not read as a tombstone.
	Records(ctx context.Context, errorTopic string, report MessageProcessingFailedEvent) (iter.Seq[errorstate.Record], error)
}
