// Package sqlite is the Store for tests and for a single instance, in one
// file. It needs cgo, and is linked only into programs that import it.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"

	"github.com/mattn/go-sqlite3"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/internal/gormstore"
)

//go:embed migrations/*.sql
var files embed.FS

// Open returns a Store on the file that a URL sqlite:PATH names, and creates
// the file if it is missing. The caller closes the Store.
func Open(config persistence.Config) (persistence.Store, error) {
	location, err := text.ReadSecret(config.URL, config.URLFile)
	if err != nil {
		return nil, fmt.Errorf("database URL: %w", err)
	}
	path, _ := database.SQLitePath(location)
	if path == "" || path == ":memory:" {
		return nil, errors.New("the database URL names no file: write sqlite:PATH")
	}
	migrations, err := fs.Sub(files, "migrations")
	if err != nil {
		return nil, err
	}
	// An offset is committed once its record is stored, so every commit is synced.
	dsn := "file:" + url.PathEscape(path) + "?_txlock=immediate&_busy_timeout=30000&_journal_mode=WAL&_synchronous=FULL"
	store, err := gormstore.Open(gormstore.Dialect{
		Dialector:      sqlite.Dialector{Conn: sql.OpenDB(connector(dsn))},
		Migrations:     migrations,
		BeginMigration: func(*gorm.DB) error { return nil }, // every transaction has the file to itself
		HasTable:       hasTable,
		Now:            "CAST(unixepoch('subsec') * 1000000 AS integer)",
		Rows:           values,
		MaxParameters:  32766,
		Rejects:        func(error) bool { return false },
	}, 1) // SQLite has one writer, and a queue in the pool is fairer than its polling for the lock
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return store, nil
}

func values(columns []gormstore.Column) clause.Expr {
	var selected []string
	for i, c := range columns {
		selected = append(selected, fmt.Sprintf("column%d AS %s", i+1, c.Name))
	}
	var rows []string
	var parameters []any
	for i := range columns[0].Values {
		rows = append(rows, "(?"+strings.Repeat(", ?", len(columns)-1)+")")
		for _, c := range columns {
			parameters = append(parameters, c.Values[i])
		}
	}
	return gorm.Expr("SELECT "+strings.Join(selected, ", ")+" FROM (VALUES "+strings.Join(rows, ", ")+")", parameters...)
}

func hasTable(db *gorm.DB, table string) (exists bool, err error) {
	err = db.Raw("SELECT EXISTS (SELECT 1 FROM sqlite_master WHERE name = ?)", table).Scan(&exists).Error
	return exists, err
}

// connector opens connections whose lower() knows more letters than ASCII's.
type connector string

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.Driver().Open(string(c)) }

func (connector) Driver() driver.Driver {
	return &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		return conn.RegisterFunc("lower", strings.ToLower, true)
	}}
}
