package ehs_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/tasks/agir"
	"github.com/ehs/ehs/tasks/jira"
)

func TestAMisplacedSecretIsNotQuoted(t *testing.T) {
	for _, setting := range []string{
		"EHS_DATABASE_URL_FILE=postgres://u:s3cr3t@127.0.0.1/ehs", "EHS_DATABASE_PASSWORD_FILE=/s3cr3t", "EHS_KAFKA_PASSWORD_FILE=s3cr3t",
		"EHS_KAFKA_KEY_FILE=-----BEGIN s3cr3t", "EHS_KAFKA_BROKERS=u:a,s3cr3t,b@127.0.0.1:1",
		"EHS_WEBHOOK_URL_FILE=https://127.0.0.1/s3cr3t",
		"EHS_WEBHOOK_URL=https://u:/s3cr3t@127.0.0.1/hook", "EHS_JIRA_TOKEN_FILE=s3cr3t", "EHS_AGIR_CLIENT_SECRET_FILE=s3cr3t",
		"EHS_SCHEMA_REGISTRY_TOKEN_FILE=s3cr3t", "EHS_METRICS_PASSWORD_FILE=s3cr3t", "EHS_OIDC_CLIENT_SECRET_FILE=s3cr3t",
		"EHS_OIDC_ISSUER=https://u:/s3cr3t@127.0.0.1", "EHS_RETENTION=30d EHS_DATABASE_PASSWORD=s3cr3t",
		"EHS_SERVICES=service=a webhook-file=https://127.0.0.1/s3cr3t", "EHS_SERVICES=service=a webhook https://127.0.0.1/s3cr3t",
		"EHS_HTTP_ADDR=http://u:s3cr3t@127.0.0.1:1",
		`EHS_KAFKA_SASL_MECHANISM=PlainLoginModule required username="u" password="s3cr3t";`,
	} {
		name, value, _ := strings.Cut(setting, "=")
		t.Run(name, func(t *testing.T) {
			t.Setenv("EHS_AUTH", "oidc")
			t.Setenv("EHS_OIDC_ISSUER", "https://127.0.0.1")
			_, without := ehs.New(ehs.FromEnv())
			t.Setenv(name, value)
			if _, err := ehs.New(ehs.FromEnv()); strings.Contains(err.Error(), "s3cr3t") || err.Error() == without.Error() {
				t.Error(err)
			}
		})
	}
}

func TestAServersEchoOfASecretIsHidden(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		password += r.FormValue("client_secret")
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = fmt.Fprintf(w, `{"error": "bad %[1]s", "message": "bad %[2]s"}`, password, r.Header.Get("Authorization"))
	}))
	defer echo.Close()
	const secret = "/s3cr3t"
	tracker, errJira := jira.New(jira.Config{URL: echo.URL, Project: "OPS", Token: secret})
	manager, errAgir := agir.New(agir.Config{URL: echo.URL, TokenURL: echo.URL, ClientID: "ehs", ClientSecret: secret})
	if errJira != nil || errAgir != nil {
		t.Fatal(errJira, errAgir)
	}
	kafkaToken := func(url string) error {
		kafka := ehs.Kafka{Brokers: []string{"127.0.0.1:1"}, Mechanism: "OAUTHBEARER", Username: "ehs", Password: secret, TokenURL: url}
		config, err := kafka.Sarama()
		if err == nil {
			_, err = config.Net.SASL.TokenProvider.Token()
		}
		return err
	}
	_, errJira = tracker.CreateTicket(t.Context(), tasks.Ticket{})
	for name, err := range map[string]error{
		"Jira": errJira, "Agir": manager.Create(t.Context(), tasks.Task{}),
		"Kafka": kafkaToken(echo.URL), "Kafka's token URL": kafkaToken("http://127.0.0.1:1/token?key=s3cr3t"),
	} {
		if err == nil || strings.Contains(err.Error(), "s3cr3t") || !strings.Contains(err.Error(), "***") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestASQLiteFileThatCannotBeOpenedFailsRun(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "notes"), []byte(strings.Repeat("no database ", 100)), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, filepath.Join(dir, "missing", "ehs.db"), filepath.Join(dir, "notes")} {
		err := newService(t, "127.0.0.1:1", ehs.WithoutHTTPServer(), ehs.WithDatabase(ehs.Database{URL: "sqlite:" + path})).Run(t.Context())
		if err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
