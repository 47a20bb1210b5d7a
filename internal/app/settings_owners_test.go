package app

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ehs/ehs/tasks"
)

func TestOwnersAsPeopleTypeThem(t *testing.T) {
	c := read(minimalEnv(append(strings.Split(toAgir, ";"), `EHS_SERVICES=service=old ordered=true
		service=BILL* team="Customer Care" jira_project=pay webhook=https://hooks.slack.com/services/a?b=c&d=e
		service=mail team='customer care', webhook=https://hooks.slack.com/services/a?b=c&d=e; service=* team=ops`)...)...)
	if err := c.Validate(); err != nil {
		t.Fatal(err)
	}
	billing, mail, other := c.owners.of("billing"), c.owners.of("mail"), c.owners.of("stock")
	got := fmt.Sprint([]any{
		c.owners.teams().Names, billing.project, mail.team, other.team, c.owners.of("old").team, other.destination == nil,
		billing.destination == mail.destination, billing.destination.Scope, c.TaskScope, c.Services[1].Webhook,
	})
	const want = "[[Customer Care ops] PAY Customer Care ops  true true group error https://hooks.slack.com/services/a?b=c&d=e]"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if !strings.Contains(fmt.Sprint(c.Warnings), "set EHS_JIRA_URL") {
		t.Errorf("no warning of a project without a tracker: %v", c.Warnings)
	}
}

func TestEachOwnersMistakeSaysWhatToChangeAndNoSecret(t *testing.T) {
	const slack = "webhook=https://hooks.slack.com/s3cr3t"
	for rules, want := range map[string]string{
		"webhook=https://example.org/s3cr3t":              "rule 1: webhook-secret, or else EHS_WEBHOOK_SECRET: give 16",
		"webhook=example.org/s3cr3t webhook-format=slack": "rule 1: webhook: write it as https://host/path",
		"webhook-file=https://example.org/s3cr3t":         "rule 1: webhook-file: its file cannot be read",
		"webhook-secret=s3cr3t":                           "add webhook or webhook-file",
		"webhook https://example.org/s3cr3t":              `rule 1: "***" is not key=value`,
		"https://example.org/s3cr3t?a=b":                  `rule 1: "***" is none of group,`,
		"https://x/s3cr3t?a=b https://x/s3cr3t?a=c":       `rule 1: "***" stands twice`,
		"team=https://example.org/s3cr3t":                 "rule 1: team: write a name",
		"jira-project=s3cr3t-1":                           "rule 1: jira-project: write the project's key",
		"; service=A team=pay":                            "rule 2: its team, webhook and project never apply, because rule 1 matches",
		slack + " webhook-file=s3cr3t":                    "not both",
		slack + " webhook-secret=s3cr3t":                  "give 16",
		slack + " webhook-secret-file=s3cr3t":             "its file cannot be read",
		slack + " webhook-format=s3cr3t":                  "write json or slack",
		slack + " " + slack:                               "rule 1: webhook stands twice",
		slack + " teem=pay":                               `rule 1: "teem" is none of`,
		slack + ",s3cr3t":                                 `rule 1: webhook: "***" is a list`,
		slack + ";s3cr3t":                                 `rule 2: "***" is not key=value`,
	} {
		got := fmt.Sprint(read(minimalEnv("EHS_SERVICES=service=a " + rules)...).Validate())
		if !strings.HasPrefix(got, "EHS_SERVICES") || !strings.Contains(got, want) || strings.Contains(got, "s3cr3t") {
			t.Errorf("%s: got %s", rules, got)
		}
	}
}

func TestWhatAServicesWebhookTakesFromTheDefaults(t *testing.T) {
	const shared, own = "the-default-secret-of-all", "the secret of one team only"
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got := map[bool]string{true: "slack", false: "json"}[strings.Contains(string(body), "blocks")]
		for _, key := range []string{shared, own} {
			mac := hmac.New(sha256.New, []byte(key))
			_, _ = fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
			if r.Header.Get("Webhook-Signature") == "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
				got += " " + key
			}
		}
		requests <- got + r.Header.Get("Authorization")
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "url")
	if err := os.WriteFile(file, []byte(server.URL+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	padded := "whsec_" + base64.StdEncoding.EncodeToString([]byte(own)) + "=="
	for _, c := range []struct{ rule, variable, want string }{
		{"webhook-file=" + file, "", "json " + shared},
		{"webhook=" + server.URL, "EHS_WEBHOOK_URL=https://u:password@example.org", "json " + shared},
		{"webhook=" + server.URL, "EHS_WEBHOOK_URL=https://hooks.slack.com/a", "json " + shared},
		{"webhook=" + server.URL + " webhook-secret=" + padded, "", "json " + own},
		{"webhook=" + server.URL, "EHS_WEBHOOK_FORMAT=slack", "slack"},
		{"webhook=" + server.URL + " webhook-format=slack", "EHS_WEBHOOK_FORMAT=json", "slack"},
		{"webhook=" + server.URL + " webhook-format=json", "EHS_WEBHOOK_FORMAT=slack", "json " + shared},
	} {
		config := read(minimalEnv("EHS_SERVICES=service=a "+c.rule, "EHS_WEBHOOK_SECRET="+shared, c.variable)...)
		err := config.Validate()
		if err == nil {
			err = config.owners.of("a").destination.Manager.Create(t.Context(), tasks.Task{Title: "T"})
		}
		if err != nil {
			t.Fatalf("%v: %v", c, err)
		}
		if got := <-requests; got != c.want {
			t.Errorf("%v: got %s", c, got)
		}
	}
	if err := readTasks("EHS_SERVICES=service=a webhook=https://hooks.slack.com/a;EHS_WEBHOOK_FORMAT=json").Validate(); err != nil {
		t.Errorf("a URL at Slack needs a secret: %v", err)
	}
}

func TestJiraNeedsNoDefaultProjectIfARuleHasOne(t *testing.T) {
	c := readTasks("EHS_JIRA_URL=https://example.org;EHS_JIRA_TOKEN=s3cr3t;EHS_SERVICES=service=a jira-project=pay")
	if err := c.Validate(); err != nil || c.TicketURL != "https://example.org/browse/{ticket}" {
		t.Fatal(c.TicketURL, err)
	}
	if _, err := c.Tracker.CreateTicket(t.Context(), tasks.Ticket{}); !strings.Contains(fmt.Sprint(err), "Set jira-project") {
		t.Errorf("a ticket without a project: %v", err)
	}
}
