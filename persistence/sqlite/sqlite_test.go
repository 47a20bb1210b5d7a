package sqlite_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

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
