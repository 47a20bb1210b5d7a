package app

import (
	"time"

	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/persistence"
)

type databaseConfig struct {
	Database      persistence.Config
	Store         persistence.Store
	Locks         persistence.LockProvider
	SkipMigration bool
	Retention     time.Duration

	drivers map[string]driver
}

func (c *Config) databaseSettings() []setting {
	db := &c.Database
	return section{name: "database", option: "WithDatabase"}.of([]setting{
		//nolint:gosec // the password is a placeholder
		{name: "DATABASE_URL", value: verbatim(&db.URL).orFile(&db.URLFile), defText: "required", check: c.checkDatabase,
			help: "`postgres://user:password@host/database`, [another form](#the-database-url), or `sqlite:PATH` for a single instance"},
		{name: "DATABASE_PASSWORD", value: secret(&db.Password, &db.PasswordFile), defText: "the URL's", sentTo: []string{"DATABASE_URL"},
			help: "Replaces the password in the URL"},
		{name: "DATABASE_SCHEMA", value: verbatim(&db.Schema), defText: "the URL's `currentSchema`, or the user's search path",
			help: "The PostgreSQL schema for the `ehs_` tables. It is created if it is missing."},
		{name: "DATABASE_POOL_SIZE", value: parsed(&db.PoolSize, text.Count), defText: "`10`",
			check: func(k checker) { k.require(c.Store != nil || db.PoolSize >= 0, "%d is not positive", db.PoolSize) },
			help:  "The most connections to PostgreSQL. SQLite uses one."},
		{name: "DATABASE_MIGRATE", value: negated(&c.SkipMigration), def: "true", option: "WithoutMigration",
			help: "Migrates the schema at the start. `false` leaves that to `ehs migrate`."},
		{name: "RETENTION", value: duration(&c.Retention), def: "180d", option: "WithRetention",
			help: "How long an error is kept once it is resolved"},
	})
}

// checkDatabase checks the URL together with the password, since the driver reads both.
func (c *Config) checkDatabase(k checker) {
	if c.Store != nil {
		return
	}
	urlOK := checkFile(k, c.Database.URLFile)
	passwordOK := checkFile(k.under("DATABASE_PASSWORD", k.option), c.Database.PasswordFile)
	if urlOK && passwordOK {
		_, err := c.driver()
		k.add(err)
	}
}
