package jobs

import (
	"context"
	"time"
)

// Backoff returns first, doubled step times, and at most limit.
func Backoff(first, limit time.Duration, step int) time.Duration {
	for ; step > 0 && first < limit; step-- {
		first += min(first, limit-first)
	}
	return min(first, limit)
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}

// Retry calls try until it succeeds or ctx ends, with a growing pause, and calls
// failed for each failure. It returns nil or the context's error.
func Retry(ctx context.Context, try func() error, failed func(error)) error {
	for step := 0; ; step++ {
		err := try()
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			failed(err)
		}
		if !Sleep(ctx, Backoff(100*time.Millisecond, 5*time.Second, step)) {
			return ctx.Err()
		}
	}
}

// WithGrace returns a context that ends d after ctx does, for work that should finish once it has begun.
func WithGrace(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		Sleep(grace, d)
		cancel()
	})
	return grace, func() {
		stop()
		cancel()
	}
}
