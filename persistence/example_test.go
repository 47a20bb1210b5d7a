package persistence_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
)

// counting changes one method, for ehs.WithStore. The embedded Store provides the other methods, also those of later releases.
type counting struct{ persistence.Store }

func (c counting) Add(ctx context.Context, batch persistence.Batch) ([]uuid.UUID, error) {
	ids, err := c.Store.Add(ctx, batch)
	fmt.Println("stored", len(ids))
	return ids, err
}

// A Store of your own wraps a bundled one, and is asked for the open errors of each service.
func Example() {
	dir, err := os.MkdirTemp("", "ehs")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	bundled, err := sqlite.Open(persistence.Config{URL: "sqlite:" + filepath.Join(dir, "ehs.db")})
	if err != nil {
		panic(err)
	}
	defer func() { _ = bundled.Close() }()
	ctx, store := context.Background(), counting{bundled}
	if err := store.Migrate(ctx); err != nil {
		panic(err)
	}

	group := errorstate.Group{ID: uuid.New(), Service: "billing", CreatedAt: time.Now()}
	batch := persistence.Batch{Groups: []errorstate.Group{group}}
	for _, state := range []errorstate.State{errorstate.Permanent, errorstate.Permanent, errorstate.Deleted} {
		batch.Errors = append(batch.Errors, errorstate.Error{
			ID: uuid.New(), GroupID: group.ID, State: state, CreatedAt: time.Now(),
			Failure: errorstate.Failure{Service: "billing", FailedAt: time.Now()},
		})
	}
	if _, err := store.Add(ctx, batch); err != nil {
		panic(err)
	}

	tallies, err := store.Count(ctx, persistence.CountQuery{
		Filter: persistence.Filter{persistence.Is(persistence.State, errorstate.StatesWhere(errorstate.State.Open)...)},
		By:     []persistence.Field{persistence.Service},
	})
	if err != nil {
		panic(err)
	}
	for _, tally := range tallies {
		fmt.Println(tally.Values[0], "has", tally.Count, "open")
	}
	// Output:
	// stored 3
	// billing has 2 open
}
