// Package database makes a Store ready for one system, and explains why that fails.
package database

import (
	"context"
	"errors"

	"github.com/ehs/ehs/internal/config"
	"github.com/ehs/ehs/persistence"
)

// Prepare migrates the schema unless the settings say not to, checks it, and records the system as the database's owner.
// It refuses the database of another system.
func Prepare(ctx context.Context, store persistence.Store, c *config.Config) error {
	var err error
	if c.SkipMigration {
		err = store.Check(ctx)
	} else {
		err = Migrate(ctx, store, c)
	}
	if err != nil {
		return err
	}
	return claim(ctx, store, c)
}

// Migrate brings the schema up to date and checks it. It leaves the database of another system as it is.
func Migrate(ctx context.Context, store persistence.Store, c *config.Config) error {
	// Any other error is that of a database without tables, or shows again below.
	if err := checkOwner(ctx, store, c); errors.Is(err, errForeign) {
		return err
	}
	if err := store.Migrate(ctx); err != nil {
		return err
	}
	return store.Check(ctx)
}
