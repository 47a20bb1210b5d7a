package scenario_test

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/goleak"

	"github.com/ehs/ehs/internal/testkit/scenario"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
)

var large = flag.Bool("large", false, "run the scenarios at their large sizes")

func TestMain(m *testing.M) {
	// sarama's first connection starts this one ticker for the whole process, and nothing can stop it.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/rcrowley/go-metrics.(*meterArbiter).tick"))
}

func TestInProcess(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	env := scenario.Environment{Many: 250, Large: *large, Brokers: broker.ListenAddrs(), Database: func(t *testing.T) scenario.Database {
		path, down := filepath.Join(t.TempDir(), "ehs.db"), &atomic.Bool{}
		db, err := sql.Open("sqlite3", path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = db.Close() })
		return scenario.Database{
			SQL: db,
			Open: func() (persistence.Store, error) {
				store, err := sqlite.Open(persistence.Config{URL: "sqlite:" + path})
				return stoppable{store, down}, err
			},
			Stop: func() func() {
				down.Store(true)
				return func() { down.Store(false) }
			},
		}
	}}
	scenario.Run(t, env)
}

// stoppable simulates an outage, since SQLite has no server to stop.
type stoppable struct {
	persistence.Store
	down *atomic.Bool
}

var errDown = errors.New("connection refused")

func (s stoppable) Add(ctx context.Context, batch persistence.Batch) ([]uuid.UUID, error) {
	if s.down.Load() {
		return nil, errDown
	}
	return s.Store.Add(ctx, batch)
}

func (s stoppable) Update(ctx context.Context, batch persistence.Batch) ([]uuid.UUID, error) {
	if s.down.Load() {
		return nil, errDown
	}
	return s.Store.Update(ctx, batch)
}

func (s stoppable) Check(ctx context.Context) error {
	if s.down.Load() {
		return errDown
	}
	return s.Store.Check(ctx)
}
