package tasksync

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/google/uuid"
)

// A group's task has a UUID of version 8. Its first bytes derive from the group and name the group's
// slot, so that an erased error, which has lost its group, still leads there. The rest is random.
const (
	sharedVersion = 8
	slotBytes     = 10
)

func shared(task uuid.UUID) bool { return task.Version() == sharedVersion }

func newSharedID(group uuid.UUID) uuid.UUID {
	id, random := uuid.NewSHA1(group, []byte("task")), uuid.New()
	id[6] = id[6]&0x0f | sharedVersion<<4
	copy(id[slotBytes:], random[slotBytes:])
	return id
}

type phase string

const (
	vacant phase = ""
	// opening means that the task may exist.
	opening phase = "opening"
	open    phase = "open"
	// closing means that no error can join the task any more.
	closing phase = "closing"
)

// slot holds a group's present task. It is a document and no part of the group,
// which can be deleted before its task is closed, and which operators edit.
type slot struct {
	Task  uuid.UUID `json:"task,omitzero"`
	Phase phase     `json:"phase,omitempty"`
	Pause pause     `json:"pause,omitzero"`
}

// pause is the back-off that a task's errors share, so that their number does not multiply the calls.
type pause struct {
	Failures int       `json:"failures"`
	Until    time.Time `json:"until"`
	Reason   string    `json:"reason"`
	// cause is nil unless a call has failed just now.
	cause error
}

func (p *pause) Error() string { return p.Reason }

// change reads the slot that the task belongs in, and stores it if edit says so. If
// someone else stores it in between, all is repeated, with whatever edit looks up.
func (s *Sync) change(ctx context.Context, task uuid.UUID, edit func(*slot) (store bool, err error)) (slot, error) {
	for {
		stored, err := s.Store.Document(ctx, "task/"+hex.EncodeToString(task[:slotBytes]))
		var now slot
		if err == nil && stored.Version > 0 {
			err = json.Unmarshal(stored.Value, &now)
		}
		if err != nil {
			return now, err
		}
		if store, err := edit(&now); err != nil || !store {
			return now, err
		}
		stored.Value, _ = json.Marshal(now)
		if saved, err := s.Store.SaveDocument(ctx, stored); err != nil || saved {
			return now, err
		}
	}
}
