package jeap

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/google/uuid"
	"github.com/labstack/echo/v4"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/internal/web"
	p "github.com/ehs/ehs/persistence"
)

type errorSearch struct {
	selection
	EventSource, ErrorCode                    *string
	EventName, TraceID, EventID, TicketNumber string
	StacktracePattern, ClosingReason          string
	States                                    []string
	NoTicket                                  bool
}

func (c call) searchErrors() error {
	s, err := body[errorSearch](c)
	if err != nil {
		return err
	}
	var wanted criteria
	wanted.code(c.ctx, s.ErrorCode, c.operator.Distinct)
	wanted.source(s.EventSource)
	wanted.equal(p.MessageType, s.EventName)
	wanted.equal(p.MessageID, s.EventID)
	wanted.ticket(s.TicketNumber, s.NoTicket)
	if trace := wanted.text("trace id", s.TraceID); trace != "" {
		wanted.where(p.Is(p.TraceID, trace, strings.ToLower(trace)))
	}
	if reason := wanted.text("closing reason", s.ClosingReason); reason != "" {
		wanted.where(p.ContainsExactly(p.ClosingReason, reason))
	}
	if len(s.States) > 0 {
		wanted.add(operator.InStates(s.States...))
	}
	wanted.pattern("stack trace pattern", s.StacktracePattern, operator.StackMatches)
	return c.list(s.selection, wanted)
}

type inGroupSearch struct {
	selection
	StacktracePattern, MessagePattern string
}

func (c call) searchInGroup() error {
	groupID, errID := parseID("errorGroupId", c.query.Get("errorGroupId"))
	s, err := optional(body[inGroupSearch](c))
	if err := cmp.Or(errID, err); err != nil {
		return err
	}
	var wanted criteria
	wanted.where(p.Is(p.GroupID, groupID))
	wanted.add(operator.InStates("open"))
	wanted.pattern("stack trace pattern", s.StacktracePattern, operator.StackMatches)
	wanted.pattern("message pattern", s.MessagePattern, operator.MessageMatches)
	return c.list(s.selection, wanted)
}

func inState(kind string) func(call) error {
	return func(c call) error {
		var wanted criteria
		wanted.add(operator.InStates(kind))
		return c.list(selection{}, wanted)
	}
}

func (c call) list(s selection, wanted criteria) error {
	wanted.storedBetween(s)
	page, err := errorRange(c.query, s)
	if err := cmp.Or(wanted.err, err); err != nil {
		return err
	}
	entries, total, err := c.operator.Entries(c.ctx, wanted.filter, page)
	if operator.Is(err, operator.TooSlow) { // jEAP's answer has no way to say that a total is incomplete
		const advice = "Narrow it by date, state or source, or use /api/v1/errors, which goes on where it stopped."
		return operator.Refuse(operator.TooSlow, "%s %s", err.Error(), advice)
	}
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, echo.Map{"totalErrorCount": total, "errors": shapes(entries, errorOf)})
}

func distinct(field p.Field) func(call) error {
	return func(c call) error {
		values, err := c.operator.Distinct(c.ctx, field)
		if err != nil {
			return err
		}
		return c.JSON(http.StatusOK, values)
	}
}

func (c call) details(id uuid.UUID) error {
	detail, err := c.operator.Entry(c.ctx, id, es.ActionResend, es.ActionEditAndResend, es.ActionClose, es.ActionErase)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, detailsOf(detail))
}

func (c call) payload(id uuid.UUID) error {
	m, err := c.operator.Message(c.ctx, id)
	if err != nil {
		return err
	}
	return c.String(http.StatusOK, payloadOf(m))
}

func (c call) retry(id uuid.UUID) error {
	_, err := c.operator.Act(c.ctx, es.ActionResend, id, "")
	return c.done(err)
}

func (c call) ids() ([]uuid.UUID, error) {
	ids, err := body[[]uuid.UUID](c)
	if err == nil && len(ids) > maxPage {
		err = invalid("The list has %d ids; the limit is %d. Split it, or use /api/v1/operations.", len(ids), maxPage)
	}
	return ids, cmp.Or(err, c.operator.CheckListSize(len(ids)))
}

// retryEach resends the errors one after the other. It stops at the first that fails, and says how far it came.
func (c call) retryEach() error {
	ids, err := c.ids()
	if err != nil {
		return err
	}
	for i, id := range ids {
		_, err := c.operator.Act(c.ctx, es.ActionResend, id, "")
		if refusal, ok := errors.AsType[*operator.Refusal](err); ok {
			return operator.Refuse(refusal.Kind, "Resent the first %d of %d, and stopped at %s: %v", i, len(ids), id, refusal)
		} else if err != nil {
			return err
		}
	}
	return c.NoContent(http.StatusOK)
}

// reason is checked before any error is looked at, so that a bad one fails the whole request.
func (c call) reason() (string, error) {
	reason := operator.Trim(c.query.Get("reason"))
	return reason, operator.CheckLength("reason", reason, operator.MaxReason)
}

func (c call) delete(id uuid.UUID) error {
	reason, err := c.reason()
	if err != nil {
		return err
	}
	return c.done(c.operator.CloseWithOptionalReason(c.ctx, id, reason))
}

// deleteEach closes what it can, and counts the refusals.
func (c call) deleteEach() error {
	listFailures, err := text.Bool(cmp.Or(c.query.Get("failures"), "false"))
	if err != nil {
		return invalid("The parameter failures is neither true nor false.")
	}
	ids, errIDs := c.ids()
	reason, errReason := c.reason()
	if err := cmp.Or(errIDs, errReason); err != nil {
		return err
	}
	failures := []echo.Map{}
	for _, id := range ids {
		err := c.operator.CloseWithOptionalReason(c.ctx, id, reason)
		if refusal, ok := errors.AsType[*operator.Refusal](err); ok {
			failures = append(failures, echo.Map{"id": id, "status": web.Status(refusal), "message": c.operator.Explain(refusal)})
		} else if err != nil {
			return err
		}
	}
	result := echo.Map{"totalItems": len(ids), "totalErrors": len(failures)}
	if listFailures { // only on request, since a client may refuse a member that jEAP does not send
		result["failures"] = failures
	}
	return c.JSON(http.StatusOK, result)
}
