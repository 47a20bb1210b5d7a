// Package wait holds the ways in which the service waits: for a fault to pass, and for work to finish.
package wait

import (
	"context"
	"time"
)

// Doubling returns first, doubled step times, and at most limit.
func Doubling(first, limit time.Duration, step int) time.Duration {
	for ; step > 0 && first < limit; step-- {
		first += min(first, limit-first)
	}
	return min(first, limit)
}

// For waits for d, and reports false if ctx ended first.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}

// Out calls try until it succeeds or ctx ends, with a growing pause, and tells
// failed of each failure. It returns nil or the context's error.
func Out(ctx context.Context, try func() error, failed func(error)) error {
	for step := 0; ; step++ {
		err := try()
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			failed(err)
		}
		if !For(ctx, Doubling(100*time.Millisecond, 5*time.Second, step)) {
			return ctx.Err()
		}
	}
}

// Grace returns a context that ends d after ctx does, for work that should finish once it has begun.
func Grace(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		For(grace, d)
		cancel()
	})
	return grace, func() {
		stop()
		cancel()
	}
}
