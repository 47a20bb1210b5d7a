// Package tasks tells people about errors that need them.
package tasks

import (
	"context"
	"time"

	"github.com/google/uuid"
)

// TaskManager mirrors permanent errors into a system where people work.
//
// Both methods are called from several goroutines, outside any transaction,
// and with a deadline that they must honour. A call that fails or panics is
// repeated until it succeeds, and one that succeeded can be repeated too.
type TaskManager interface {
	// Create opens the task. If a task with its ID exists, Create succeeds without adding one.
	Create(ctx context.Context, task Task) error
	// Close ends the task. If it is closed already, or never came to exist, Close succeeds.
	Close(ctx context.Context, closing Closing) error
}

// Task asks an operator to deal with an error.
type Task struct {
	// ID derives from ErrorID, so it is the same on every try.
	ID      uuid.UUID
	ErrorID uuid.UUID
	GroupID uuid.UUID
	System  string
	// Service is the service that failed.
	Service string
	// Title and Description are plain text that holds the service's words. Escape them for any markup.
	Title       string
	Description string
	// URL is the error's page.
	URL       string
	CreatedAt time.Time
}

// Closing says that a task's error has been dealt with.
type Closing struct {
	TaskID  uuid.UUID
	ErrorID uuid.UUID
	// Resent tells a resend from a close without one.
	Resent bool
	// Reason is the operator's reason for a close without a resend.
	Reason string
}

// Inbox is the default TaskManager. It needs no outside system, because the
// service's own list of open errors is the list of tasks.
type Inbox struct{}

// Create has nothing to do: a stored permanent error is in the list.
func (Inbox) Create(context.Context, Task) error { return nil }

// Close has nothing to do: a resolved error has left the list.
func (Inbox) Close(context.Context, Closing) error { return nil }
