package app_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/ehstest"
)

// get returns the status and the body.
func get(t *testing.T, url, user, password string) string {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if user != "" {
		request.SetBasicAuth(user, password)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func TestActuator(t *testing.T) {
	running := ehstest.Start(t).URL()
	service, err := ehs.New(ehs.WithSystem("shop"), ehs.WithKafka(ehs.Kafka{Brokers: []string{"127.0.0.1:1"}}), ehs.WithoutAuthentication(),
		ehs.WithDatabase(ehs.Database{URL: "postgres://127.0.0.1:1/ehs"}), ehs.WithHTTP(ehs.HTTP{BasePath: "/error-handling"}))
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(service.Handler())
	defer server.Close()
	const up, down = `200 {"status":"UP"}`, `503 {"status":"DOWN"}`
	waiting := server.URL + "/error-handling"
	for url, want := range map[string]string{
		running + "/actuator/health": up, running + "/actuator/health/liveness": up, running + "/actuator/health/readiness": up,
		waiting + "/actuator/health": down, waiting + "/actuator/health/liveness": up, waiting + "/actuator/health/readiness": down,
		running + "/actuator/prometheus": "\neh_created_temporary_errors_total 0",
	} {
		if got := get(t, url, "", ""); !strings.Contains(got, want) {
			t.Errorf("%s: got %.300s, want %s", url, got, want)
		}
	}
}

func TestTheMetricsPasswordFollowsItsFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	write := func(content string) {
		if err := os.WriteFile(file, []byte(content+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("{noop}old")
	t.Setenv("EHS_METRICS_PASSWORD_FILE", file)
	in := ehstest.Start(t, ehs.FromEnv())
	check := func(user, password, want string) {
		t.Helper()
		for _, path := range []string{"/actuator/prometheus", "/metrics"} {
			if got := get(t, in.URL()+path, user, password); !strings.HasPrefix(got, want) {
				t.Errorf("%s as %s:%s: got %.100s, want %s", path, user, password, got, want)
			}
		}
	}
	check("prometheus", "old", "200 # HELP")
	check("anna", "old", "401")
	check("", "", "401")
	hash, _ := bcrypt.GenerateFromPassword([]byte("new"), bcrypt.MinCost)
	write("{bcrypt}" + string(hash))
	check("prometheus", "old", "401")
	check("prometheus", "new", "200 # HELP")
	write("")
	check("prometheus", "", "503")
	if got := get(t, in.URL()+"/actuator/health", "", ""); !strings.HasPrefix(got, "200") {
		t.Error(got)
	}
}
