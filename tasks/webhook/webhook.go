// Package webhook posts an event when a task opens or closes: as JSON that is
// signed by the Standard Webhooks scheme, or as a message for Slack.
package webhook

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/tasks/internal/remote"
)

// Format is the shape of a request's body.
type Format string

// The formats.
const (
	JSON  Format = "json"
	Slack Format = "slack"
)

// slackPause keeps to Slack's limit of one message a second.
const slackPause = time.Second

// Config says where to post and what. The files are read for each request.
type Config struct {
	// URL is treated as a secret. URLFile holds it instead.
	URL, URLFile string
	// Secret signs the requests: 16 bytes or more, as they are or as "whsec_" and
	// their base64. Slack needs none. SecretFile holds it instead.
	Secret, SecretFile string
	// Format is Slack for a URL at hooks.slack.com, and else JSON, unless it is set.
	Format Format

	// Timeout bounds each request. Default: 10 seconds.
	Timeout time.Duration
	// Transport makes the requests. Default: http.DefaultTransport.
	Transport http.RoundTripper
}

// Manager is a tasks.TaskManager.
type Manager struct {
	config Config
	client *remote.Client
	// slackBusy is full during a message to Slack, and for slackPause after it.
	slackBusy chan struct{}
}

// New checks the Config and calls nothing. Its error names every problem.
func New(c Config) (*Manager, error) {
	c.Format, c.Timeout = Format(strings.ToLower(strings.TrimSpace(string(c.Format)))), cmp.Or(c.Timeout, 10*time.Second)
	var check remote.Check
	c.Format = c.read(&check).format
	check.That(c.Format == JSON || c.Format == Slack, "Format", "%q is not a format: write json or slack", c.Format)
	check.That(c.Timeout > 0, "Timeout", "%s is not positive", c.Timeout)
	if err := check.Err(); err != nil {
		return nil, err
	}
	// An answer could echo the URL or the task, so only a bare code such as Slack's is passed on.
	code := regexp.MustCompile(`^[a-z]+(_[a-z]+){1,5}$`)
	explain := func(_ http.Header, body []byte) string { return string(code.Find(body)) }
	client := &remote.Client{Name: "the webhook", Timeout: c.Timeout, Transport: c.Transport, Explain: explain}
	return &Manager{c, client, make(chan struct{}, 1)}, nil
}

// target holds the current values of the secrets.
type target struct {
	url    string
	key    []byte
	format Format
}

func (c Config) read(check *remote.Check) target {
	t := target{format: cmp.Or(c.Format, JSON)}
	if location, read := check.Secret("URL", c.URL, c.URLFile); read {
		u, ok := remote.WebURL(location)
		check.That(ok, "URL", "write it as https://host/path, with any password percent-encoded")
		t.url = strings.TrimSpace(location)
		if ok && strings.EqualFold(u.Hostname(), "hooks.slack.com") {
			t.format = cmp.Or(c.Format, Slack)
		}
	}
	secret, read := check.Secret("Secret", c.Secret, c.SecretFile)
	if !read || secret == "" && t.format != JSON {
		return t
	}
	var err error
	t.key = []byte(secret)
	if encoded, found := strings.CutPrefix(strings.TrimSpace(secret), "whsec_"); found {
		t.key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	}
	check.That(err == nil && len(t.key) >= 16, "Secret",
		"give 16 or more random bytes to sign with, as they are or as whsec_ and their base64")
	return t
}

type event struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Data any    `json:"data"`
}

type opened struct {
	TaskID      uuid.UUID   `json:"taskId"`
	Scope       tasks.Scope `json:"scope"`
	ErrorID     uuid.UUID   `json:"errorId"`
	GroupID     uuid.UUID   `json:"groupId,omitzero"`
	System      string      `json:"system"`
	Service     string      `json:"service"`
	Team        string      `json:"team,omitempty"`
	Title       string      `json:"title"`
	Description string      `json:"description"`
	URL         string      `json:"url"`
	CreatedAt   time.Time   `json:"createdAt"`
}

type closed struct {
	TaskID  uuid.UUID `json:"taskId"`
	ErrorID uuid.UUID `json:"errorId"`
	GroupID uuid.UUID `json:"groupId,omitzero"`
	Service string    `json:"service"`
	Team    string    `json:"team,omitempty"`
	Title   string    `json:"title"`
	Resent  bool      `json:"resent"`
	Reason  string    `json:"reason,omitempty"`
}

// Create posts task.opened.
func (m *Manager) Create(ctx context.Context, t tasks.Task) error {
	data := opened{t.ID, t.Scope, t.ErrorID, t.GroupID, t.System, t.Service, t.Team, t.Title, t.Description, t.URL, t.CreatedAt.UTC()}
	return m.post(ctx, event{"opened-" + t.ID.String(), "task.opened", data}, slackMessage(t.Title, t.Description, t.Team, t.URL))
}

// Close posts task.closed.
func (m *Manager) Close(ctx context.Context, c tasks.Closing) error {
	outcome := "Closed: "
	if c.Resent {
		outcome = "Resent: "
	}
	data := closed{c.TaskID, c.ErrorID, c.GroupID, c.Service, c.Team, c.Title, c.Resent, c.Reason}
	return m.post(ctx, event{"closed-" + c.TaskID.String(), "task.closed", data}, slackMessage(outcome+c.Title, c.Reason, c.Team, ""))
}

func (m *Manager) post(ctx context.Context, e event, forSlack object) error {
	var check remote.Check
	target := m.config.read(&check)
	if err := check.Err(); err != nil {
		return &tasks.Refusal{Reason: "the webhook's " + err.Error()}
	}
	body, err := json.Marshal(map[Format]any{JSON: e, Slack: forSlack}[target.format])
	if err != nil {
		return err
	}
	if target.format == Slack {
		select {
		case m.slackBusy <- struct{}{}:
			defer time.AfterFunc(slackPause, func() { <-m.slackBusy }) // starts once Slack has answered
		case <-ctx.Done():
			return &tasks.Refusal{Reason: "Slack takes one message a second, and this one's turn has not come"}
		}
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	header := http.Header{"Webhook-Id": {e.ID}, "Webhook-Timestamp": {now}}
	if target.key != nil {
		mac := hmac.New(sha256.New, target.key)
		mac.Write(append([]byte(e.ID+"."+now+"."), body...))
		header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	_, err = m.client.Do(ctx, http.MethodPost, target.url, header, body)
	return err
}
