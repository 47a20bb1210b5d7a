// Package gormstore implements persistence.Store on gorm, for any Dialect.
package gormstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"

	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/persistence"
)

// Dialect is what differs between databases.
type Dialect struct {
	Dialector gorm.Dialector
	// Schema qualifies every table name. A search path would not survive PgBouncer.
	Schema string
	// Migrations holds NNNN_name.sql files.
	Migrations fs.FS
	// Begin is a statement that applies settings at the start of every transaction. It may be empty.
	Begin string
	// BeginMigration makes the transaction the only one that migrates, and selects the schema.
	BeginMigration func(tx *gorm.DB) error
	// HasTable reports whether the table, as the store names it, exists.
	HasTable func(db *gorm.DB, table string) (bool, error)
	// CheckRights is optional.
	CheckRights func(db *gorm.DB, toMigrate bool) error
	// Now is SQL for the database's time, in microseconds since 1970.
	Now string
	// Rows returns a SELECT of the values.
	Rows func([]Column) clause.Expr
	// Records means that the database has PostgreSQL's function record_send.
	Records bool
	// MaxParameters is the most values that Rows can pass to one statement, or 0 for any number.
	MaxParameters int
	// Summaries means that the database keeps the views ehs_current_*, of totals and rates.
	Summaries bool
	// LockForAdding and LockForDeleting are statements that take a lock on the groups and frames, which errors share:
	// a shared lock and an exclusive one. Both are empty where transactions run one at a time anyway.
	// After LockForDeleting, the transaction waits only briefly for any lock, since intake waits behind it.
	LockForAdding, LockForDeleting string
	// WaitedTooLong reports whether an error means that a wait for a lock has reached its limit. It may be nil.
	WaitedTooLong func(error) bool
	// Copy runs PostgreSQL's COPY in the connection's transaction. It may be nil.
	Copy func(ctx context.Context, conn *sql.Conn, statement string, rows []byte) error
	// NeedsInsert reports whether an error of Copy is one that an INSERT which skips duplicates would not have.
	NeedsInsert func(error) bool
	// Rejects reports whether an error means that the data can never be stored.
	Rejects func(error) bool
}

const (
	// callTimeout turns a connection that hangs into an error that callers retry after.
	callTimeout = time.Minute
	// rowsPerStatement keeps statements below the databases' limits on parameters.
	rowsPerStatement = 500
)

type store struct {
	persistence.Unimplemented
	db      *gorm.DB
	dialect Dialect
	// insertUntil is the time, in Unix seconds, before which Add does not try to copy.
	insertUntil atomic.Int64

	errors, leases, contents, frames, groups, audit, operations, items, erasures clause.Table
	documents, locks, migrations, totals, rates, serviceTotals, serviceRates     clause.Table
}

// Open returns a Store that connects when it is first used.
func Open(dialect Dialect, poolSize int) (persistence.Store, error) {
	db, err := gorm.Open(dialect.Dialector, &gorm.Config{
		Logger:                 logger.Discard, // it would print payloads
		SkipDefaultTransaction: true,
		DisableAutomaticPing:   true,
		QueryFields:            true, // SELECT * would break prepared statements when a later release adds a column
		CreateBatchSize:        rowsPerStatement,
	})
	if err != nil {
		return nil, err
	}
	pool, err := db.DB()
	if err := errors.Join(err, db.Callback().Query().After("gorm:query").Register("ehs:drop_rows", dropRowsOnError)); err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(poolSize)
	pool.SetMaxIdleConns(poolSize)
	table := func(name string) clause.Table {
		if dialect.Schema != "" {
			name = dialect.Schema + "." + name
		}
		return clause.Table{Name: name}
	}
	return &store{
		db: db, dialect: dialect,
		errors: table("ehs_errors"), contents: table("ehs_contents"), frames: table("ehs_frames"), groups: table("ehs_groups"),
		audit: table("ehs_audit"), operations: table("ehs_operations"), items: table("ehs_items"),
		documents: table("ehs_documents"), locks: table("ehs_locks"), migrations: table("ehs_migrations"),
		erasures: table("ehs_erasures"), leases: table("ehs_leases"),
		totals: table("ehs_current_totals"), rates: table("ehs_current_rates"),
		serviceTotals: table("ehs_current_service_totals"), serviceRates: table("ehs_current_service_rates"),
	}, nil
}

// dropRowsOnError empties a failed query's result. If a row cannot be scanned, as when the context
// ends just then, gorm fills it with what earlier queries have left in its buffers.
func dropRowsOnError(db *gorm.DB) {
	if result := db.Statement.ReflectValue; db.Error != nil && result.CanSet() {
		result.SetZero()
	}
}

func (s *store) Close() error {
	pool, err := s.db.DB()
	if err != nil {
		return err
	}
	return pool.Close()
}

// call runs statements that need no common transaction.
func (s *store) call(ctx context.Context, purpose string, statements func(db *gorm.DB) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch err := statements(s.db.WithContext(ctx)); {
	case err == nil:
		return nil
	case s.dialect.Rejects(err):
		return fmt.Errorf("%s: %w: %w", purpose, persistence.ErrRejected, err)
	default:
		return fmt.Errorf("%s: %w", purpose, err)
	}
}

func (s *store) transaction(ctx context.Context, purpose string, statements func(tx *gorm.DB) error) error {
	return s.call(ctx, purpose, func(db *gorm.DB) error { return s.atomically(db, statements) })
}

// exclusively is transaction under the dialect's LockForDeleting. If that has to wait, it gives way to intake and tries again.
func (s *store) exclusively(ctx context.Context, purpose string, statements func(tx *gorm.DB) error) error {
	const pause, patience = 2 * time.Second, 20 * time.Second
	for start := time.Now(); ; {
		err := s.transaction(ctx, purpose, func(tx *gorm.DB) error {
			if err := execIfAny(tx, s.dialect.LockForDeleting); err != nil {
				return err
			}
			return statements(tx)
		})
		if s.dialect.WaitedTooLong == nil || !s.dialect.WaitedTooLong(err) || time.Since(start) > patience || !jobs.Sleep(ctx, pause) {
			return err
		}
	}
}

// callWithSettings is call, for queries that need the dialect's Begin.
func (s *store) callWithSettings(ctx context.Context, purpose string, queries func(db *gorm.DB) error) error {
	if s.dialect.Begin == "" {
		return s.call(ctx, purpose, queries)
	}
	return s.transaction(ctx, purpose, queries)
}

func (s *store) atomically(db *gorm.DB, statements func(tx *gorm.DB) error) error {
	return db.Transaction(func(tx *gorm.DB) error {
		if err := execIfAny(tx, s.dialect.Begin); err != nil {
			return err
		}
		return statements(tx)
	})
}

// saveVersion stores a row with an ID as this version, if the stored row has the previous version.
func saveVersion[Row any](tx *gorm.DB, table clause.Table, row Row, version int64) (bool, error) {
	result := tx.Table(table.Name).Where("version = ?", version-1).Select("*").Updates(&row)
	return result.RowsAffected == 1, result.Error
}

func execIfAny(tx *gorm.DB, statement string) error {
	if statement == "" {
		return nil
	}
	return tx.Exec(statement).Error
}
