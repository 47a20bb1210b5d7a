// Package resend decides whether and when a temporary failure is sent again.
package resend

import (
	"context"
	"time"

	"github.com/ehs/ehs/errorstate"
)

// ResendingStrategy decides about each temporary failure before it is stored.
//
// Decide is called from several goroutines, and can be called again for the
// same failure. It should be quick and must not change the error's bytes. It
// has to give up at some number of Retries, or a message that always fails is
// resent for ever. To give up after a time as well, compare the error's CreatedAt
// with its FirstFailedAt. If it panics, the error goes to an operator.
type ResendingStrategy interface {
	Decide(ctx context.Context, e errorstate.Error) Decision
}

// Decision is a strategy's answer. The zero Decision hands the error to an operator.
type Decision struct {
	Resend bool
	// Delay is the time until the resend.
	Delay time.Duration
}

// StrategyFunc makes a ResendingStrategy of a function.
type StrategyFunc func(ctx context.Context, e errorstate.Error) Decision

// Decide calls f.
func (f StrategyFunc) Decide(ctx context.Context, e errorstate.Error) Decision { return f(ctx, e) }
