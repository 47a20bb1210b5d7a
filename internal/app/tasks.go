package app

import (
	"cmp"
	"errors"
	"reflect"
	"regexp"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/input"
	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/tasks/agir"
	"github.com/ehs/ehs/tasks/jira"
	"github.com/ehs/ehs/tasks/webhook"
)

// Tasks is the set-up of tasks and tickets.
type Tasks struct {
	TaskManager tasks.TaskManager
	TaskScope   tasks.Scope
	TaskHook    func(errorstate.Error, tasks.Task) tasks.Task
	Tracker     tasks.Tracker

	// These count unless an option has given a TaskManager or a Tracker.
	agir    agir.Config
	webhook webhook.Config
	jira    jira.Config
}

func (c *Config) taskSettings() map[string]setting {
	return map[string]setting{
		"TASK_SCOPE": parsed(&c.TaskScope, taskScope),

		"AGIR_URL":                word(&c.agir.URL),
		"AGIR_TOKEN_URL":          word(&c.agir.TokenURL),
		"AGIR_CLIENT_ID":          word(&c.agir.ClientID),
		"AGIR_CLIENT_SECRET":      verbatim(&c.agir.ClientSecret),
		"AGIR_CLIENT_SECRET_FILE": word(&c.agir.ClientSecretFile),
		"AGIR_SCOPES":             list(&c.agir.Scopes),
		"AGIR_SYSTEM":             word(&c.agir.System),
		"AGIR_DOMAIN":             word(&c.agir.Domain),
		"AGIR_PRIORITY":           word(&c.agir.Priority),
		"AGIR_DUE":                parsed(&c.agir.Due, positive),
		"AGIR_TIMEOUT":            parsed(&c.agir.Timeout, positive),

		"WEBHOOK_URL":         word(&c.webhook.URL),
		"WEBHOOK_URL_FILE":    word(&c.webhook.URLFile),
		"WEBHOOK_SECRET":      verbatim(&c.webhook.Secret),
		"WEBHOOK_SECRET_FILE": word(&c.webhook.SecretFile),
		"WEBHOOK_FORMAT":      word((*string)(&c.webhook.Format)),
		"WEBHOOK_TIMEOUT":     parsed(&c.webhook.Timeout, positive),

		"JIRA_URL":           word(&c.jira.URL),
		"JIRA_DEPLOYMENT":    word((*string)(&c.jira.Deployment)),
		"JIRA_PROJECT":       word(&c.jira.Project),
		"JIRA_ISSUE_TYPE":    word(&c.jira.IssueType),
		"JIRA_SUMMARY":       word(&c.jira.Summary),
		"JIRA_TOKEN":         word(&c.jira.Token),
		"JIRA_TOKEN_FILE":    word(&c.jira.TokenFile),
		"JIRA_USERNAME":      word(&c.jira.Username),
		"JIRA_PASSWORD":      verbatim(&c.jira.Password),
		"JIRA_PASSWORD_FILE": word(&c.jira.PasswordFile),
		"JIRA_TIMEOUT":       parsed(&c.jira.Timeout, positive),
	}
}

// taskScope also reads "per-group" and "PER_ERROR".
func taskScope(s string) (tasks.Scope, error) {
	return tasks.Scope(strings.TrimLeft(strings.TrimPrefix(strings.ToLower(s), "per"), " -_")), nil
}

func (c *Config) fillTaskDefaults() {
	var p problems
	switch toAgir, toWebhook := !reflect.ValueOf(c.agir).IsZero(), c.webhook != (webhook.Config{}); {
	case c.TaskManager != nil:
	case toAgir && toWebhook:
		p.unless(false, "EHS_AGIR_* and EHS_WEBHOOK_*", "tasks go to one place, so set only one of them")
	case toAgir:
		if manager, err := agir.New(c.agir); p.accept("AGIR", err) {
			c.TaskManager = manager
		}
	case toWebhook:
		if manager, err := webhook.New(c.webhook); p.accept("WEBHOOK", err) {
			c.TaskManager = manager
		}
	default:
		c.TaskManager = tasks.Inbox{}
	}
	if c.Tracker == nil && c.jira != (jira.Config{}) {
		if tracker, err := jira.New(c.jira); p.accept("JIRA", err) {
			c.Tracker = tracker
		}
	}
	c.Problems = append(c.Problems, p...)

	if scoper, ok := c.TaskManager.(tasks.Scoper); ok {
		c.TaskScope = cmp.Or(c.TaskScope, scoper.Scope())
	}
	c.TaskScope = cmp.Or(c.TaskScope, tasks.PerGroup)
	if linker, ok := c.Tracker.(tasks.Linker); ok {
		c.TicketURL = cmp.Or(c.TicketURL, linker.TicketURL())
	}
}

var wordStart = regexp.MustCompile(`([a-z]|URL)([A-Z])`)

// accept notes each problem of a constructor under the variable that sets its field, and reports whether there was none.
func (p *problems) accept(prefix string, err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			p.accept(prefix, err)
		}
	} else if wrong, ok := errors.AsType[*input.FieldError](err); ok {
		p.add("EHS_"+prefix+"_"+strings.ToUpper(wordStart.ReplaceAllString(wrong.Name, "${1}_$2")), errors.New(wrong.Advice))
	} else {
		p.add("EHS_"+prefix+"_*", err)
	}
	return err == nil
}

func (c *Config) validateTasks(p *problems) {
	p.unless(c.TaskScope == tasks.PerGroup || c.TaskScope == tasks.PerError, "EHS_TASK_SCOPE (WithTaskScope)", "%q is not a scope: write group or error", c.TaskScope)
}
