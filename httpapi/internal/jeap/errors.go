package jeap

import (
	"cmp"
	"net/http"

	"github.com/google/uuid"
	"github.com/labstack/echo/v4"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/input"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
	"github.com/ehs/ehs/persistence"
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
	return c.list(s.selection, operator.Criteria{
		Service: s.EventSource, Code: s.ErrorCode, MessageType: s.EventName, MessageID: s.EventID, TraceID: s.TraceID,
		Ticket: s.TicketNumber, NoTicket: s.NoTicket, States: s.States, Reason: s.ClosingReason, StackPattern: s.StacktracePattern,
	})
}

type inGroupSearch struct {
	selection
	StacktracePattern, MessagePattern string
}

func (c call) searchInGroup() error {
	group, badID := parseID("errorGroupId", c.query.Get("errorGroupId"))
	s, err := optional(body[inGroupSearch](c))
	if err = cmp.Or(badID, err); err != nil {
		return err
	}
	return c.list(s.selection, operator.Criteria{GroupID: &group, States: []string{"open"}, StackPattern: s.StacktracePattern, MessagePattern: s.MessagePattern})
}

func inState(kind string) func(call) error {
	return func(c call) error { return c.list(selection{}, operator.Criteria{States: []string{kind}}) }
}

func (c call) list(s selection, criteria operator.Criteria) error {
	criteria.From, criteria.To = s.DateFrom, s.DateTo
	entries, total, err := c.operator.Entries(c.ctx, criteria, c.page(s))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, echo.Map{"totalErrorCount": total, "errors": shapes(entries, errorOf)})
}

func distinct(field persistence.Field) func(call) error {
	return func(c call) error {
		values, err := c.operator.Distinct(c.ctx, field)
		if err != nil {
			return err
		}
		return c.JSON(http.StatusOK, values)
	}
}

func (c call) details(id uuid.UUID) error {
	detail, err := c.operator.Entry(c.ctx, id)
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
	return c.done(c.operator.Act(c.ctx, errorstate.ActionResend, id, ""))
}

func (c call) retryEach() error {
	ids, err := body[[]uuid.UUID](c)
	if err != nil {
		return err
	}
	return c.done(c.operator.ResendEach(c.ctx, ids))
}

func (c call) delete(id uuid.UUID) error {
	refusals, err := c.operator.CloseEach(c.ctx, []uuid.UUID{id}, c.query.Get("reason"))
	if err == nil && refusals[0] != nil {
		err = refusals[0]
	}
	return c.done(err)
}

func (c call) deleteEach() error {
	named, err := input.Bool(cmp.Or(c.query.Get("failures"), "false"))
	if err != nil {
		return invalid("The parameter failures is neither true nor false.")
	}
	ids, err := body[[]uuid.UUID](c)
	if err != nil {
		return err
	}
	refusals, err := c.operator.CloseEach(c.ctx, ids, c.query.Get("reason"))
	if err != nil {
		return err
	}
	failures := []echo.Map{}
	for i, refusal := range refusals {
		if refusal != nil {
			failures = append(failures, echo.Map{"id": ids[i], "status": web.Status(refusal), "message": refusal.Detail})
		}
	}
	result := echo.Map{"totalItems": len(ids), "totalErrors": len(failures)}
	if named { // only on request, since a client may refuse a member that jEAP does not send
		result["failures"] = failures
	}
	return c.JSON(http.StatusOK, result)
}
