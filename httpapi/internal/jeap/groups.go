package jeap

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/google/uuid"
	"github.com/labstack/echo/v4"

	"github.com/ehs/ehs/internal/operator"
	p "github.com/ehs/ehs/persistence"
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
	var wanted criteria
	wanted.code(c.ctx, nullable(strings.TrimSpace(s.ErrorCode)), c.operator.DistinctInGroups)
	wanted.source(nullable(strings.TrimSpace(s.Source)))
	wanted.equal(p.MessageType, s.MessageType)
	wanted.ticket(s.JiraTicket, s.NoTicket)
	wanted.storedBetween(s.selection)
	offset, size, err := pageBounds(c.query)
	if err := cmp.Or(wanted.err, err); err != nil {
		return err
	}
	groups, err := c.operator.OpenGroups(c.ctx, wanted.filter)
	if err == nil {
		err = c.sortGroups(groups, s.selection)
	}
	if err != nil {
		return err
	}
	page := groups[min(offset, len(groups)):]
	page = page[:min(size, len(page))]
	if err := c.operator.LoadGroups(c.ctx, page); err != nil {
		return err
	}
	return c.JSON(http.StatusOK, echo.Map{"totalErrorGroupCount": len(groups), "groups": shapes(page, groupOf)})
}

// group treats one without open errors as missing, as jEAP does.
func (c call) group(id uuid.UUID) error {
	g, err := c.operator.OpenGroup(c.ctx, id)
	if err == nil && g.Open == 0 {
		err = invalid("This group has no open errors.")
	}
	return c.showGroup(g, err)
}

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
	if operator.Is(err, kind) {
		return invalid("%s", err.Error())
	}
	return err
}

type groupUpdate struct {
	ErrorGroupID, TicketNumber string
	FreeText                   *string
}

func (c call) update() (uuid.UUID, groupUpdate, error) {
	update, err := body[groupUpdate](c)
	id, errID := parseID("errorGroupId", update.ErrorGroupID)
	return id, update, cmp.Or(err, errID)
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
