package jobs

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestDoublingNeverOverflows(t *testing.T) {
	for step, want := range map[int]time.Duration{0: 1, 3: 8, 64: math.MaxInt64, 10_000: math.MaxInt64} {
		if got := Backoff(1, math.MaxInt64, step); got != want {
			t.Errorf("step %d: got %d, want %d", step, got, want)
		}
	}
}

func TestRetryEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		failures := 0
		err := Retry(ctx, func() error { return errors.New("down") }, func(error) { failures++ })
		if !errors.Is(err, context.DeadlineExceeded) || failures != 4 {
			t.Errorf("got %v after %d failures", err, failures)
		}
	})
}

func TestGraceOutlastsItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		start := time.Now()
		grace, done := WithGrace(ctx, time.Minute)
		defer done()
		<-grace.Done()
		if got := time.Since(start); got != time.Hour+time.Minute {
			t.Errorf("ended after %s", got)
		}
	})
}
