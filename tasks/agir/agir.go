// Package agir mirrors errors into Agir, the task service that jEAP systems use.
package agir

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/tasks/internal/remote"
)

// Config says where Agir is and how to sign in.
type Config struct {
	// URL is the base URL, to which api/tasks is appended.
	URL string
	// TokenURL, ClientID and ClientSecret are OAuth2 client credentials.
	TokenURL, ClientID, ClientSecret string
	// ClientSecretFile holds the secret instead, and is read for each token.
	ClientSecretFile string
	Scopes           []string

	// System is the business system's name in Agir. Default: the service's.
	System string
	// Domain is the domain of the task type. Default: "error-handling".
	Domain string
	// Priority is the priority of each task. Default: "HIGH".
	Priority string
	// Due is how long after its creation a task is due. Default: a day.
	Due time.Duration

	// Timeout bounds each request. Default: 5 seconds.
	Timeout time.Duration
	// Transport makes the requests. Default: http.DefaultTransport.
	Transport http.RoundTripper
}

// Manager is a tasks.TaskManager.
type Manager struct {
	config     Config
	base       *url.URL
	client     *remote.Client
	tokens     *tokens
	registered atomic.Bool
}

// New checks the Config and calls nothing. Its error names every problem.
func New(c Config) (*Manager, error) {
	c.Domain, c.Priority = cmp.Or(c.Domain, "error-handling"), cmp.Or(strings.ToUpper(strings.TrimSpace(c.Priority)), "HIGH")
	c.Due, c.Timeout, c.TokenURL = cmp.Or(c.Due, 24*time.Hour), cmp.Or(c.Timeout, 5*time.Second), strings.TrimSpace(c.TokenURL)
	var check remote.Check
	base := check.BaseURL("URL", c.URL)
	check.BaseURL("TokenURL", c.TokenURL)
	check.That(c.ClientID != "", "ClientID", "name the OAuth2 client")
	if secret, read := check.Secret("ClientSecret", c.ClientSecret, c.ClientSecretFile); read {
		check.That(secret != "", "ClientSecret", "give the OAuth2 client's secret")
	}
	check.That(c.Due > 0, "Due", "%s is not positive", c.Due)
	check.That(c.Timeout > 0, "Timeout", "%s is not positive", c.Timeout)
	if err := check.Err(); err != nil {
		return nil, err
	}
	client := &remote.Client{Name: "Agir", Timeout: c.Timeout, Transport: c.Transport}
	return &Manager{config: c, base: base, client: client, tokens: newTokens(c)}, nil
}

// Scope is one task per error, as with jEAP.
func (*Manager) Scope() tasks.Scope { return tasks.PerError }

type object = map[string]any

const taskType = "errorhandling"

// Create registers the task type, until that has worked once, and puts the task.
func (m *Manager) Create(ctx context.Context, task tasks.Task) error {
	system := cmp.Or(m.config.System, task.System)
	if !m.registered.Load() {
		configs := []object{{"name": taskType, "system": system, "domain": m.config.Domain, "display": display()}}
		if err := m.put(ctx, "api/task-configs", configs); err != nil {
			return err
		}
		m.registered.Store(true)
	}
	return m.put(ctx, "api/tasks/"+task.ID.String(), object{
		"id": task.ID, "type": taskType, "state": "OPEN", "system": system, "service": cmp.Or(task.Service, "unknown"),
		"priority": m.config.Priority, "due": time.Now().Add(m.config.Due).Format("2006-01-02T15:04:05"),
		"references": []object{{"name": "Error Service", "uri": task.URL}}, "additionalDetails": []object{},
	})
}

// Close succeeds for a task that Agir does not know.
func (m *Manager) Close(ctx context.Context, closing tasks.Closing) error {
	err := m.put(ctx, "api/tasks/"+closing.TaskID.String()+"/state", object{"state": "CLOSED"})
	if remote.Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// put tries a second token if the first is rejected, since it may have been revoked before its expiry.
func (m *Manager) put(ctx context.Context, path string, value any) error {
	body, _ := json.Marshal(value)
	for rejected := ""; ; {
		token, err := m.tokens.get(ctx, rejected)
		if err != nil {
			return err
		}
		_, err = m.client.Do(ctx, http.MethodPut, m.base.JoinPath(path).String(), http.Header{"Authorization": {"Bearer " + token}}, body)
		if remote.Status(err) != http.StatusUnauthorized || rejected != "" {
			return err
		}
		rejected = token
	}
}

// display has jEAP's titles and names, so that a system's old and new tasks look alike.
func display() (all []object) {
	for _, d := range [][4]string{
		{"DE", "Fehlgeschlagene Nachrichten-Verarbeitung", "Nachrichten-Verarbeitungsfehler",
			"Ein technischer Fehler hat die Verarbeitung einer Nachricht verhindert."},
		{"FR", "Erreur du traitement des messages", "Erreur de traitement des messages",
			"Une erreur technique a empêché le traitement d'un message."},
		{"IT", "Errore durante l'elaborazione di un messaggio", "Errore durante l'elaborazione di un messaggio",
			"Un errore tecnico ha impedito l'elaborazione di un messaggio."},
		{"EN", "Message processing failure", "Message processing error", "A technical fault kept a message from being processed."},
	} {
		all = append(all, object{
			"language": d[0], "title": d[1], "displayName": d[2], "description": d[3], "displayDomain": "Error Handling",
		})
	}
	return all
}
