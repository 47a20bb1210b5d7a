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
	if path := c.missingSQLiteFile(); path != "" { // connecting would create it
		if folder, err := os.Stat(filepath.Dir(path)); err != nil || !folder.IsDir() {
			return false, errors.New("the SQLite file's folder does not exist: create it, or correct the path in EHS_DATABASE_URL")
		}
		if c.SkipMigration {
			return false, fmt.Errorf("the SQLite file is missing or empty: %w", database.ErrNotMigrated)
		}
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

// missingSQLiteFile returns the path of the database's file if that is missing or empty, and else "".
func (c *Config) missingSQLiteFile() string {
	location, _ := text.ReadSecret(c.Database.URL, c.Database.URLFile) // validated
	if path, isSQLite := database.SQLitePath(location); isSQLite && c.Store == nil {
		if file, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && file.Mode().IsRegular() && file.Size() == 0 {
			return path
		}
	}
	return ""
}
