package app

import (
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
)

func settings(line string) *Config { return read(strings.Fields("EHS_SYSTEM=" + line)...) }

// newStore returns a database in which intake has left the bookmarks, as v0.1.0 does.
func newStore(t *testing.T, bookmarks ...string) persistence.Store {
	t.Helper()
	store, err := sqlite.Open(persistence.Config{URL: "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	for _, name := range bookmarks {
		errMigrate := store.Migrate(t.Context())
		_, err := store.SaveDocument(t.Context(), persistence.Document{Name: "bookmark " + name + " 0", Value: []byte("{}")})
		if err != nil {
			t.Fatal(errMigrate, err)
		}
	}
	return store
}

func TestOnlyItsOwnerStartsOnADatabase(t *testing.T) {
	const shops = "shop-error-handling-service default shop-messageprocessing-failed"
	// Each start is a system with its other settings. One that must be refused begins with the owner and a colon.
	for name, c := range map[string]struct{ bookmarks, starts []string }{
		"new": {
			nil, []string{"shop", "shop:depot", "SHOP", "shop EHS_SERVICE_NAME=ehs", "shop:depot EHS_PREVIOUS_SYSTEM=mail", ""},
		},
		"renamed": {
			nil, []string{"shop", "store EHS_PREVIOUS_SYSTEM=Shop", "store EHS_PREVIOUS_SYSTEM=Shop", "store", "store:shop"},
		},
		"old": {
			[]string{shops}, []string{"shop:depot", "Shop EHS_SERVICE_NAME=ehs EHS_ERROR_TOPICS=dlt", "Shop:depot"},
		},
		"old, and renamed": {
			[]string{shops}, []string{"store EHS_PREVIOUS_SYSTEM=shop", "store:shop"},
		},
		"old, with a group of its own": {
			[]string{"ehs default shop-messageprocessing-failed"}, []string{"shop:depot", "shop", "shop:depot"},
		},
		"old, under another's name": {
			[]string{"mail-error-handling-service default a-dlt"}, []string{"shop EHS_ERROR_TOPICS=*-dlt"},
		},
		"old, without any default name": {
			[]string{"ehs default dlt"}, []string{"depot", "depot:mail", "shop EHS_SERVICE_NAME=ehs", "shop:depot"},
		},
	} {
		store := newStore(t, c.bookmarks...)
		for _, start := range c.starts {
			owner, line, refused := strings.Cut(start, ":")
			if !refused {
				line = start
			}
			err := PrepareDatabase(t.Context(), store, settings(line))
			if refused != (err != nil) || refused && !strings.Contains(err.Error(), "EHS_PREVIOUS_SYSTEM="+owner+" ") {
				t.Errorf("%s, %q: %v", name, start, err)
			}
		}
	}
}

func TestAMigrationRefusesButDoesNotClaim(t *testing.T) {
	store := newStore(t)
	err := errors.Join(MigrateDatabase(t.Context(), store, settings("depot")), PrepareDatabase(t.Context(), store, settings("shop")))
	if err != nil {
		t.Fatal(err)
	}
	if err := MigrateDatabase(t.Context(), store, settings("depot")); !errors.Is(err, errOtherSystem) {
		t.Errorf("got %v", err)
	}
}

func TestOfSystemsThatStartAtOnceOneRuns(t *testing.T) {
	store := newStore(t)
	var starts sync.WaitGroup
	var running atomic.Int32
	for _, system := range strings.Fields("a b c d e f g h") {
		starts.Go(func() {
			if err := PrepareDatabase(t.Context(), store, settings(system)); err == nil {
				running.Add(1)
			} else if !errors.Is(err, errOtherSystem) {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	if running.Load() != 1 {
		t.Errorf("%d run", running.Load())
	}
}
