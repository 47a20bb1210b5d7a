package app

import (
	"cmp"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/tasks/agir"
	"github.com/ehs/ehs/tasks/jira"
	"github.com/ehs/ehs/tasks/webhook"
)

type taskConfig struct {
	TaskManager tasks.TaskManager
	TaskScope   tasks.Scope
	TaskHook    func(errorstate.Error, tasks.Task) tasks.Task
	Tracker     tasks.Tracker

	// These are used unless an option has given a TaskManager or a Tracker.
	agir    agir.Config
	webhook webhook.Config
	jira    jira.Config

	owners owners
}

func (c *Config) taskSettings() []setting {
	hook, tracker := &c.webhook, &c.jira
	return slices.Concat(section{name: "tasks", option: "WithTaskScope"}.of([]setting{
		{name: "TASK_SCOPE", value: parsed(&c.TaskScope, taskScope), defText: "`group`; for Agir, `error`", check: c.checkTaskScope,
			help: "What one task stands for: `group` for a problem, or `error` for a single error"},
	}), section{name: "webhook", option: "WithTaskManager"}.of([]setting{
		{name: "WEBHOOK_URL", value: verbatim(&hook.URL).orFile(&hook.URLFile),
			help: "Where events are posted, unless the service has [its own webhook](tasks.md#teams)"},
		{name: "WEBHOOK_SECRET", value: secret(&hook.Secret, &hook.SecretFile),
			help: "Signs the events. It needs 16 bytes or more, and is required for `json`."},
		{name: "WEBHOOK_FORMAT", value: verbatim(&hook.Format), defText: "by the URL", help: "`json` or `slack`"},
		{name: "WEBHOOK_TIMEOUT", value: duration(&hook.Timeout), defText: "`10s`", help: "How long a request may take"},
	}), section{name: "jira", option: "WithTracker"}.of([]setting{
		{name: "JIRA_URL", value: verbatim(&tracker.URL), help: "Jira's address"},
		{name: "JIRA_PROJECT", value: verbatim(&tracker.Project),
			help: "The project's key, unless the service has [its own project](tasks.md#teams)"},
		{name: "JIRA_DEPLOYMENT", value: verbatim(&tracker.Deployment), defText: "by the URL", help: "`cloud` or `datacenter`"},
		{name: "JIRA_TOKEN", value: verbatim(&tracker.Token).orFile(&tracker.TokenFile),
			help: "A personal access token, or Cloud's API token"},
		{name: "JIRA_USERNAME", value: verbatim(&tracker.Username),
			help: "The user, if there is no token. Cloud always needs it, as an email address."},
		{name: "JIRA_PASSWORD", value: secret(&tracker.Password, &tracker.PasswordFile), help: "The user's password, if there is no token"},
		{name: "JIRA_ISSUE_TYPE", value: verbatim(&tracker.IssueType), defText: "`Bug`", help: "The type of a new ticket"},
		{name: "JIRA_SUMMARY", value: verbatim(&tracker.Summary),
			defText: "`Processing of '{message-type}' from '{source}' fails with '{error-code}'`",
			help:    "A ticket's title. It may also hold the problem's `{group-id}`, `{group-created-datetime}` and `{error-count}`."},
		{name: "JIRA_TIMEOUT", value: duration(&tracker.Timeout), defText: "`20s`", help: "How long a request may take"},
	}))
}

// taskScope also reads "per-group" and "PER_ERROR".
func taskScope(s string) (tasks.Scope, error) {
	return tasks.Scope(strings.TrimLeft(strings.TrimPrefix(strings.ToLower(s), "per"), " -_")), nil
}

// completeTasks builds the TaskManager and the Tracker, unless options gave them.
func (c *Config) completeTasks() {
	c.completeOwners()
	toAgir, toWebhook := !reflect.ValueOf(c.agir).IsZero(), c.webhook != (webhook.Config{})
	if c.webhook.URL == "" && c.webhook.URLFile == "" && c.owners.haveWebhook() {
		toWebhook = false // the other variables are defaults for the services' webhooks
	}
	switch {
	case c.TaskManager != nil:
	case toAgir && toWebhook:
		c.checker("AGIR_* and EHS_WEBHOOK_*", "").add(errors.New("tasks go to one place, so set only one of them"))
	case toAgir:
		if manager, err := agir.New(c.agir); err != nil {
			c.reportFields("AGIR", err)
		} else {
			c.TaskManager = manager
		}
	case toWebhook:
		if manager, err := webhook.New(c.webhook); err != nil {
			c.reportFields("WEBHOOK", err)
		} else {
			c.TaskManager = manager
		}
	default:
		c.TaskManager = tasks.Inbox{}
	}
	if c.Tracker == nil && c.jira != (jira.Config{}) {
		if tracker, err := c.newJira(); err != nil {
			c.reportFields("JIRA", err)
		} else {
			c.Tracker = tracker
		}
	}
	if c.Tracker == nil && c.owners.haveProject() {
		c.Warnings = append(c.Warnings, "jira-project in EHS_SERVICES is ignored, because no tracker is set up: set EHS_JIRA_URL")
	}

	if scoper, ok := c.TaskManager.(tasks.Scoper); ok {
		c.TaskScope = cmp.Or(c.TaskScope, scoper.Scope())
	}
	c.TaskScope = cmp.Or(c.TaskScope, tasks.PerGroup)
	if linker, ok := c.Tracker.(tasks.Linker); ok {
		c.TicketURL = cmp.Or(c.TicketURL, linker.TicketURL())
	}
}

var wordStart = regexp.MustCompile(`([a-z]|URL)([A-Z])`)

// reportFields reports each error of a constructor under the variable that sets its field: ClientID is <prefix>_CLIENT_ID.
func (c *Config) reportFields(prefix string, err error) {
	for _, err := range split(err) {
		name := "*"
		if wrong, ok := errors.AsType[*text.FieldError](err); ok {
			name, err = strings.ToUpper(wordStart.ReplaceAllString(wrong.Name, "${1}_$2")), errors.New(wrong.Advice)
		}
		c.checker(prefix+"_"+name, "").add(err)
	}
}

func (c *Config) checkTaskScope(k checker) {
	k.require(c.TaskScope == tasks.PerGroup || c.TaskScope == tasks.PerError, "%q is not a scope: write group or error", c.TaskScope)
}
