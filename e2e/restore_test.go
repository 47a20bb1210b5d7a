package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

// The commands are those of docs/operating.md.
func TestWhatCameAfterADumpIsThereAfterItsRestore(t *testing.T) {
	t.Parallel()
	s, dump := newSystem(t), filepath.Join(t.TempDir(), "ehs.dump")
	report := func(n int) {
		s.kcat(strings.Repeat("payload\n", n), "-P", "-t", s.errorTopic, "-H", "ehs-topic="+s.orders)
	}
	in := s.serve()
	report(1000)
	s.awaitState(1000, errorstate.Permanent)
	folder{dir: "."}.sh(t, fmt.Sprintf("pg_dump --format=custom --file=%q %q", dump, s.databaseURL))
	report(2000)
	s.awaitState(3000, errorstate.Permanent)
	s.stop(in)

	_, s.databaseURL = newDatabase(t)
	folder{dir: "."}.sh(t, fmt.Sprintf("pg_restore --no-owner --single-transaction --dbname=%q %q", s.databaseURL, dump))
	s.store = openStore(t, persistence.Config{URL: s.databaseURL})
	s.awaitState(1000, errorstate.Permanent)
	s.serve()
	s.awaitState(3000, errorstate.Permanent)
}
