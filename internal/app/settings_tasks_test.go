package app

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const (
	toAgir = "EHS_AGIR_URL=https://agir.example.org;EHS_AGIR_TOKEN_URL=https://id.example.org/token;" +
		"EHS_AGIR_CLIENT_ID=ehs;EHS_AGIR_CLIENT_SECRET=s3cr3t;"
	toSlack   = "EHS_WEBHOOK_URL=https://hooks.slack.com/services/s3cr3t;"
	withToken = "EHS_JIRA_PROJECT=ops;EHS_JIRA_TOKEN=s3cr3t;"
)

func readTasks(settings string) *Config { return read(minimalEnv(strings.Split(settings, ";")...)...) }

func TestTaskSettingsAsPeopleTypeThem(t *testing.T) {
	for settings, want := range map[string]string{
		"":                                   "tasks.Inbox group ",
		toAgir:                               "*agir.Manager error ",
		toAgir + "EHS_TASK_SCOPE=Per Group":  "*agir.Manager group ",
		toSlack:                              "*webhook.Manager group ",
		toSlack + "EHS_TASK_SCOPE=PER_ERROR": "*webhook.Manager error ",
		withToken + "EHS_JIRA_URL=https://example.org/jira/browse/OPS-1?x=1;EHS_JIRA_DEPLOYMENT=Data Center": "" +
			"tasks.Inbox group https://example.org/jira/browse/{ticket}",
		withToken + "EHS_JIRA_URL=https://Shop.atlassian.net/jira/your-work;EHS_JIRA_USERNAME=a@example.org": "" +
			"tasks.Inbox group https://shop.atlassian.net/browse/{ticket}",
		withToken + "EHS_JIRA_URL=https://example.org/rest/api/2/;EHS_TICKET_URL=https://t.example/{ticket}": "" +
			"tasks.Inbox group https://t.example/{ticket}",
	} {
		c := readTasks(settings)
		if got := fmt.Sprintf("%T %s %s", c.TaskManager, c.TaskScope, c.TicketURL); c.Validate() != nil || got != want {
			t.Errorf("%s: got %q, %v", settings, got, c.Validate())
		}
	}
}

func TestEachTaskMistakeNamesItsVariableAndNoSecret(t *testing.T) {
	for settings, want := range map[string]string{
		"EHS_TASK_SCOPE=service": "EHS_TASK_SCOPE",
		toAgir + toSlack:         "EHS_AGIR_*",
		"EHS_AGIR_DUE=2d":        "EHS_AGIR_URL EHS_AGIR_TOKEN_URL EHS_AGIR_CLIENT_ID EHS_AGIR_CLIENT_SECRET",

		"EHS_WEBHOOK_URL=example.org/s3cr3t;EHS_WEBHOOK_SECRET=s3cr3t":  "EHS_WEBHOOK_URL EHS_WEBHOOK_SECRET",
		"EHS_WEBHOOK_URL=https://example.org/s3cr3t":                    "EHS_WEBHOOK_SECRET",
		"EHS_WEBHOOK_URL_FILE=missing;EHS_WEBHOOK_FORMAT=teams":         "EHS_WEBHOOK_URL_FILE EHS_WEBHOOK_FORMAT",
		toSlack + "EHS_WEBHOOK_SECRET=whsec_s3cr3t!!!!!!!!!!!!!!!!!!!!": "EHS_WEBHOOK_SECRET",

		"EHS_JIRA_URL=https://u:s3cr3t@example.org": "EHS_JIRA_URL EHS_JIRA_PROJECT EHS_JIRA_TOKEN",

		withToken + "EHS_JIRA_URL=https://shop.atlassian.net":                                 "EHS_JIRA_USERNAME",
		withToken + "EHS_JIRA_URL=https://example.org;EHS_JIRA_SUMMARY={service} fails":       "EHS_JIRA_SUMMARY",
		"EHS_JIRA_URL=https://example.org;EHS_JIRA_PROJECT=OPS-1;EHS_JIRA_TOKEN_FILE=missing": "EHS_JIRA_PROJECT EHS_JIRA_TOKEN_FILE",
	} {
		mistakes := fmt.Sprint(readTasks(settings).Validate())
		var named []string
		for line := range strings.Lines(mistakes) {
			named = append(named, strings.TrimSuffix(strings.Fields(line)[0], ":"))
		}
		if !slices.Equal(named, strings.Fields(want)) || strings.Contains(mistakes, "s3cr3t") {
			t.Errorf("%s: got %s", settings, mistakes)
		}
	}
}
