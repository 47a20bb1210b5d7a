package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
)

type operation = answer[operator.Operation]

func operationPath(id uuid.UUID) string { return "/operations/" + id.String() }

func (s *session) resend(ctx context.Context) error { return s.act(ctx, es.ActionResend) }

func (s *session) close(ctx context.Context) error {
	if s.terms.Reason == "" && !s.dryRun {
		return exitf(exitUsage, "say why with --reason")
	}
	return s.act(ctx, es.ActionClose)
}

// act always makes a draft first, so that nothing changes if the command ends before it knows what matches.
func (s *session) act(ctx context.Context, action es.Action) error {
	op, err := s.draft(ctx, action)
	switch {
	case err != nil:
		err = fmt.Errorf("nothing was done: %w", err)
	case op.value.Total == 0:
		err = exitf(exitNoMatch, "no unresolved error matches")
	case s.dryRun:
		err = cmp.Or(s.preview(ctx, op), s.checkIDs(op.value))
	default:
		return cmp.Or(s.start(ctx, op.value.ID), s.checkIDs(op.value))
	}
	s.discard(ctx, op.value.ID)
	return err
}

func (s *session) draft(ctx context.Context, action es.Action) (operation, error) {
	query := s.query()
	if s.all {
		query.Set("all", "true")
	}
	op, err := call[operator.Operation](ctx, s.api, http.MethodPost, "/operations", query, struct {
		Action es.Action `json:"action"`
		Draft  bool      `json:"draft"`
		operator.Terms
	}{action, true, s.terms})
	if statusOf(err) == http.StatusBadRequest && strings.Contains(err.Error(), "all=true") {
		return op, exitf(exitUsage, "no filter narrows this down; give ids or a filter, or --all for every error")
	} else if err != nil {
		return op, err
	}
	return s.poll(ctx, op, func(op operator.Operation) bool { return op.State != es.OperationCollecting })
}

// discard cancels a draft, also after an interrupt. If that fails, the draft expires.
func (s *session) discard(ctx context.Context, id uuid.UUID) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	if id != uuid.Nil {
		_, _ = call[struct{}](ctx, s.api, http.MethodPost, operationPath(id)+"/cancel", nil, nil)
	}
}

func (s *session) start(ctx context.Context, id uuid.UUID) error {
	op, err := call[operator.Operation](ctx, s.api, http.MethodPost, operationPath(id)+"/start", nil, nil)
	switch {
	case err != nil && isTransient(err):
		return fmt.Errorf("%w; the operation may have started, see ehs show %s", err, id)
	case err != nil:
		return err
	case s.wait || op.value.State != es.OperationRunning:
		return s.follow(ctx, op)
	}
	s.printOperation(op)
	s.note("Started. For the result: ehs show %s --wait", id)
	return nil
}

// checkIDs keeps a mistyped id from passing as done. Beside another filter, an id may be left out on purpose.
func (s *session) checkIDs(op operator.Operation) error {
	if given := len(s.ids()); len(s.filter) == 1 && op.Total < given {
		return exitf(exitIncomplete, "%d of the %d ids name no unresolved error that you may %s", given-op.Total, given, op.Action)
	}
	return nil
}
