package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// Scripts rely on these numbers. The last two are those of timeout(1) and of a shell.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitNoMatch     = 3
	exitIncomplete  = 4
	exitProposed    = 5
	exitStopped     = 6
	exitTimeout     = 124
	exitInterrupted = 130
)

const exitHelp = `Exit codes: 0 done, 1 failed, 2 bad input, 3 nothing matched, 4 not all worked,
5 waits for approval, 6 halted, paused or cancelled, 124 timed out, 130 interrupted.
`

type exitError struct {
	error
	code int
}

func exitf(code int, format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), code}
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	switch {
	case err == nil:
		return 0
	case statusOf(err) == http.StatusBadRequest:
		return exitUsage
	}
	return exitFailed
}

// whyEnded returns nil while the context lasts.
func whyEnded(ctx context.Context) error {
	switch {
	case ctx.Err() == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return exitf(exitTimeout, "the --timeout has passed")
	}
	return exitf(exitInterrupted, "interrupted")
}
