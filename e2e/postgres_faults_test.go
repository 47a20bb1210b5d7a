package e2e

import (
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

func TestAConnectionToADemotedServerIsGivenUp(t *testing.T) {
	t.Parallel()
	name, url := newDatabase(t)
	ok(t, openStore(t, persistence.Config{URL: url}).Migrate(t.Context()))
	store := openStore(t, persistence.Config{URL: url, PoolSize: 1})
	add := func() error {
		_, err := store.Add(t.Context(), persistence.Batch{Errors: []errorstate.Error{{ID: uuid.New()}}})
		return err
	}
	// A connection keeps the setting that it began with, as it keeps its server after a failover.
	ok(t, pg.Exec("postgres", "ALTER DATABASE "+name+" SET default_transaction_read_only = on"))
	if err := add(); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Fatalf("while it is read-only: %v", err)
	}
	ok(t, pg.Exec("postgres", "ALTER DATABASE "+name+" RESET default_transaction_read_only"))
	ok(t, add())
}

func TestAnInstanceThatFreezesInATransactionLosesItsLocks(t *testing.T) {
	t.Parallel()
	_, url := newDatabase(t)
	proxy, err := servers.StartProxy(pg.Addr)
	ok(t, err)
	var frozenCall sync.WaitGroup
	defer frozenCall.Wait()
	defer proxy.Close()
	frozen, other := openStore(t, persistence.Config{URL: strings.Replace(url, pg.Addr, proxy.Addr, 1)}), openStore(t,
		persistence.Config{URL: url})
	ok(t, other.Migrate(t.Context()))
	batch := persistence.Batch{Errors: []errorstate.Error{{ID: uuid.New(), Keys: errorstate.Keys{Report: uuid.New()}}}}

	// This lock stops the first instance once it has inserted the error.
	conn, err := pgx.Connect(t.Context(), url)
	ok(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	_, err = conn.Exec(t.Context(), "BEGIN; LOCK ehs_contents")
	ok(t, err)
	frozenCall.Go(func() { _, _ = frozen.Add(t.Context(), batch) })
	await(t, "the insert", func() (waits bool) {
		ok(t, conn.QueryRow(t.Context(),
			"SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'ehs_contents'::regclass AND NOT granted)").Scan(&waits))
		return waits
	})
	proxy.Set(servers.Disturbance{Stall: true})
	_, err = conn.Exec(t.Context(), "COMMIT")
	ok(t, err)

	if added, err := other.Add(t.Context(), batch); len(added) != 1 {
		t.Errorf("the instance that took the partition over added %v: %v", added, err)
	}
}
