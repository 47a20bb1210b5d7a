// Package e2e tests against real Apache Kafka and PostgreSQL. A server that does not start fails the run.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/internal/jobs"
)

var (
	kafka  *servers.Kafka
	pg     *servers.Postgres
	binary string
	// artemis starts the JMS broker for the first test that asks.
	artemis func() (*servers.Artemis, error)
)

var large = flag.Bool("large", false, "run the scenarios at their large sizes")

func TestMain(m *testing.M) {
	flag.Parse()
	debug.SetGCPercent(400) // not GOGC, which would reach the programs whose memory is measured
	if err := runWithServers(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithServers(m *testing.M) error {
	var dirs [3]string
	for i := range dirs {
		dir, err := os.MkdirTemp("", "ehs-e2e")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		dirs[i] = dir
	}
	var errKafka, errPostgres, errBuild error
	var starts sync.WaitGroup
	starts.Go(func() { kafka, errKafka = servers.StartKafka("jvm/libs", dirs[0]) })
	// Tests kill the server but not the machine, so what it has written survives without fsync.
	// Autovacuum would visit the database of every finished test each minute.
	starts.Go(func() {
		pg, errPostgres = servers.StartPostgres(dirs[1], "fsync=off", "full_page_writes=off", fmt.Sprint("autovacuum=", *large))
	})
	binary = filepath.Join(dirs[0], "ehs")
	errBuild = servers.Build(context.Background(), "..", binary, "./cmd/ehs")
	starts.Wait()
	if err := errors.Join(errKafka, errPostgres, errBuild); err != nil {
		return err
	}
	defer kafka.Stop()
	defer func() { pg.Crash() }()
	var started *servers.Artemis
	artemis = sync.OnceValues(func() (_ *servers.Artemis, err error) {
		started, err = servers.StartArtemis("artemis", dirs[2], jmsPrefixes...)
		return started, err
	})
	defer func() { started.Kill() }()
	m.Run()
	return nil
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for !done() {
		if !jobs.Sleep(ctx, 50*time.Millisecond) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
