package tasksync

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/database"
)

// A group's task has a UUID of version 8. Its first bytes derive from the group and name the groupTask document,
// so that the document can be found even for an erased error, which has no group. The rest is random.
const (
	groupTaskVersion = 8
	groupPrefixBytes = 10
)

func isGroupTask(task uuid.UUID) bool { return task.Version() == groupTaskVersion }

func newGroupTaskID(group uuid.UUID) uuid.UUID {
	id, random := uuid.NewSHA1(group, []byte("task")), uuid.New()
	id[6] = id[6]&0x0f | groupTaskVersion<<4
	copy(id[groupPrefixBytes:], random[groupPrefixBytes:])
	return id
}

type phase string

const (
	noTask phase = ""
	// opening means that the task may exist.
	opening phase = "opening"
	open    phase = "open"
	// closing means that no error can join the task any more.
	closing phase = "closing"
)

// groupTask is the state of a group's current task. It is a document and no part of the group,
// which can be deleted before its task is closed, and which operators edit.
type groupTask struct {
	Task  uuid.UUID `json:"task,omitzero"`
	Phase phase     `json:"phase,omitempty"`
	Pause pause     `json:"pause,omitzero"`
	// Subject is missing for a task that v0.1.0 has handled.
	Subject subject `json:"subject,omitzero"`
}

// subject is what a task was opened for. It is kept for the closing, since by then no error may be left to tell.
type subject struct {
	Service string    `json:"service"`
	Group   uuid.UUID `json:"group"`
}

func subjectOf(e es.Error) subject { return subject{e.Failure.Service, e.GroupID} }

// pause is the back-off that a task's errors share, so that their number does not multiply the calls.
type pause struct {
	Failures int       `json:"failures"`
	Until    time.Time `json:"until"`
	Reason   string    `json:"reason"`
	// cause is nil unless a call has failed just now.
	cause error
}

func (p *pause) Error() string { return p.Reason }

// changeGroupTask is database.ChangeDocument on the groupTask for the task's id.
func (s *Sync) changeGroupTask(ctx context.Context, task uuid.UUID, edit func(*groupTask) (store bool, err error)) (groupTask, error) {
	return database.ChangeDocument(ctx, s.Store, groupTaskName(task), edit)
}

func groupTaskName(task uuid.UUID) string {
	return "task/" + hex.EncodeToString(task[:groupPrefixBytes])
}
