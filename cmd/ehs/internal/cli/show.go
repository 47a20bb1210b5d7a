package cli

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/payload"
)

// show tries each kind of thing in turn, since an id does not say what it names.
func (s *session) show(ctx context.Context) error {
	ids := s.ids()
	if len(ids) != 1 {
		return exitf(exitUsage, "give one id: that of an error, a problem or an operation")
	}
	kinds := []func(context.Context, uuid.UUID) error{s.showOperation, s.showError, s.showProblem}
	if s.wait {
		kinds = kinds[:1]
	}
	var forbidden error
	for _, show := range kinds {
		switch err := show(ctx, ids[0]); statusOf(err) {
		case http.StatusForbidden:
			forbidden = err
		case http.StatusNotFound:
		default:
			return err
		}
	}
	// A wrong address gets 404 too, and must not pass for a missing id.
	switch _, err := get[struct{}](ctx, s.api, "/me", nil); {
	case err != nil:
		return err
	case forbidden != nil:
		return fmt.Errorf("%s is nothing that you may see. %w", ids[0], forbidden)
	case s.wait:
		return exitf(exitNoMatch, "--wait is for an operation, and you can see none with the id %s", ids[0])
	}
	return exitf(exitNoMatch, "you can see no error, problem or operation with the id %s", ids[0])
}

func (s *session) showOperation(ctx context.Context, id uuid.UUID) error {
	op, err := get[operator.Operation](ctx, s.api, operationPath(id), nil)
	switch {
	case err != nil:
		return err
	case s.wait:
		return s.follow(ctx, op)
	}
	s.printOperation(op)
	return nil
}

func (s *session) showProblem(ctx context.Context, id uuid.UUID) error {
	problem, err := get[operator.Group](ctx, s.api, "/groups/"+id.String(), nil)
	if err != nil {
		return err
	}
	if s.json {
		s.printJSON(problem.raw)
		return nil
	}
	g := problem.value
	s.printFields([]field{
		{"Problem", g.ID}, {"Title", g.Title}, {"Service", g.Service}, {"Team", g.Team}, {"Type", g.MessageType}, {"Code", g.Code},
		{"Mark", g.Mark}, {"Errors", fmt.Sprintf("%d open, %d retrying, %d in all", g.Open, g.Retrying, g.Total)}, {"Held", g.Held},
		{"First seen", g.FirstSeen}, {"Last seen", g.LastSeen}, {"Ticket", g.Ticket},
	})
	s.printBlock("Notes", g.Notes)
	return nil
}

func (s *session) showError(ctx context.Context, id uuid.UUID) error {
	path := "/errors/" + id.String()
	detail, err := get[operator.Detail](ctx, s.api, path, nil)
	if err != nil {
		return err
	}
	var message answer[operator.Message]
	if !detail.value.Erased {
		message, err = get[operator.Message](ctx, s.api, path+"/message", nil)
		if err != nil {
			return err
		}
		detail.raw = withMember(detail.raw, "content", message.raw)
	}
	if s.json {
		s.printJSON(detail.raw)
		return nil
	}
	s.printError(detail.value)
	if !detail.value.Erased && !detail.value.Incomplete {
		s.printMessage(message.value)
	}
	s.printBlock("Stack trace", detail.value.StackTrace)
	return nil
}

func (s *session) printError(e operator.Detail) {
	state := fmt.Sprintf("%s (%s)", operator.StateKind(e.State), e.State)
	if e.Erased {
		state += ", erased"
	} else if e.Incomplete {
		state += ", holds no message"
	}
	origin := []field{{"Topic", e.Topic}, {"Partition", e.Partition}, {"Offset", e.Offset}}
	if e.Format == broker.JMS {
		origin = []field{{"Queue", e.Topic}}
	}
	s.printFields(slices.Concat([]field{
		{"Error", e.ID}, {"State", state}, {"Problem", e.GroupID}, {"Service", e.Service}, {"Code", e.Code}, {"Type", e.MessageType},
	}, origin, []field{
		{"Failed", e.FailedAt}, {"Attempt", e.Attempt},
		{"Trace", e.TraceID}, {"Resend at", e.ResendAt}, {"Outcome", e.Outcome}, {"Obstacle", e.Obstacle},
		{"Escalation", e.Escalation}, {"Closing reason", e.ClosingReason}, {"Warnings", strings.Join(e.Warnings, " ")},
	}))
	s.printBlock("Failure", strings.TrimSpace(e.Message+"\n"+e.Description))
}

func (s *session) printMessage(m operator.Message) {
	var headers []string
	for _, h := range m.Headers {
		headers = append(headers, escape(h.Key+": "+readable(h.Value, nil)))
	}
	heading := "Headers"
	if m.JMS {
		heading = "Properties"
	}
	s.printBlock(heading, strings.Join(headers, "\n"))
	s.printBlock("Key", readable(m.Key, m.DecodedKey))
	s.printBlock("Value", readable(m.Value, m.DecodedValue))
}

func readable(b operator.Bytes, decoded *payload.Decoded) string {
	switch {
	case decoded != nil && decoded.JSON != "":
		return decoded.JSON
	case b == nil:
		return "(null)"
	case len(b) == 0:
		return "(empty)"
	case b.IsText():
		return string(b)
	}
	return "(base64) " + base64.StdEncoding.EncodeToString(b)
}
