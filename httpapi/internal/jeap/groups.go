package jeap

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/google/uuid"
	"github.com/labstack/echo/v4"

	"github.com/ehs/ehs/internal/operator"
)

type groupSearch struct {
	selection
	Source, MessageType, ErrorCode, JiraTicket string
	NoTicket                                   bool
}

func (c call) searchGroups() error {
	s, err := optional(body[groupSearch](c))
	if err != nil {
		return err
	}
	groups, total, err := c.operator.OpenGroups(c.ctx, operator.Criteria{
		From: s.DateFrom, To: s.DateTo, Service: nullable(strings.TrimSpace(s.Source)), Code: nullable(strings.TrimSpace(s.ErrorCode)),
		MessageType: s.MessageType, Ticket: s.JiraTicket, NoTicket: s.NoTicket,
	}, c.page(s.selection))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, echo.Map{"totalErrorGroupCount": total, "groups": shapes(groups, groupOf)})
}

func (c call) group(id uuid.UUID) error { return c.showGroup(c.operator.OpenGroup(c.ctx, id)) }

func (c call) showGroup(g operator.OpenGroup, err error) error {
	if err != nil {
		return asBadRequest(err, operator.NotFound)
	}
	return c.JSON(http.StatusOK, groupOf(g))
}

// showEdited answers a change to a group.
func (c call) showEdited(id uuid.UUID, err error) error {
	if err != nil {
		return asBadRequest(err, operator.NotFound)
	}
	return c.showGroup(c.operator.EditedGroup(c.ctx, id))
}

// asBadRequest is for the refusals that jEAP answers with 400 on purpose.
func asBadRequest(err error, kind operator.Kind) error {
	if refusal, ok := errors.AsType[*operator.Refusal](err); ok && refusal.Kind == kind {
		return invalid("%s", refusal.Detail)
	}
	return err
}

type groupUpdate struct {
	ErrorGroupID, TicketNumber string
	FreeText                   *string
}

func (c call) update() (uuid.UUID, groupUpdate, error) {
	update, err := body[groupUpdate](c)
	id, badID := parseID("errorGroupId", update.ErrorGroupID)
	return id, update, cmp.Or(err, badID)
}

func (c call) setTicket() error {
	id, update, err := c.update()
	if err != nil {
		return err
	}
	return c.showEdited(id, c.operator.EditGroup(c.ctx, id, operator.GroupEdit{Ticket: &update.TicketNumber}))
}

func (c call) setNotes() error {
	id, update, err := c.update()
	if err != nil {
		return err
	}
	if update.FreeText == nil {
		return invalid("Give freeText; an empty one clears it.")
	}
	return c.showEdited(id, c.operator.EditGroup(c.ctx, id, operator.GroupEdit{Notes: update.FreeText}))
}

func (c call) createTicket(id uuid.UUID) error {
	return c.showEdited(id, asBadRequest(c.operator.CreateTicket(c.ctx, id), operator.Conflict))
}
