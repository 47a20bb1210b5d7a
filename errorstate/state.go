package errorstate

import (
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
)

// State is the stage of an Error's life cycle. The names are jEAP's.
type State string

// The eight states.
const (
	// TemporaryRetryPending waits for its automatic resend.
	TemporaryRetryPending State = "TEMPORARY_RETRY_PENDING"
	// TemporaryRetried was resent while it was temporary. It is final.
	TemporaryRetried State = "TEMPORARY_RETRIED"
	// SendToManualTask needs an operator, and its task is still to be created.
	SendToManualTask State = "SEND_TO_MANUALTASK"
	// Permanent needs an operator, and has its task if it is to have one.
	Permanent State = "PERMANENT"
	// ResolveOnManualTask was resent by an operator, and its task is still to be closed.
	ResolveOnManualTask State = "RESOLVE_ON_MANUALTASK"
	// PermanentRetried was resent by an operator. It is final.
	PermanentRetried State = "PERMANENT_RETRIED"
	// DeleteOnManualTask was closed by an operator, and its task is still to be closed.
	DeleteOnManualTask State = "DELETE_ON_MANUALTASK"
	// Deleted was closed without a resend. It is final.
	Deleted State = "DELETED"
)

// States returns all states.
func States() []State {
	return []State{
		TemporaryRetryPending, TemporaryRetried, SendToManualTask, Permanent,
		ResolveOnManualTask, PermanentRetried, DeleteOnManualTask, Deleted,
	}
}

// StatesWhere returns the states that pass a test, such as State.Open.
func StatesWhere(test func(State) bool) []State {
	var states []State
	for _, s := range States() {
		if test(s) {
			states = append(states, s)
		}
	}
	return states
}

// Open reports whether the error waits for an operator.
func (s State) Open() bool { return s == SendToManualTask || s == Permanent }

// Unresolved reports whether the message has been neither resent nor given up.
func (s State) Unresolved() bool { return s.Open() || s == TemporaryRetryPending }

// AwaitsTask reports whether a task is still to be created or closed.
func (s State) AwaitsTask() bool {
	return s == SendToManualTask || s == ResolveOnManualTask || s == DeleteOnManualTask
}

// Final reports whether the state has no successor. Such an error can still be erased, or get an outcome.
func (s State) Final() bool { return s == TemporaryRetried || s == PermanentRetried || s == Deleted }

// Trigger is something that happens to an Error.
type Trigger string

// The triggers.
const (
	Resent      Trigger = "resent"
	Closed      Trigger = "closed"
	Escalated   Trigger = "escalated"
	TaskCreated Trigger = "task-created"
	TaskClosed  Trigger = "task-closed"
)

// ErrRefused is wrapped by the error for a trigger that the state does not allow.
var ErrRefused = errors.New("refused")

var transitions = map[State]map[Trigger]State{
	TemporaryRetryPending: {Resent: TemporaryRetried, Closed: Deleted, Escalated: SendToManualTask},
	SendToManualTask:      {Resent: PermanentRetried, Closed: Deleted, TaskCreated: Permanent},
	Permanent:             {Resent: ResolveOnManualTask, Closed: DeleteOnManualTask},
	ResolveOnManualTask:   {TaskClosed: PermanentRetried},
	DeleteOnManualTask:    {TaskClosed: Deleted},
}

// Apply moves the error to the state that follows the trigger, and sets the
// times that go with it. A refused trigger changes nothing.
func (e *Error) Apply(trigger Trigger, now time.Time) error {
	from := e.State
	if from.Open() && trigger != TaskCreated {
		// The next state depends on whether there is a task to close. A creation that got no answer may have succeeded.
		from = Permanent
		if e.TaskID == uuid.Nil {
			from = SendToManualTask
		}
	}
	next, ok := transitions[from][trigger]
	if !ok {
		return fmt.Errorf("%w: state %s does not allow %q", ErrRefused, e.State, trigger)
	}
	e.State, e.DueAt, e.Setback = next, time.Time{}, Setback{}
	if next.AwaitsTask() {
		e.DueAt = now
	}
	if !next.Unresolved() && e.ResolvedAt.IsZero() {
		e.ResolvedAt = now
	}
	return nil
}

// Postpone notes that the pending resend or task step did not work, and makes it
// due again after five seconds, doubling with each setback up to five minutes.
func (e *Error) Postpone(reason string, now time.Time) {
	e.DueAt = now.Add(min(5*time.Second<<min(e.Setback.Count, 6), 5*time.Minute))
	e.Setback.Count++
	e.Setback.Reason = reason
}
