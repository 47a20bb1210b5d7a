package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/ehs/ehs/internal/tasksync"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/resend"
	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/tasks/jira"
	"github.com/ehs/ehs/tasks/webhook"
)

// completeOwners reads and checks the rules' owners. It must run before TaskScope gets the default TaskManager's default.
func (c *Config) completeOwners() {
	// Rules with one webhook share it, and so also the pause that it asks for.
	destinations := map[webhook.Config]*tasksync.Destination{}
	for i, rule := range c.Services {
		mistake := func(format string, args ...any) {
			c.checker("SERVICES", "WithServices").add(fmt.Errorf("rule %d: %s", i+1, fmt.Sprintf(format, args...)))
		}
		o := ownership{pattern: rule.Name, team: strings.TrimSpace(rule.Team)}
		o.project = strings.ToUpper(strings.TrimSpace(rule.JiraProject))
		if known := slices.IndexFunc(c.owners, func(other ownership) bool { return strings.EqualFold(other.team, o.team) }); known >= 0 {
			o.team = c.owners[known].team
		}
		hook := webhook.Config{
			URL: rule.Webhook, URLFile: rule.WebhookFile, Secret: rule.WebhookSecret, SecretFile: rule.WebhookSecretFile,
			Format: webhook.Format(rule.WebhookFormat),
		}
		if hook != (webhook.Config{}) && destinations[hook] == nil {
			manager, err := c.newOwnWebhook(hook)
			for _, err := range split(err) {
				mistake("%s", webhookAdvice(err))
			}
			destinations[hook] = &tasksync.Destination{Manager: manager, Scope: cmp.Or(c.TaskScope, tasks.PerGroup)}
		}
		o.destination = destinations[hook]
		o.check(c.Services[:i], mistake)
		c.owners = append(c.owners, o)
	}
}

const maxTeamName = 100

var projectKey = regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`)

// check quotes no value, which could be a misplaced secret.
func (o ownership) check(earlier []resend.Service, mistake func(format string, args ...any)) {
	if len([]rune(o.team)) > maxTeamName || strings.Contains(o.team, "://") ||
		text.Clean(o.team) != o.team || strings.ContainsFunc(o.team, unicode.IsControl) {
		mistake("team: write a name of up to %d characters, such as payments", maxTeamName)
	}
	if o.project != "" && !projectKey.MatchString(o.project) {
		mistake("jira-project: write the project's key, such as OPS in OPS-12")
	}
	hiddenBy := slices.IndexFunc(earlier, func(s resend.Service) bool { return s.Name != "" && text.Matches(s.Name, o.pattern) })
	if hiddenBy >= 0 && o != (ownership{pattern: o.pattern}) {
		mistake("its team, webhook and project never apply, because rule %d matches first: move it up, or join the two", hiddenBy+1)
	}
}

// newOwnWebhook fills in the defaults of a rule's webhook. It takes nothing from the default URL, which may hold a password.
func (c *Config) newOwnWebhook(hook webhook.Config) (*webhook.Manager, error) {
	if hook.URL == "" && hook.URLFile == "" {
		return nil, errors.New("it has a webhook's secret or format, but no address: add webhook or webhook-file")
	}
	if hook.URL != "" && hook.URLFile != "" || hook.Secret != "" && hook.SecretFile != "" {
		return nil, errors.New("give webhook or webhook-file, and webhook-secret or webhook-secret-file, but not both of a pair")
	}
	hook.Timeout = max(c.webhook.Timeout, 0)
	// A default of json is not passed on, so that a URL at Slack still gets Slack's format.
	if !strings.EqualFold(string(c.webhook.Format), string(webhook.JSON)) {
		hook.Format = cmp.Or(hook.Format, c.webhook.Format)
	}
	manager, err := webhook.New(hook)
	if err != nil && hook.Secret == "" && hook.SecretFile == "" {
		// The default secret signs only what needs a signature. It is never sent itself.
		hook.Secret, hook.SecretFile = c.webhook.Secret, c.webhook.SecretFile
		return webhook.New(hook)
	}
	return manager, err
}

// webhookAdvice names the rule's key in place of the Config's field.
func webhookAdvice(err error) string {
	wrong, ok := errors.AsType[*text.FieldError](err)
	if !ok {
		return err.Error()
	}
	key := map[string]string{
		"URL": "webhook", "URLFile": "webhook-file", "Format": "webhook-format, or else EHS_WEBHOOK_FORMAT",
		"Secret": "webhook-secret, or else EHS_WEBHOOK_SECRET", "SecretFile": "webhook-secret-file, or else EHS_WEBHOOK_SECRET_FILE",
	}[wrong.Name]
	return key + ": " + hideTyped(wrong.Advice)
}

// ownProjectsOnly is Jira without a default project.
type ownProjectsOnly struct{ *jira.Tracker }

func (t ownProjectsOnly) CreateTicket(ctx context.Context, ticket tasks.Ticket) (string, error) {
	if ticket.Project == "" {
		return "", &tasks.Refusal{Reason: "the service has no Jira project. Set jira-project in EHS_SERVICES, or EHS_JIRA_PROJECT"}
	}
	return t.Tracker.CreateTicket(ctx, ticket)
}

// newJira needs no default project if a rule has one.
func (c *Config) newJira() (tasks.Tracker, error) {
	if c.jira.Project != "" || !c.owners.haveProject() {
		return jira.New(c.jira)
	}
	config := c.jira
	config.Project = "UNUSED"
	tracker, err := jira.New(config)
	return ownProjectsOnly{tracker}, err
}
