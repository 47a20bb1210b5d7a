package e2e

import (
	"database/sql"
	"testing"

	"github.com/ehs/ehs/internal/testkit/scenario"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/postgres"
)

func TestScenarios(t *testing.T) { scenario.Run(t, realServers()) }

func realServers() scenario.Environment {
	env := scenario.Environment{Many: 1000, Brokers: []string{kafka.Addr}, Database: scenarioDatabase}
	if *large {
		env.Many, env.Large = 10_000, true
	}
	return env
}

func scenarioDatabase(t *testing.T) scenario.Database {
	_, url := newDatabase(t)
	db, err := sql.Open("pgx", url)
	ok(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return scenario.Database{
		SQL: db,
		// A connection's start and first statements cost the server more than most scenarios' work.
		Open: func() (persistence.Store, error) { return postgres.Open(persistence.Config{URL: url, PoolSize: 3}) },
		Stop: func() func() {
			pg.Crash()
			return func() { ok(t, pg.Start()) }
		},
	}
}
