package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/persistence"
)

func (c *Config) examineDatabase(ctx context.Context) (f findings) {
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	switch toMigrate, err := c.tryDatabase(ctx); {
	case errors.Is(err, context.DeadlineExceeded):
		f.add(failed, "database", "It does not answer. Check that it runs, and the host and port in EHS_DATABASE_URL.")
	case errors.Is(err, persistence.ErrIncompatible) && c.Store != nil && !c.SkipMigration:
		f.add(warned, "database", "Your Store has to mend this when it migrates at the start: %v", err)
	case err != nil:
		f.add(failed, "database", "%v", ExplainDatabaseError(err, c))
	case toMigrate:
		f.add(passed, "database", "Its tables will be created or migrated at the start.")
	default:
		f.add(passed, "database", "Its schema suits %s.", database.Release)
	}
	return f
}

// tryDatabase finds what would make PrepareDatabase fail, and only reads.
func (c *Config) tryDatabase(ctx context.Context) (toMigrate bool, _ error) {
	switch isNew, err := c.checkSQLiteFile(); {
	case err != nil:
		return false, err
	case isNew && c.SkipMigration:
		return false, fmt.Errorf("the SQLite file is missing or empty: %w", database.ErrNotMigrated)
	case isNew: // connecting would create it
		return true, nil
	}
	store, release, err := c.OpenStore()
	if err != nil {
		return false, err
	}
	defer release()
	err = store.Check(ctx)
	toMigrate = errors.Is(err, database.ErrNotMigrated) && !c.SkipMigration
	if err != nil && !toMigrate {
		return false, err
	}
	// Before a migration, another error means that there are no tables yet.
	if err := checkOwner(ctx, store, c); errors.Is(err, errOtherSystem) || err != nil && !toMigrate {
		return false, err
	}
	if bundled, ok := store.(interface {
		CheckRights(ctx context.Context, toMigrate bool) error
	}); ok {
		return toMigrate, bundled.CheckRights(ctx, toMigrate)
	}
	return toMigrate, nil
}

// checkSQLiteFile finds what would keep SQLite from writing, and whether the file is missing or empty. It passes any other database.
func (c *Config) checkSQLiteFile() (isNew bool, _ error) {
	location, _ := text.ReadSecret(c.Database.URL, c.Database.URLFile) // validated
	path, isSQLite := database.SQLitePath(location)
	if !isSQLite || c.Store != nil {
		return false, nil
	}
	if target, err := filepath.EvalSymlinks(path); err == nil { // the journal lies beside the target
		path = target
	}
	dir := filepath.Dir(path)
	if folder, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) || err == nil && !folder.IsDir() {
		return false, errors.New("the SQLite file's folder does not exist: create it, or correct the path in EHS_DATABASE_URL")
	}
	for _, name := range []string{dir, path, path + "-wal", path + "-shm"} {
		if err := checkWritable(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, fmt.Errorf("SQLite cannot write to %s: let this user do so, or correct EHS_DATABASE_URL: %w", name, err)
		}
	}
	file, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && file.Mode().IsRegular() && file.Size() == 0, nil
}
