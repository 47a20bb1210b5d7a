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
// A Refusal can say how long to wait.
type TaskManager interface {
	// Create opens the task. If a task with its ID exists, Create succeeds without adding one.
	Create(ctx context.Context, task Task) error
	// Close ends the task. If it is closed already, or was never created, Close succeeds.
	Close(ctx context.Context, closing Closing) error
}

// Scope says what one task stands for.
type Scope string

// The scopes.
const (
	// PerGroup is one task for all open errors of a group. It closes with the
	// last of them, and the group's next error opens a new one.
	PerGroup Scope = "group"
	// PerError is a task for each error.
	PerError Scope = "error"
)

// Scoper is a TaskManager that states its default scope, which is otherwise PerGroup.
type Scoper interface {
	Scope() Scope
}

// Task asks an operator to deal with an error, or with a group.
type Task struct {
	// ID is the same on every try, and no other task ever has it.
	ID    uuid.UUID
	Scope Scope
	// ErrorID is the error that the task describes: for a group, one of its first.
	ErrorID uuid.UUID
	GroupID uuid.UUID
	System  string
	// Service is the service that failed, and Team its owner, if a rule names one.
	Service, Team string
	// Title and Description are plain text that comes from the service's report. Escape them for any markup.
	Title       string
	Description string
	// URL is the error's page, or the group's.
	URL       string
	CreatedAt time.Time
}

// Closing says that a task's errors have been dealt with.
type Closing struct {
	TaskID uuid.UUID
	// Service and GroupID say whose task it was, even if its errors have been erased or have expired, so that a router needs no store.
	// A group's task names the group that it was opened for, even after a merge.
	Service string
	GroupID uuid.UUID
	// Team is the service's owner, if a rule names one.
	Team string
	// ErrorID is the task's error, or the last of them, and zero if none is left. The fields below describe it.
	ErrorID uuid.UUID
	// Title is the default title, even if a hook changed the task's title.
	Title string
	// Resent is true for a resend, and false for a close without one.
	Resent bool
	// Reason is the operator's reason for a close without a resend.
	Reason string
}

// Inbox is the default TaskManager. It needs no outside system, because the
// service's own list of open errors is the list of tasks. Errors get no task id.
type Inbox struct{}

// Create has nothing to do: a stored permanent error is in the list.
func (Inbox) Create(context.Context, Task) error { return nil }

// Close has nothing to do: a resolved error has left the list.
func (Inbox) Close(context.Context, Closing) error { return nil }

// Refusal is the error of a call that is known to have done nothing.
type Refusal struct {
	Reason string
	// RetryAfter is how long the other system asked the caller to wait, if it did.
	RetryAfter time.Duration
}

func (r *Refusal) Error() string { return r.Reason }
