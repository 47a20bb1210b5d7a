// Package jira creates a group's ticket in Jira Data Center or Jira Cloud.
package jira

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/tasks/internal/remote"
)

// Tracker is a tasks.Tracker.
type Tracker struct {
	config Config
	base   *url.URL
	client *remote.Client
}

// New checks the Config and calls nothing. Its error names every problem.
func New(c Config) (*Tracker, error) {
	var check remote.Check
	base := c.applyDefaults(&check)
	c.authorization(&check)
	if err := check.Err(); err != nil {
		return nil, err
	}
	client := &remote.Client{Name: "Jira", Timeout: c.Timeout, Transport: c.Transport, Explain: explain}
	if c.Deployment == Cloud {
		client.Denied = signInFailed
	}
	return &Tracker{c, base, client}, nil
}

// TicketURL returns the address of a ticket's page, with {ticket} for its key. It is empty for Cloud's API gateway.
func (t *Tracker) TicketURL() string {
	if t.base.Hostname() == cloudGateway {
		return ""
	}
	return t.base.String() + "/browse/{ticket}"
}

// CreateTicket labels the ticket with its ID, and first looks for one with that label.
func (t *Tracker) CreateTicket(ctx context.Context, ticket tasks.Ticket) (string, error) {
	var check remote.Check
	header := t.config.authorization(&check)
	if err := check.Err(); err != nil {
		return "", &tasks.Refusal{Reason: "Jira's " + err.Error()}
	}
	label := "ehs-" + ticket.ID.String()
	if key, err := t.find(ctx, header, label); err != nil || key != "" {
		return key, err
	}
	fields := object{
		"project": object{"key": cmp.Or(ticket.Project, t.config.Project)}, "issuetype": object{"name": t.config.IssueType},
		"summary": summary(t.config.Summary, ticket), "description": wiki(ticket), "labels": []string{label},
	}
	if t.config.Deployment == Cloud {
		fields["description"] = document(ticket)
	}
	key, err := t.create(ctx, header, fields)
	failed, ok := errors.AsType[*remote.StatusError](err)
	if ok && failed.Status == http.StatusBadRequest && readFailure(failed.Body).Errors["labels"] != "" {
		delete(fields, "labels") // the project's screen has no such field
		return t.create(ctx, header, fields)
	}
	return key, err
}

type issue struct{ Key string }

// find returns every error as a Refusal, since a search creates nothing.
func (t *Tracker) find(ctx context.Context, header http.Header, label string) (string, error) {
	search := t.base.JoinPath(map[Deployment]string{DataCenter: "rest/api/2/search", Cloud: "rest/api/3/search/jql"}[t.config.Deployment])
	search.RawQuery = url.Values{"jql": {`labels = "` + label + `" ORDER BY created ASC`}, "fields": {"key"}, "maxResults": {"1"}}.Encode()
	body, err := t.client.Do(ctx, http.MethodGet, search.String(), header, nil)
	if refusal, ok := errors.AsType[*tasks.Refusal](err); ok {
		return "", refusal
	} else if err != nil {
		return "", &tasks.Refusal{Reason: err.Error()}
	}
	var found struct{ Issues []issue }
	if json.Unmarshal(body, &found) != nil {
		return "", &tasks.Refusal{Reason: "the answer at Jira's URL is no JSON; is a sign-in page in the way?"}
	}
	return append(found.Issues, issue{})[0].Key, nil
}

func (t *Tracker) create(ctx context.Context, header http.Header, fields object) (string, error) {
	path := map[Deployment]string{DataCenter: "rest/api/2/issue", Cloud: "rest/api/3/issue"}[t.config.Deployment]
	body, _ := json.Marshal(object{"fields": fields})
	body, err := t.client.Do(ctx, http.MethodPost, t.base.JoinPath(path).String(), header, body)
	if err != nil {
		return "", err
	}
	var created issue
	if json.Unmarshal(body, &created) != nil || created.Key == "" {
		return "", errors.New("the answer from Jira names no ticket")
	}
	return created.Key, nil
}

type failure struct {
	ErrorMessages         []string
	Errors                map[string]string
	Message, ErrorMessage string
}

func readFailure(body []byte) (f failure) {
	_ = json.Unmarshal(body, &f) // members of an unexpected type stay empty
	return f
}

// signInFailed recognises a refused token, after which Jira Cloud answers as to an anonymous user.
func signInFailed(header http.Header) bool {
	return strings.Contains(header.Get("X-Seraph-LoginReason"), "AUTHENTICATED_FAILED")
}

func explain(header http.Header, body []byte) string {
	if signInFailed(header) {
		return "it refused the credentials, so check the user, and whether the token has expired"
	}
	f := readFailure(body)
	reasons := slices.Concat(f.ErrorMessages, []string{f.Message, f.ErrorMessage, header.Get("X-Authentication-Denied-Reason")})
	for _, field := range slices.Sorted(maps.Keys(f.Errors)) {
		reasons = append(reasons, fmt.Sprintf("%s: %s", field, f.Errors[field]))
	}
	return strings.Join(slices.DeleteFunc(reasons, func(s string) bool { return s == "" }), "; ")
}
