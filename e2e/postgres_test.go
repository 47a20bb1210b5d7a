package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/uuid"

	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/postgres"
	"github.com/ehs/ehs/persistence/storetest"
)

func newDatabase(t testing.TB) (name, url string) {
	t.Helper()
	name, url, err := pg.NewDatabase()
	ok(t, err)
	return name, url
}

func openStore(t testing.TB, config persistence.Config) persistence.Store {
	t.Helper()
	store, err := postgres.Open(config)
	ok(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func TestPostgresStore(t *testing.T) {
	t.Parallel()
	name, direct := newDatabase(t)
	pooled, bouncer, err := pg.StartPgBouncer(name)
	ok(t, err)
	t.Cleanup(func() { bouncer.Stop(syscall.SIGKILL) })
	for way, url := range map[string]string{"direct": direct, "through PgBouncer": pooled} {
		inNewSchema := func() persistence.Config { return persistence.Config{URL: url, Schema: "Shop-" + uuid.NewString()} }
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			storetest.Run(t, func(t *testing.T) persistence.Store { return openStore(t, inNewSchema()) })

			config := inNewSchema()
			var instances sync.WaitGroup
			for range 8 {
				store := openStore(t, config)
				instances.Go(func() {
					if err := errors.Join(store.Migrate(t.Context()), store.Check(t.Context())); err != nil {
						t.Errorf("one of several instances that start at once: %v", err)
					}
				})
			}
			instances.Wait()
			storetest.RunLocks(t, openStore(t, config))
		})
	}
}

func TestWholeInstancesThroughPgBouncer(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	pooled, bouncer, err := pg.StartPgBouncer(s.name)
	ok(t, err)
	defer bouncer.Stop(syscall.SIGKILL)
	s.databaseURL = pooled
	first, second := s.serve(), s.serve() // with more connections than PgBouncer has to the server

	const failures = 100
	s.kcat(strings.Repeat("v\n", failures), "-P", "-t", s.errorTopic, "-H", "ehs-topic="+s.orders, "-H", "ehs-temporality=temporary")
	s.kcat("needle", "-P", "-t", s.errorTopic, "-H", "ehs-topic="+s.orders)
	s.awaitState(failures, errorstate.TemporaryRetried)
	e := s.awaitState(1, errorstate.Permanent)[0]
	for _, route := range []string{"/", "/api/v1/groups", "/api/v1/errors?payload=needle", "/api/v1/export", "/metrics"} {
		if status, body := get(first.url + route); status != http.StatusOK {
			t.Errorf("%s: %d %.300s", route, status, body)
		}
	}
	second.send(t, http.MethodPost, "/errors/"+e.ID.String()+"/resend", "{}", nil)
	s.awaitState(1, errorstate.PermanentRetried)
	if resent := strings.Count(s.kcat("", "-C", "-e", "-t", s.orders), "\n"); resent != failures+1 {
		t.Errorf("%d resends of %d messages", resent, failures+1)
	}
	for _, in := range []instance{first, second} {
		if code := in.Stop(syscall.SIGTERM); code != 0 || strings.Contains(in.Output(), "SQLSTATE") {
			t.Errorf("exit code %d, or a database error in the log", code)
		}
	}
}

func TestAUserWhoOwnsOnlyASchemaCanMigrate(t *testing.T) {
	t.Parallel()
	name, _ := newDatabase(t)
	ok(t, pg.Exec(name, "CREATE USER tenant PASSWORD 'p@ss/word'", "CREATE SCHEMA errors AUTHORIZATION tenant"))
	store := openStore(t, persistence.Config{
		URL: fmt.Sprintf("postgres://tenant@%s/%s", pg.Addr, name), Password: "p@ss/word", Schema: "errors",
	})
	ok(t, store.Migrate(t.Context()))
	ok(t, pg.Exec(name, "SELECT FROM errors.ehs_errors"))
}

func TestARollingUpgradeOnPostgres(t *testing.T) {
	t.Parallel()
	name, url := newDatabase(t)
	store := openStore(t, persistence.Config{URL: url, PoolSize: 1})
	ok(t, store.Migrate(t.Context()))
	use := func() {
		_, errAdd := store.Add(t.Context(), persistence.Batch{Errors: []errorstate.Error{{ID: uuid.New()}}})
		_, errFind := store.Find(t.Context(), persistence.Query{Content: true, Limit: 1})
		ok(t, errors.Join(store.Migrate(t.Context()), store.Check(t.Context()), errAdd, errFind))
	}
	use()
	ok(t, pg.Exec(name, "ALTER TABLE ehs_errors ADD later text", "INSERT INTO ehs_migrations VALUES (900, 'v0.1.0')"))
	use()
	ok(t, pg.Exec(name, "INSERT INTO ehs_migrations VALUES (901, 'v10.0.0')"))
	if err := store.Check(t.Context()); !errors.Is(err, persistence.ErrIncompatible) || !strings.Contains(err.Error(), "v10.0.0") {
		t.Errorf("a schema for later releases: %v", err)
	}
}

func TestARotatedDatabasePasswordIsRead(t *testing.T) {
	t.Parallel()
	name, url := newDatabase(t)
	file := filepath.Join(t.TempDir(), "password")
	ok(t, os.WriteFile(file, []byte("outdated\n"), 0o600))
	store := openStore(t, persistence.Config{URL: strings.Replace(url, ":"+servers.DatabasePassword, "", 1), PasswordFile: file})
	if err := store.Migrate(t.Context()); err == nil || !strings.Contains(err.Error(), "password authentication failed for user \""+name) {
		t.Errorf("with a wrong password: %v", err)
	}
	ok(t, os.WriteFile(file, []byte(servers.DatabasePassword+"\r\n"), 0o600))
	ok(t, store.Migrate(t.Context()))
}

func TestPostgresRejectsOnlyBadData(t *testing.T) {
	t.Parallel()
	name, url := newDatabase(t)
	store := openStore(t, persistence.Config{URL: url})
	ok(t, store.Migrate(t.Context()))
	add := func(message string) error {
		_, err := store.Add(t.Context(), persistence.Batch{
			Errors: []errorstate.Error{{ID: uuid.New(), Failure: errorstate.Failure{Message: message}}},
		})
		return err
	}
	if err := add("\x00"); !errors.Is(err, persistence.ErrRejected) {
		t.Errorf("NUL: %v", err)
	}
	ok(t, pg.Exec(name, "REVOKE INSERT ON ehs_errors FROM "+name))
	if err := add("fine"); err == nil || errors.Is(err, persistence.ErrRejected) {
		t.Errorf("a missing right: %v", err)
	}
}
