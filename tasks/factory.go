package tasks

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/text"
)

// Factory builds tasks and tickets.
type Factory struct {
	System string
	// PublicURL is where operators reach the service.
	PublicURL string
	// Owner returns a service's team and its project in the Tracker. It may be nil.
	Owner func(service string) (team, project string)
}

func (f Factory) owner(service string) (team, project string) {
	if f.Owner == nil {
		return "", ""
	}
	return f.Owner(service)
}

// Task describes the error without its key, value or headers.
func (f Factory) Task(e errorstate.Error) Task {
	var paragraphs []string
	for _, p := range []string{e.Failure.Message, e.Failure.Description, e.Escalation} {
		if p != "" {
			paragraphs = append(paragraphs, text.Cut(p, 2000))
		}
	}
	team, _ := f.owner(e.Failure.Service)
	return Task{
		ID: cmp.Or(e.TaskID, identity.Task(e.ID)), Scope: PerError, ErrorID: e.ID, GroupID: e.GroupID,
		System: f.System, Service: e.Failure.Service, Team: team,
		Title: title(e), Description: strings.Join(paragraphs, "\n\n"), URL: f.link("errors", e.ID), CreatedAt: e.CreatedAt,
	}
}

// GroupTask describes the error's group, with the error as its example.
func (f Factory) GroupTask(e errorstate.Error) Task {
	task := f.Task(e)
	task.Scope, task.URL = PerGroup, f.link("groups", e.GroupID)
	return task
}

// Closing describes the end of a task whose last error this is.
func (f Factory) Closing(e errorstate.Error) Closing {
	team, _ := f.owner(e.Failure.Service)
	return Closing{
		TaskID: e.TaskID, Service: e.Failure.Service, GroupID: e.GroupID, Team: team,
		ErrorID: e.ID, Title: title(e), Resent: !e.Resend.SentAt.IsZero(), Reason: e.ClosingReason,
	}
}

func title(e errorstate.Error) string {
	message := "a message"
	if e.Event.Topic != "" {
		message += " from " + e.Event.Topic
	}
	title := fmt.Sprintf("%s failed on %s", cmp.Or(e.Failure.Service, "A service"), cmp.Or(e.Event.Type, message))
	if e.Failure.Code != "" {
		title += ": " + e.Failure.Code
	}
	return text.Title(title)
}

// Ticket describes the group without its message and its count.
func (f Factory) Ticket(g errorstate.Group) Ticket {
	team, project := f.owner(g.Service)
	return Ticket{
		ID: g.ID, GroupID: g.ID, System: f.System, Service: g.Service, MessageType: g.MessageType, Code: g.Code,
		Team: team, Project: project, URL: f.link("groups", g.ID), CreatedAt: g.CreatedAt,
	}
}

func (f Factory) link(kind string, id uuid.UUID) string {
	link, _ := url.JoinPath(f.PublicURL, kind, id.String())
	return link
}
