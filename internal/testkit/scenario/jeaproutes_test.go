package scenario_test

import (
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/ehs/ehs/internal/testkit/scenario"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
)

func TestJEAPRoutes(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	scenario.RunJEAPRoutes(t, scenario.Environment{Brokers: broker.ListenAddrs(), Database: func(t *testing.T) scenario.Database {
		url := "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")
		return scenario.Database{Open: func() (persistence.Store, error) { return sqlite.Open(persistence.Config{URL: url}) }}
	}})
}
