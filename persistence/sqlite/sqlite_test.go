package sqlite_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
	"github.com/ehs/ehs/persistence/storetest"
)

func openAt(t *testing.T, url string) persistence.Store {
	t.Helper()
	store, err := sqlite.Open(persistence.Config{URL: url})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func open(t *testing.T) persistence.Store {
	return openAt(t, "sqlite:"+filepath.Join(t.TempDir(), "ehs.db"))
}

func TestStore(t *testing.T) { storetest.Run(t, open) }

func TestLocks(t *testing.T) {
	store := open(t)
	if err := store.Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	storetest.RunLocks(t, store)
}

// A context that ends while a row is read fails in the same place, but cannot be timed.
func TestAReadThatFailsWithinARowReturnsNoRows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ehs.db")
	store := openAt(t, "sqlite:"+path)
	errMigrate := store.Migrate(t.Context())
	_, errSave := store.SaveOperation(t.Context(), persistence.OperationChange{Operation: errorstate.Operation{
		ID: uuid.New(), Services: []string{"billing"}, CreatedAt: time.Now(), UpdatedAt: time.Now(),
	}})
	db, err := sql.Open("sqlite3", path)
	if err := errors.Join(errMigrate, errSave, err); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	if _, err := db.ExecContext(t.Context(), "UPDATE ehs_operations SET authors = x'ff'"); err != nil {
		t.Fatal(err)
	}
	if ops, err := store.FindOperations(t.Context(), persistence.Query{}); err == nil || len(ops) > 0 {
		t.Errorf("got %+v and %v", ops, err)
	}
}

func TestPathsAsPeopleTypeThem(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for url, file := range map[string]string{
		"sqlite:a.db": "a.db", " SQLite://" + dir + "/b.db": "b.db", "sqlite:c 100%?#.db": "c 100%?#.db",
	} {
		openAt(t, url)
		if _, err := os.Stat(file); err != nil {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestSeveralInstancesMigrateAtOnce(t *testing.T) {
	url := "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")
	if err := openAt(t, url).Check(t.Context()); !errors.Is(err, persistence.ErrIncompatible) {
		t.Errorf("before the migration: %v", err)
	}
	var instances sync.WaitGroup
	for range 8 {
		store := openAt(t, url)
		instances.Go(func() {
			if err := errors.Join(store.Migrate(t.Context()), store.Check(t.Context())); err != nil {
				t.Error(err)
			}
		})
	}
	instances.Wait()
}
