// Package failure holds the report that a service sends about a message it
// could not process, and the report's wire format.
package failure

import (
	"errors"

	"github.com/ehs/ehs/errorstate"
)

// MessageProcessingFailedEvent reports that a service failed on a message.
type MessageProcessingFailedEvent struct {
	// ID is unique to this report. Reports with the same ID are stored once.
	ID       string
	Original errorstate.CausingEvent
	Failure  errorstate.Failure
	// ReferenceOnly means that Original holds only its position, because the rest did not fit.
	ReferenceOnly bool

	// Format names the wire format that the report was read from.
	Format string
	// Warnings name the parts of the report that could not be read.
	Warnings []string
}

// ErrNoReport is wrapped by the error for a record that is no failure report at all.
var ErrNoReport = errors.New("not a failure report")
