package main

import (
	"context"
	"fmt"
	"time"

	"github.com/ehs/ehs/internal/jobs"
)

// await asks until the answer is yes or an error.
func await(ctx context.Context, what string, done func() (bool, error)) error {
	return awaitEvery(ctx, 10*time.Millisecond, what, done)
}

func awaitEvery(ctx context.Context, every time.Duration, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	for {
		if yes, err := done(); yes || err != nil {
			return err
		}
		if !jobs.Sleep(ctx, every) {
			return fmt.Errorf("gave up waiting for %s: %w", what, context.Cause(ctx))
		}
	}
}

// awaitCount returns soon after a count has reached its total. Asking takes from the
// cores that are measured, so it waits a quarter of the time that is likely to be left.
func awaitCount(ctx context.Context, what string, total int, read func() (int, error)) error {
	const shortest, longest, stall = 10 * time.Millisecond, 500 * time.Millisecond, 2 * time.Minute
	start := time.Now()
	for last, moved := 0, start; ; {
		n, err := read()
		if err != nil || n >= total {
			return err
		}
		if n > last {
			last, moved = n, time.Now()
		}
		left := time.Since(moved)
		if n > 0 {
			left = max(left, time.Since(start)/time.Duration(n)*time.Duration(total-n))
		}
		if time.Since(moved) > stall || !jobs.Sleep(ctx, min(max(left/4, shortest), longest)) {
			return fmt.Errorf("gave up waiting at %d of %d %s", n, total, what)
		}
	}
}
