package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
)

// outageTime is how long a wait bears with a service that does not answer, as during a restart.
const outageTime = time.Minute

// follow waits until an operation has ended or needs a person, and turns its result into an exit code.
func (s *session) follow(ctx context.Context, op operation) error {
	bar := progressBar{out: s.Stderr, redraws: isTerminal(s.Stderr)}
	op, err := s.poll(ctx, op, func(op operator.Operation) bool {
		if op.State == es.OperationRunning || op.State == es.OperationFinished {
			bar.draw(op)
		}
		return hasResult(op)
	})
	bar.endLine()
	s.printOperation(op)
	if err != nil {
		return fmt.Errorf("%w; the operation goes on, see ehs show %s --wait", err, op.value.ID)
	}
	if op.value.Failed > 0 {
		s.noteRefusals(ctx, op.value)
	}
	return resultOf(op.value)
}

func hasResult(op operator.Operation) bool {
	if op.State == es.OperationFinished {
		return op.Outcomes.Waiting == 0 // without the guard, it finishes before its outcomes are known
	}
	return op.State != es.OperationRunning && op.State != es.OperationCollecting
}

func resultOf(op operator.Operation) error {
	failures := counted([]field{{"refused", op.Failed}, {"failed again", op.Outcomes.FailedAgain}})
	switch {
	case op.State == es.OperationProposed:
		return exitf(exitProposed, "a second user must approve the operation %s", op.ID)
	case op.State != es.OperationFinished:
		return exitf(exitStopped, "the operation %s is %s", op.ID, op.State)
	case failures != "":
		return exitf(exitIncomplete, "%s; see ehs errors --failed-in %s", failures, op.ID)
	}
	return nil
}

// poll reads an operation until it is done. With an error, it returns the last that it has read.
func (s *session) poll(ctx context.Context, op operation, done func(operator.Operation) bool) (operation, error) {
	answered := time.Now()
	for pause := 50 * time.Millisecond; !done(op.value); pause = min(2*pause, time.Second) {
		select {
		case <-ctx.Done():
			return op, whyEnded(ctx)
		case <-time.After(pause):
		}
		next, err := get[operator.Operation](ctx, s.api, operationPath(op.value.ID), nil)
		if err == nil {
			op, answered = next, time.Now()
		} else if !isTransient(err) || time.Since(answered) > outageTime {
			return op, err
		}
	}
	return op, nil
}

func isTransient(err error) bool {
	return statusOf(err) == 0 || statusOf(err) >= http.StatusInternalServerError
}

// noteRefusals gives the first few reasons. The exit code does not depend on them.
func (s *session) noteRefusals(ctx context.Context, op operator.Operation) {
	items, _ := get[operator.ItemPage](ctx, s.api, operationPath(op.ID)+"/items", url.Values{"limit": {"10"}})
	for _, item := range items.value.Items {
		s.note("%s: %s", item.ErrorID, item.Reason)
	}
}

func (s *session) printOperation(answer operation) {
	if s.json {
		s.printJSON(answer.raw)
		return
	}
	op := answer.value
	s.printFields([]field{
		{"Operation", op.ID}, {"Action", op.Action}, {"Selection", op.Description}, {"User", op.User}, {"Reason", op.Reason},
		{"State", op.State}, {"Obstacle", op.Obstacle}, {"Errors", op.Total}, {"Progress", cmp.Or(progressOf(op), "none")},
	})
}
