package tasksync

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/tasks"
)

// failsLater fails from its third call on, which ends a run that would go on for ever.
type failsLater struct {
	tasks.Inbox
	calls int
}

func (m *failsLater) Create(context.Context, tasks.Task) error {
	m.calls++
	if m.calls > 2 {
		return errors.New("enough")
	}
	return nil
}

func TestAnErrorUnderALeaseIsNotTriedOverAndOver(t *testing.T) {
	f, manager := newFixture(t), &failsLater{}
	f.Manager = manager
	e := errorstate.Error{ID: uuid.New(), State: errorstate.SendToManualTask, TaskID: uuid.New(), DueAt: time.Now()}
	_, errAdd := f.store.Add(t.Context(), persistence.Batch{Errors: []errorstate.Error{e}})
	_, errLease := f.store.Lease(t.Context(), persistence.Query{}, time.Hour)
	errRun := f.Sync.Run(t.Context())
	if err := errors.Join(errAdd, errLease, errRun); err != nil || manager.calls != 1 {
		t.Errorf("%d calls, and %v", manager.calls, err)
	}
}
