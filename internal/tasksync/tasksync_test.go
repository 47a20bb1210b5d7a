package tasksync

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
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
	store, err := sqlite.Open(persistence.Config{URL: "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = store.Close() }()
	errMigrate := store.Migrate(t.Context())
	e := errorstate.Error{ID: uuid.New(), State: errorstate.SendToManualTask, TaskID: uuid.New(), DueAt: time.Now()}
	_, errAdd := store.Add(t.Context(), persistence.Batch{Errors: []errorstate.Error{e}})
	_, errLease := store.Lease(t.Context(), persistence.Query{}, time.Hour)
	manager := &failsLater{}
	errRun := (&Sync{Store: store, Manager: manager, Now: time.Now, Metrics: metrics.New(), Log: zap.NewNop()}).Run(t.Context())
	if err := errors.Join(errMigrate, errAdd, errLease, errRun); err != nil || manager.calls != 1 {
		t.Errorf("%d calls, and %v", manager.calls, err)
	}
}
