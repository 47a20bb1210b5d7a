package ehs_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/persistence/sqlite"
)

// saramaTicker runs for the whole process once sarama has connected.
var saramaTicker = goleak.IgnoreTopFunction("github.com/rcrowley/go-metrics.(*meterArbiter).tick")

func newService(t *testing.T, broker string, more ...ehs.Option) *ehs.Service {
	t.Helper()
	service, err := ehs.New(append([]ehs.Option{
		ehs.WithSystem("shop"), ehs.WithKafka(ehs.Kafka{Brokers: []string{broker}}),
		ehs.WithoutAuthentication(), ehs.WithLogger(zap.NewNop()),
		ehs.WithDatabaseDriver("sqlite", sqlite.Open),
		ehs.WithDatabase(ehs.Database{URL: "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")}),
	}, more...)...)
	if err != nil {
		t.Fatal(err)
	}
	return service
}

func status(service *ehs.Service, path string) int {
	response := httptest.NewRecorder()
	service.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response.Code
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestNewReportsEveryMistakeAtOnce(t *testing.T) {
	t.Setenv("EHS_BROKERS", "127.0.0.1:1")
	_, err := ehs.New(ehs.FromEnv(), ehs.Option{}, ehs.WithRetention(-time.Hour))
	for _, want := range []string{
		"EHS_SYSTEM", "EHS_AUTH", "EHS_KAFKA_BROKERS (WithKafka)", "EHS_DATABASE_URL", "WithRetention", "EHS_BROKERS is no setting",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is missing from: %v", want, err)
		}
	}
}

func TestNewStartsNothing(t *testing.T) {
	before := goleak.IgnoreCurrent()
	service := newService(t, "127.0.0.1:1", ehs.WithDatabase(ehs.Database{URL: "postgres://127.0.0.1:1/ehs"}),
		ehs.WithHTTP(ehs.HTTP{BasePath: "/errors"}))
	goleak.VerifyNone(t, before)
	for path, want := range map[string]int{"/healthz": 200, "/errors/healthz": 200, "/errors/metrics": 200, "/errors/readyz": 503} {
		if got := status(service, path); got != want {
			t.Errorf("%s: %d, want %d", path, got, want)
		}
	}
}

func TestABrokerThatHangsFailsNoProbeAndHoldsUpNoShutdown(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent(), saramaTicker)
	broker := listen(t)
	service := newService(t, broker.Addr().String(), ehs.WithHTTP(ehs.HTTP{Addr: "127.0.0.1:0"}), ehs.WithShutdownTimeout(time.Hour))
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := service.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	conn, err := broker.Accept()
	if err != nil {
		t.Fatal(err)
	}
	if got := status(service, "/readyz"); got != http.StatusOK {
		t.Errorf("readyz: %d", got)
	}
	if err := service.Run(ctx); err == nil {
		t.Error("a second Run beside the first was accepted")
	}
	cancel()
	running.Wait()
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("the connection was not closed: %v", err)
	}
}

func TestATakenPortFailsRun(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent(), saramaTicker)
	err := newService(t, "127.0.0.1:1", ehs.WithHTTP(ehs.HTTP{Addr: listen(t).Addr().String(), ProbeAddr: "127.0.0.1:0"})).Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "EHS_HTTP_ADDR") {
		t.Errorf("got %v", err)
	}
}

func TestProbesWithAnAddressOfTheirOwnLeaveTheHandler(t *testing.T) {
	t.Setenv("EHS_PROBE_ADDR", "127.0.0.1:0")
	for name, options := range map[string][]ehs.Option{
		"an option":                   {ehs.WithHTTP(ehs.HTTP{ProbeAddr: "127.0.0.1:0"})},
		"a variable, before WithHTTP": {ehs.FromEnv(), ehs.WithHTTP(ehs.HTTP{PublicURL: "https://example.org"})},
	} {
		if got := status(newService(t, "127.0.0.1:1", options...), "/metrics"); got == http.StatusOK {
			t.Errorf("%s: the handler serves /metrics", name)
		}
	}
}

func TestProgramsLinkOnlyWhatTheyUse(t *testing.T) {
	for program, unwanted := range map[string][]string{
		"./examples/instance": {"go-sqlite3", "kfake"},
		"./consumer":          {"gorm", "echo", "go-sqlite3", "kfake", "pgx"},
	} {
		packages, err := exec.Command("go", "list", "-deps", program).Output()
		if err != nil || !strings.Contains(string(packages), "sarama") {
			t.Fatalf("go list %s: %v", program, err)
		}
		for _, name := range unwanted {
			if strings.Contains(string(packages), name) {
				t.Errorf("%s links %s", program, name)
			}
		}
	}
}
