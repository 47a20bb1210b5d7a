package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/postgres"
)

// previousRelease names the program of the flag -previous, which the Makefile builds.
const previousRelease = "v0.1.0"

// onPrevious returns a step for repeat that takes the measure with the previous release, on that release's tables.
// The Store does not work there. Without the flag -previous, the step does nothing.
func (r *rig) onPrevious(ctx context.Context, measure func(*database) error) func(*database) error {
	return func(db *database) error {
		if r.previous == "" {
			return nil
		}
		db.previous = true
		if _, err := db.sql.Exec(ctx, "DROP SCHEMA public CASCADE; CREATE SCHEMA public"); err != nil {
			return err
		}
		migrate := exec.CommandContext(ctx, r.previous, "migrate")
		migrate.Env = []string{"EHS_DATABASE_URL=" + db.url}
		if output, err := migrate.CombinedOutput(); err != nil {
			return fmt.Errorf("%s migrate: %w: %s", r.previous, err, output)
		}
		return measure(db)
	}
}

// compare prints the previous release's rate, and the ratio to it.
func (r *rig) compare(measure, unit string, own, previous series) {
	if len(previous) > 0 {
		r.note(measure+" with "+previousRelease+", "+unit, median(previous))
		r.note(measure+" ÷ "+previousRelease, median(own)/median(previous))
	}
}

// measureUpgrade times the migration of the previous release's database.
func measureUpgrade(ctx context.Context, r *rig) error {
	w := newWorkload("orders", r.size(manyErrors))
	return r.onDatabase(ctx, r.onPrevious(ctx, func(db *database) error {
		if err := errors.Join(db.fill(ctx, w, overTheLastDay), r.vacuum(db)); err != nil {
			return err
		}
		start := time.Now()
		if err := db.store.Migrate(ctx); err != nil {
			return err
		}
		r.note("Migration of "+count(w.failures)+" errors of "+previousRelease+", s", time.Since(start).Seconds())
		return nil
	}))
}

// fillPrevious fills today's tables in another schema, and copies the columns that the previous release has.
func (db *database) fillPrevious(ctx context.Context, w workload, setState setState) error {
	store, err := postgres.Open(persistence.Config{URL: db.url, Schema: "staging"})
	if err != nil {
		return err
	}
	defer func() { _ = store.Close() }()
	if err := errors.Join(store.Migrate(ctx), (&database{store: store}).fill(ctx, w, setState)); err != nil {
		return err
	}
	for _, table := range []string{"ehs_groups", "ehs_frames", "ehs_contents", "ehs_errors", "ehs_leases"} {
		var columns string
		if err := db.sql.QueryRow(ctx, `SELECT string_agg(column_name, ', ') FROM information_schema.columns
			WHERE table_schema = 'public' AND table_name = $1`, table).Scan(&columns); err != nil {
			return err
		}
		insert := fmt.Sprintf("INSERT INTO %[1]s (%[2]s) SELECT %[2]s FROM staging.%[1]s", table, columns)
		if _, err := db.sql.Exec(ctx, insert); err != nil {
			return err
		}
	}
	_, err = db.sql.Exec(ctx, "DROP SCHEMA staging CASCADE")
	return err
}
