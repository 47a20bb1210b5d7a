package app

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/postgres"
)

// driver opens the Store for one kind of database URL.
type driver = func(persistence.Config) (persistence.Store, error)

// AddDriver adds a scheme for the database's URL.
func (c *Config) AddDriver(scheme string, open driver) {
	if c.drivers == nil {
		c.drivers = map[string]driver{}
	}
	c.drivers[strings.ToLower(scheme)] = open
}

// OpenStore returns the user's Store or opens the database's, and returns the function that closes what it opened.
func (c *Config) OpenStore() (store persistence.Store, release func(), err error) {
	if c.Store != nil {
		return c.Store, func() {}, nil
	}
	open, err := c.driver()
	if err != nil {
		return nil, nil, err
	}
	store, err = open(c.Database)
	return store, func() { _ = store.Close() }, err
}

func (c *Config) driver() (driver, error) {
	location, err := text.ReadSecret(c.Database.URL, c.Database.URLFile)
	if err != nil {
		return nil, err
	}
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(location)), ":")
	if open, found := c.drivers[scheme]; found {
		return open, nil
	}
	switch {
	case database.IsPostgresURL(location):
		// Opening connects to nothing, and checks the rest of the URL.
		store, err := postgres.Open(c.Database)
		if err != nil {
			return nil, err
		}
		return postgres.Open, store.Close()
	case scheme == "sqlite":
		return nil, errors.New(`this program has no SQLite: add ehs.WithDatabaseDriver("sqlite", sqlite.Open)`)
	}
	var other string
	if _, linked := c.drivers["sqlite"]; linked {
		other = " or sqlite:PATH"
	}
	return nil, fmt.Errorf("write postgres://user:password@host/database%s", other)
}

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
	return recordOwner(ctx, store, c)
}

// MigrateDatabase brings the schema up to date and checks it. It leaves the database of another system as it is.
func MigrateDatabase(ctx context.Context, store persistence.Store, c *Config) error {
	// Any other error means that there are no tables yet, or will come up again below.
	if err := checkOwner(ctx, store, c); errors.Is(err, errOtherSystem) {
		return err
	}
	if err := store.Migrate(ctx); err != nil {
		return err
	}
	return store.Check(ctx)
}
