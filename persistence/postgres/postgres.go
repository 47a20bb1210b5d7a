// Package postgres is the Store for production, on PostgreSQL.
package postgres

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/internal/gormstore"
)

//go:embed migrations/*.sql
var files embed.FS

// Session settings would not survive PgBouncer, so each transaction sets these.
const (
	// idleLimit unlocks the rows of an instance that hangs or has disappeared in a transaction, before others take over its work.
	idleLimit = "SET LOCAL idle_in_transaction_session_timeout = '10s'"
	// lockLimit outlasts idleLimit, so a wait for such an instance succeeds.
	lockLimit = "SET LOCAL lock_timeout = '15s'"
	// briefLockLimit is for a transaction that intake has to wait for.
	briefLockLimit = "SET LOCAL lock_timeout = '1s'"
	// noCompiling matters while the statistics lag behind many new rows: a short query then seems costly, and is compiled each time.
	noCompiling = "SET LOCAL jit = off"
)

const (
	featureNotSupported = "0A000" // as COPY is under row-level security
	uniqueViolation     = "23505"
	readOnlyTransaction = "25006"
	lockNotAvailable    = "55P03"
)

var schemaName = regexp.MustCompile(`^[a-z0-9_-]{0,63}$`)

// Open returns a Store that connects when it is first used. The caller closes it.
func Open(config persistence.Config) (persistence.Store, error) {
	connection, err := parse(config)
	if err != nil {
		return nil, err
	}
	schema := strings.ToLower(cmp.Or(config.Schema, connection.Schema)) // as PostgreSQL reads a name without quotes
	if !schemaName.MatchString(schema) {
		return nil, fmt.Errorf("database schema %q: use at most 63 letters, digits, _ and -", schema)
	}
	migrations, err := fs.Sub(files, "migrations")
	if err != nil {
		return nil, err
	}
	pool := stdlib.OpenDB(*connection.ConnConfig, stdlib.OptionBeforeConnect(func(_ context.Context, next *pgx.ConnConfig) error {
		rotated, err := parse(config)
		if err == nil {
			next.User, next.Password = rotated.User, rotated.Password
		}
		return err
	}))
	pool.SetConnMaxLifetime(30 * time.Minute) // so that connections follow a failover
	return gormstore.Open(gormstore.Dialect{
		Dialector:       postgres.New(postgres.Config{Conn: pool}),
		Schema:          schema,
		Migrations:      migrations,
		Begin:           idleLimit + "; " + lockLimit + "; " + noCompiling,
		BeginMigration:  func(tx *gorm.DB) error { return beginMigration(tx, schema) },
		CheckRights:     func(db *gorm.DB, toMigrate bool) error { return checkRights(db, schema, toMigrate) },
		HasTable:        hasTable,
		Now:             "CAST(extract(epoch FROM statement_timestamp()) * 1000000 AS bigint)",
		Records:         true,
		Rows:            arrays,
		Summaries:       true,
		LockForAdding:   "SELECT pg_advisory_xact_lock_shared(hashtext('ehs shared rows " + schema + "'))",
		LockForDeleting: briefLockLimit + "; SELECT pg_advisory_xact_lock(hashtext('ehs shared rows " + schema + "'))",
		WaitedTooLong:   hasCode(lockNotAvailable),
		Copy:            copyFrom,
		NeedsInsert:     hasCode(uniqueViolation, featureNotSupported),
		Rejects:         rejects,
	}, cmp.Or(config.PoolSize, 10))
}

func parse(config persistence.Config) (connection database.Address, err error) {
	url, err := text.ReadSecret(config.URL, config.URLFile)
	if err != nil {
		return connection, fmt.Errorf("database URL: %w", err)
	}
	password, err := text.ReadSecret(config.Password, config.PasswordFile)
	if err != nil {
		return connection, fmt.Errorf("database password: %w", err)
	}
	connection, err = database.ParsePostgresURL(url, "", password)
	if err != nil {
		return connection, fmt.Errorf("database URL: %w", err)
	}
	// After a failover, a connection to the demoted server stays read-only. A new one finds the new primary.
	usable := connection.OnPgError
	connection.OnPgError = func(conn *pgconn.PgConn, err *pgconn.PgError) bool {
		return err.Code != readOnlyTransaction && usable(conn, err)
	}
	// Named prepared statements do not survive PgBouncer in transaction mode, and arrays need their types described.
	connection.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	return connection, nil
}

func beginMigration(tx *gorm.DB, schema string) error {
	// Another instance's migration may take minutes, and this wait holds nobody up.
	lock := "SET LOCAL lock_timeout = '1h'; SELECT pg_advisory_xact_lock(hashtext('ehs migration " + schema + "')); " + lockLimit
	if err := tx.Exec(lock).Error; err != nil || schema == "" {
		return err
	}
	// CREATE SCHEMA IF NOT EXISTS needs the right to create one even if it does exist.
	var exists bool
	if err := tx.Raw("SELECT EXISTS (SELECT 1 FROM pg_namespace WHERE nspname = ?)", schema).Scan(&exists).Error; err != nil {
		return err
	}
	if !exists {
		if err := tx.Exec("CREATE SCHEMA ?", clause.Table{Name: schema}).Error; err != nil {
			return err
		}
	}
	return tx.Exec("SET LOCAL search_path TO ?", clause.Table{Name: schema}).Error
}

func hasTable(db *gorm.DB, table string) (exists bool, err error) {
	// Unlike to_regclass, a query of the catalog sees a table that was created while we waited for the lock.
	err = db.Raw("SELECT EXISTS (SELECT 1 FROM pg_tables WHERE schemaname || '.' || tablename = ? "+
		"OR tablename = ? AND schemaname = ANY (current_schemas(false)))", table, table).Scan(&exists).Error
	return exists, err
}

func hasCode(codes ...string) func(error) bool {
	return func(err error) bool {
		pgErr, ok := errors.AsType[*pgconn.PgError](err)
		return ok && slices.Contains(codes, pgErr.Code)
	}
}

// rejects is true for a data exception, such as a character that the database's encoding lacks.
func rejects(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && strings.HasPrefix(pgErr.Code, "22")
}
