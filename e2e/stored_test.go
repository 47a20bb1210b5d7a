package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
)

var keepDumps = flag.Bool("keep-dumps", false, "add this release's databases to testdata/stored")

// dialect copies a system's database to a file, and back.
type dialect struct {
	file          string
	dump, restore func(s *system, file string)
	// use gives a system an empty database.
	use func(s *system)
}

func dialects() map[string]dialect {
	run := func(s *system, script string) { folder{dir: "."}.sh(s.T, script) }
	openSQLite := func(s *system) {
		store, err := sqlite.Open(persistence.Config{URL: s.databaseURL})
		ok(s, err)
		s.store = store
		s.Cleanup(func() { _ = store.Close() })
	}
	return map[string]dialect{
		"postgres": {
			file: "postgres.sql",
			use:  func(*system) {},
			dump: func(s *system, file string) {
				// Older versions of psql do not know the restrict commands.
				run(s, fmt.Sprintf(`pg_dump --no-owner %q | grep -vE '^\\(un)?restrict ' > %q`, s.databaseURL, file))
			},
			restore: func(s *system, file string) {
				run(s, fmt.Sprintf("psql -Xq -v ON_ERROR_STOP=1 -f %q %q", file, s.databaseURL))
			},
		},
		"sqlite": {
			file: "sqlite.gz",
			use: func(s *system) {
				s.databaseURL = "sqlite:" + filepath.Join(s.TempDir(), "ehs.db")
				openSQLite(s)
			},
			dump: func(s *system, file string) {
				ok(s, s.store.Close())
				run(s, fmt.Sprintf("gzip < %q > %q", s.databaseURL[len("sqlite:"):], file))
			},
			restore: func(s *system, file string) {
				ok(s, s.store.Close())
				run(s, fmt.Sprintf("gunzip < %q > %q", file, s.databaseURL[len("sqlite:"):]))
				openSQLite(s)
			},
		},
	}
}

func TestWhatEachReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	releases, err := filepath.Glob("testdata/stored/v*")
	ok(t, err)
	present := t.TempDir()
	if *keepDumps {
		present = filepath.Join("testdata/stored", database.Release)
		ok(t, os.Mkdir(present, 0o755)) // never over those of a release
	} else if len(releases) == 0 {
		t.Fatal("testdata/stored holds no release")
	}
	for name, d := range dialects() {
		t.Run(name+" is written", func(t *testing.T) {
			s := newShop(t, d)
			s.leaveWorkUndone()
			ok(t, os.WriteFile(filepath.Join(present, name+".json"), s.contents(), 0o644))
			d.dump(s, filepath.Join(present, d.file))
		})
		for _, dir := range append(releases, present) {
			t.Run(name+" of "+filepath.Base(dir), func(t *testing.T) {
				s := newShop(t, d)
				d.restore(s, filepath.Join(dir, d.file))
				ok(t, s.store.Migrate(t.Context()))
				ok(t, s.store.Check(t.Context()))
				then, err := os.ReadFile(filepath.Join(dir, name+".json"))
				ok(t, err)
				var was, is any
				ok(t, json.Unmarshal(then, &was))
				ok(t, json.Unmarshal(s.contents(), &is))
				s.wantKept("", was, is)
				s.finishWork(filepath.Base(dir))
			})
		}
	}
}

// contents returns all that the Store can find, as JSON.
func (s *system) contents() []byte {
	all := map[string]any{
		"errors": found(s, s.store.Find, persistence.Query{Content: true}), "groups": found(s, s.store.FindGroups, persistence.Query{}),
		"audit": found(s, s.store.FindAudit, persistence.Query{}), "operations": found(s, s.store.FindOperations, persistence.Query{}),
		"items": found(s, s.store.FindItems, persistence.Query{}),
	}
	for _, state := range errorstate.States() {
		count := found(s, s.store.Count,
			persistence.CountQuery{Filter: persistence.Filter{persistence.Is(persistence.State, state)}})[0].Count
		all[string(state)] = count
		if count == 0 {
			s.Errorf("no error is in state %s", state)
		}
	}
	text, err := json.MarshalIndent(all, "", "\t")
	ok(s, err)
	return append(text, '\n')
}

func found[Q, T any](s *system, find func(context.Context, Q) ([]T, error), query Q) []T {
	s.Helper()
	rows, err := find(s.Context(), query)
	ok(s, err)
	if len(rows) == 0 {
		s.Fatalf("there is no %T", *new(T))
	}
	return rows
}

// wantKept compares two JSON values, but allows for the members that a later release adds.
func (s *system) wantKept(path string, was, is any) {
	object, isObject := was.(map[string]any)
	members, _ := is.(map[string]any)
	list, isList := was.([]any)
	elements, _ := is.([]any)
	switch {
	case isObject:
		for name, member := range object {
			s.wantKept(path+"."+name, member, members[name])
		}
	case isList && len(list) == len(elements):
		for i := range list {
			s.wantKept(fmt.Sprintf("%s[%d]", path, i), list[i], elements[i])
		}
	case !reflect.DeepEqual(was, is):
		s.Errorf("%s was %v, and is %v", path, was, is)
	}
}
