package pollerror

import (
	"cmp"
	"context"
	"time"

	"github.com/ehs/ehs/internal/jobs"
)

// stateless strategies rely on Error.Attempt, and so have nothing to reset.
type stateless struct{}

// Reset does nothing.
func (stateless) Reset(Position) {}

// Retry fetches the same offset again, for as long as it takes. It is intake's default.
type Retry struct {
	stateless
	// Delay doubles with each attempt, up to MaxDelay. Default: 100 ms and 5 s.
	Delay, MaxDelay time.Duration
}

// Decide implements Strategy.
func (r Retry) Decide(_ context.Context, err *Error) Decision {
	first := cmp.Or(r.Delay, 100*time.Millisecond)
	return Decision{Delay: jobs.Backoff(first, cmp.Or(r.MaxDelay, max(first, 5*time.Second)), err.Attempt-1)}
}

// Discard skips what cannot be read, and retries after any other error.
type Discard struct{ stateless }

// Decide implements Strategy.
func (Discard) Decide(ctx context.Context, err *Error) Decision {
	return Decision{Action: ActionSkip, Delay: Retry{}.Decide(ctx, err).Delay}
}

// Reconnect builds a new client, but stops on an authentication error.
type Reconnect struct {
	stateless
	// Delay doubles with each attempt, up to MaxDelay. Default: 1 s and 1 minute, since the group rebalances each time.
	Delay, MaxDelay time.Duration
}

// Decide implements Strategy.
func (r Reconnect) Decide(_ context.Context, err *Error) Decision {
	if err.Authentication() {
		return Decision{Action: ActionStop}
	}
	first := cmp.Or(r.Delay, time.Second)
	return Decision{Action: ActionReconnect, Delay: jobs.Backoff(first, cmp.Or(r.MaxDelay, max(first, time.Minute)), err.Attempt-1)}
}

// Stop leaves the group and returns the error.
type Stop struct{ stateless }

// Decide implements Strategy.
func (Stop) Decide(context.Context, *Error) Decision { return Decision{Action: ActionStop} }

// Bridge hands each error to its Handler, and then does as Discard does. It
// stops on authentication and authorization errors.
type Bridge struct {
	stateless
	// Handler defaults to one that writes a failure report for the unreadable offsets.
	Handler Handler
}

// Decide implements Strategy.
func (b Bridge) Decide(ctx context.Context, err *Error) Decision {
	decision := Discard{}.Decide(ctx, err)
	decision.Report, decision.Handler = true, b.Handler
	if err.Authentication() || err.Authorization() {
		decision.Action = ActionStop
	}
	return decision
}

// Split returns a strategy that asks one strategy about unreadable data, and
// another about the rest. Split(Bridge{}, Retry{}) is consumer.Run's default.
func Split(unreadable, rest Strategy) Strategy { return split{unreadable, rest} }

type split struct{ unreadable, rest Strategy }

func (s split) Decide(ctx context.Context, err *Error) Decision {
	if err.Unreadable {
		return s.unreadable.Decide(ctx, err)
	}
	return s.rest.Decide(ctx, err)
}

func (s split) Reset(at Position) {
	s.unreadable.Reset(at)
	s.rest.Reset(at)
}
