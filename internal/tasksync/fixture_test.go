package tasksync

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/metrics"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
	"github.com/ehs/ehs/tasks"
)

// board is a TaskManager that passes its calls on to the test.
type board struct {
	created chan tasks.Task
	closed  chan tasks.Closing
}

func newBoard() board { return board{make(chan tasks.Task, 100), make(chan tasks.Closing, 100)} }

func (b board) Create(_ context.Context, task tasks.Task) error {
	b.created <- task
	return nil
}

func (b board) Close(_ context.Context, closing tasks.Closing) error {
	b.closed <- closing
	return nil
}

// fixture is a Sync on SQLite, whose default TaskManager is the board.
type fixture struct {
	*testing.T
	*Sync
	store p.Store
	board board
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, board: newBoard()}
	store, err := sqlite.Open(p.Config{URL: "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")})
	f.ok(err)
	t.Cleanup(func() { _ = store.Close() })
	f.ok(store.Migrate(t.Context()))
	f.store, f.Sync = store, &Sync{Store: store, Manager: f.board, Now: time.Now, Metrics: metrics.New(), Log: zap.NewNop()}
	return f
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) run() { f.ok(f.Sync.Run(f.Context())) }

// add stores an error that needs a task.
func (f *fixture) add(service string, group uuid.UUID) es.Error {
	id, now := uuid.Must(uuid.NewV7()), f.Now()
	e := es.Error{
		ID: id, FirstID: id, GroupID: group, State: es.SendToManualTask, Failure: es.Failure{Service: service}, CreatedAt: now, DueAt: now,
	}
	_, err := f.store.Add(f.Context(), p.Batch{Errors: []es.Error{e}, Groups: []es.Group{{ID: group, Service: service, CreatedAt: now}}})
	f.ok(err)
	return e
}

func (f *fixture) stored(id uuid.UUID) es.Error {
	errs, err := f.store.Find(f.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, id)}})
	f.ok(err)
	return errs[0]
}

func (f *fixture) close(e es.Error) {
	f.ok(e.Apply(es.Closed, f.Now()))
	_, err := f.store.Update(f.Context(), p.Batch{Errors: []es.Error{e}})
	f.ok(err)
}
