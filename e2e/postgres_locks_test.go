package e2e

import (
	"context"
	"strings"
	"syscall"
	"testing"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

func TestSomeonesOpenTransactionHoldsUpOnlyWhatNeedsItsRows(t *testing.T) {
	t.Parallel()
	name, direct := newDatabase(t)
	pooled, bouncer, err := pg.StartPgBouncer(name)
	ok(t, err)
	t.Cleanup(func() { bouncer.Stop(syscall.SIGKILL) })
	store, someone := openStore(t, p.Config{URL: pooled}), connect(t, direct)
	ok(t, store.Migrate(t.Context()))
	add := func() []es.Error {
		batch := stormBatch([]uuid.UUID{{1}, {2}, {3}})
		_, err := store.Add(t.Context(), batch)
		ok(t, err)
		return batch.Errors
	}
	held := add()[:1]
	_, err = someone.Exec(t.Context(), "BEGIN; SELECT FROM ehs_errors WHERE id = '"+held[0].ID.String()+"' FOR UPDATE")
	ok(t, err)

	if purged, err := store.Purge(t.Context(), p.Query{}); purged != 2 {
		t.Errorf("housekeeping deleted %d of the 2 other errors: %v", purged, err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	erased := make(chan error, 1)
	go func() {
		_, err := store.Update(ctx, p.Batch{Errors: held, Replace: true})
		erased <- err
	}()
	await(t, "the erasure to wait", func() (waits bool) {
		const blocked = "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid)))"
		ok(t, someone.QueryRow(t.Context(), blocked).Scan(&waits))
		return waits
	})
	add()
	if len(erased) > 0 {
		t.Errorf("intake waited until the erasure gave up: %v", <-erased)
	}
	if *large { // it takes 15 seconds
		if _, err := store.Update(t.Context(), p.Batch{Errors: held}); err == nil || !strings.Contains(err.Error(), "lock timeout") {
			t.Errorf("a change of the held error: %v", err)
		}
	}
	_, err = someone.Exec(t.Context(), "COMMIT")
	ok(t, err)
	if err := <-erased; err != nil && !*large {
		t.Errorf("the erasure did not try again: %v", err)
	}
}
