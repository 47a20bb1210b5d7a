package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/postgres"
)

var postgresSettings = []string{
	"fsync=on", "synchronous_commit=on", "shared_buffers=2GB", "effective_cache_size=6GB", "max_wal_size=8GB", "random_page_cost=1.1",
}

// database has the service's tables. The references add their own.
type database struct {
	name, url string
	store     persistence.Store
	sql       *pgxpool.Pool
	// previous means that the tables, and the instances on them, are the previous release's.
	previous bool
}

// onDatabase runs a measure on a new database, and drops that. What earlier measures wrote is on disk by then.
func (r *rig) onDatabase(ctx context.Context, measure func(*database) error) (err error) {
	db := &database{}
	db.name, db.url, err = r.postgres.NewDatabase()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.postgres.Exec("postgres", "DROP DATABASE "+db.name+" WITH (FORCE)")) }()
	db.store, err = postgres.Open(persistence.Config{URL: db.url})
	if err != nil {
		return err
	}
	defer func() { _ = db.store.Close() }()
	db.sql, err = pgxpool.New(ctx, db.url+"?pool_max_conns=10")
	if err != nil {
		return err
	}
	defer db.sql.Close()
	if err := errors.Join(db.store.Migrate(ctx), r.postgres.Exec(db.name, "CHECKPOINT")); err != nil {
		return err
	}
	return measure(db)
}

// vacuum does the maintenance that would follow a fill in time. Without it, the views' speed would depend on when it last ran.
func (r *rig) vacuum(db *database) error {
	return r.postgres.Exec(db.name, "SELECT ehs_fold()", "VACUUM ANALYZE", "CHECKPOINT")
}

// awaitNone returns once no error is in one of the states.
func (db *database) awaitNone(ctx context.Context, every time.Duration, states ...errorstate.State) error {
	return awaitEvery(ctx, every, fmt.Sprint("the last error in ", states), func() (none bool, err error) {
		err = db.sql.QueryRow(ctx, "SELECT COALESCE(sum(n), 0) = 0 FROM ehs_current_totals WHERE state = ANY ($1)", states).Scan(&none)
		return none, err
	})
}

func (db *database) awaitTasks(ctx context.Context) error {
	return db.awaitNone(ctx, 200*time.Millisecond, errorstate.StatesWhere(errorstate.State.AwaitsTask)...)
}

func (db *database) tables(ctx context.Context) ([]string, error) {
	rows, _ := db.sql.Query(ctx, "SELECT relid::regclass::text FROM pg_stat_user_tables ORDER BY relid")
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// diskBytes includes indexes, TOAST and dead rows.
func (db *database) diskBytes(ctx context.Context) (size float64, err error) {
	err = db.sql.QueryRow(ctx, "SELECT sum(pg_total_relation_size(relid))::float8 FROM pg_stat_user_tables").Scan(&size)
	return size, err
}

// traced runs a measure and, if the plan asks for that, logs the statements that took longest in it.
func (r *rig) traced(ctx context.Context, measure string, f func() error) error {
	if r.statements == 0 {
		return f()
	}
	conn, err := pgx.Connect(ctx, "postgres://postgres@"+r.postgres.Addr)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	if _, err := conn.Exec(ctx, "CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()"); err != nil {
		return err
	}
	if err := f(); err != nil {
		return err
	}
	// Lists of columns and of parameters are cut, so statements that differ only in a list's length count as one.
	rows, _ := conn.Query(ctx, `SELECT format('%8s ms %7s calls %8s rows %5s MB WAL  %s',
			round(sum(total_exec_time + total_plan_time)), sum(calls), sum(rows), round(sum(wal_bytes) / 1e6), left(text, 400))
		FROM pg_stat_statements,
			regexp_replace(regexp_replace(query, '\s+', ' ', 'g'), '("|\$\d+)([\w".$]*\)?, ?\(?["$])+[\w".]+', '…', 'g') AS text
		GROUP BY left(text, 400) ORDER BY sum(total_exec_time + total_plan_time) DESC LIMIT $1`, r.statements)
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
	r.logf("the statements of %s:\n%s", measure, strings.Join(lines, "\n"))
	return err
}

// keepForInspection keeps a database up for the time given by -linger, so that its query plans can be inspected.
func (r *rig) keepForInspection(ctx context.Context, db *database) {
	if r.linger > 0 {
		r.logf("for %s: psql postgres://postgres@%s/%s", r.linger, r.postgres.Addr, db.name)
		jobs.Sleep(ctx, r.linger)
	}
}
