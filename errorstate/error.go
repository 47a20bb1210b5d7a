// Package errorstate is the domain of the Error Handling Service: an Error,
// the event that caused it, its group and its states. It does no I/O.
package errorstate

import (
	"time"

	"github.com/google/uuid"
)

// Error is one failure of one message in one service. A message that fails
// again after a resend is a new Error, linked by PreviousID.
type Error struct {
	// ID is also sent in a header of the resend. Later errors have greater ids, unless they were imported.
	ID      uuid.UUID
	State   State
	Failure Failure
	Event   CausingEvent
	GroupID uuid.UUID
	// MergedFrom is the group that the error would be in without merges, if that is another.
	MergedFrom uuid.UUID

	// Format names the wire format of the report.
	Format string
	// DeadLetter is the id of the dead letter that the report was reactivated from, if any.
	DeadLetter string
	// Targeted means that consumers know Failure.Service as their name, so that a resend is addressed to it.
	Targeted bool
	// DropHeaders names the headers of Event that a resend leaves out, in any letter case. A * stands for any characters.
	DropHeaders []string
	// Warnings say what was wrong with the report, such as a value that could not be read.
	Warnings []string
	// Escalation says why the error needs an operator.
	Escalation string
	// OvertakenBy is the offset of a newer record with its key that a resend would undo, or 0 if none was found.
	OvertakenBy int64
	// RuleID is the operator's rule that closed, muted or retried it when it came in, if any.
	RuleID uuid.UUID
	// ClosingReason is the operator's reason for closing it without a resend.
	ClosingReason string

	// FirstID is the first error of this message in this service, which may be this one.
	FirstID uuid.UUID
	// PreviousID is the error whose resend failed as this one, or that was reopened as this one. It is zero for a first failure.
	PreviousID uuid.UUID
	// FirstOffset is the message's offset when it first failed. It orders the messages that have the same key.
	FirstOffset int64
	// FirstTimestamp is the timestamp of the record at FirstOffset, if that is known.
	FirstTimestamp time.Time
	// FirstFailedAt is when the message first failed in this service. It is zero in errors that v0.1.0 or an import stored.
	FirstFailedAt time.Time
	// Attempt counts the message's failures in this service, from 1.
	Attempt int
	// Retries counts the resends that led here since the message was last permanent.
	Retries int

	CreatedAt time.Time
	// DueAt is when the pending resend or task step is tried next. It is zero if there is none.
	DueAt time.Time
	// ResolvedAt is when the error was resent or closed.
	ResolvedAt time.Time

	// Edited is what an operator sent in place of the original, if anything.
	Edited *Record
	// Erased means that only the fields remain that are needed to close the task and to recognise a repeated report.
	Erased bool

	Resend  Resend
	Setback Setback
	// TaskID is set before the task's creation is first tried. An error in state Permanent without it has no task.
	TaskID uuid.UUID
	Keys   Keys

	// Version counts the stored changes, so that a change based on a stale read is refused.
	Version int64
	// Lease is the token of the caller's lease. Only a Store's Lease method sets it.
	Lease uuid.UUID
}

// Temporality says whether trying again later may help.
type Temporality string

// The temporalities. Anything but TemporalityTemporary is handled as permanent.
const (
	TemporalityTemporary Temporality = "TEMPORARY"
	TemporalityPermanent Temporality = "PERMANENT"
	TemporalityUnknown   Temporality = "UNKNOWN"
)

// Failure is what a service reported about a message that it could not process.
type Failure struct {
	Service       string
	ConsumerGroup string
	Temporality   Temporality
	Code          string
	Message       string
	Description   string
	StackTrace    string
	// StackHash, if the service gave one, decides the group.
	StackHash string
	// TraceID is the distributed trace that the message belongs to.
	TraceID  string
	FailedAt time.Time
	// Order is the message's place among those that a consumer keeps in order, and goes back with its resend. It is usually empty.
	Order string
}

// CodeWaiting marks the report of a message that has not failed, but waits behind an earlier failure of its key.
const CodeWaiting = "EHS_WAITING"

// Waiting reports whether the message was not handled, since an earlier one with its key has failed.
func (f Failure) Waiting() bool { return f.Code == CodeWaiting && f.Order != "" }

// Setback says why the pending resend or task step has not worked so far.
type Setback struct {
	Count  int
	Reason string
	// RefusedSince is when Kafka first refused the resend, as opposed to being unreachable.
	RefusedSince time.Time
}

// Keys are the digests by which errors are recognised. A zero key is absent and matches nothing.
type Keys struct {
	// Report identifies the report. No two errors share it.
	Report uuid.UUID
	// Original identifies the failed record and the service. No two errors that are unresolved or erased share it.
	Original uuid.UUID
	// Message is a digest of the service, the topic and the message id.
	Message uuid.UUID
	// Landing is a digest of the position that the resend was written to.
	Landing uuid.UUID
	// Content is a digest of the service, the topic, and the record's key and value.
	Content uuid.UUID
	// RecordKey is a digest of the record's key alone, for searching.
	RecordKey uuid.UUID
}

// Erase closes the error if it is unresolved, and drops all data about its message.
func (e *Error) Erase(now time.Time) {
	keys := Keys{Report: e.Keys.Report}
	if e.Apply(Closed, now) == nil {
		keys.Original = e.Keys.Original // once it was resolved, another error may have taken this key
	}
	*e = Error{
		ID: e.ID, FirstID: e.ID, State: e.State, Erased: true, Keys: keys, TaskID: e.TaskID, Version: e.Version,
		Failure: Failure{Service: e.Failure.Service}, Event: CausingEvent{Incomplete: true},
		CreatedAt: now, DueAt: e.DueAt, ResolvedAt: now, Resend: Resend{SentAt: e.Resend.SentAt},
	}
}
