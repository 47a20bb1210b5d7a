package app

import (
	"context"
	"errors"

	"github.com/ehs/ehs/persistence"
)

// PrepareDatabase migrates the schema unless the settings say not to, checks it, and records the system as the database's owner.
// It refuses the database of another system.
func PrepareDatabase(ctx context.Context, store persistence.Store, c *Config) error {
	var err error
	if c.SkipMigration {
		err = store.Check(ctx)
	} else {
		err = MigrateDatabase(ctx, store, c)
	}
	if err != nil {
		return err
	}
	return claim(ctx, store, c)
}

// MigrateDatabase brings the schema up to date and checks it. It leaves the database of another system as it is.
func MigrateDatabase(ctx context.Context, store persistence.Store, c *Config) error {
	// Any other error is that of a database without tables, or shows again below.
	if err := checkOwner(ctx, store, c); errors.Is(err, errForeign) {
		return err
	}
	if err := store.Migrate(ctx); err != nil {
		return err
	}
	return store.Check(ctx)
}
