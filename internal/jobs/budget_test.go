package jobs

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

// fill uses up a pool, and the place outside it.
func fill(t *testing.T, p *Pool) (end func()) {
	inside, endInside := p.Begin(t.Context())
	outside, endOutside := p.Begin(t.Context())
	if !TryHold(inside, p.size) || !TryHold(outside, 1000*mib) {
		t.Fatal("an empty pool refuses")
	}
	return func() { endInside(); endOutside() }
}

func TestUnitsThatAllGrowStayWithinThePoolAndFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &Pool{size: 10 * mib}
		var mu sync.Mutex
		var units sync.WaitGroup
		held := make([]int, 200)
		note := func(i, bytes int) {
			mu.Lock()
			defer mu.Unlock()
			held[i] = bytes
			sum := -slices.Max(held)
			for _, n := range held {
				sum += n
			}
			if sum > p.size {
				t.Errorf("%d MiB are held beside the largest unit", sum/mib)
			}
		}
		for i := range held {
			units.Go(func() {
				ctx, end := p.Begin(t.Context())
				defer end()
				defer note(i, 0)
				for bytes := mib; bytes < 30*mib; bytes += rand.N(20 * mib) {
					if err := Hold(ctx, bytes); err != nil {
						t.Error(err)
					}
					note(i, bytes)
					time.Sleep(rand.N(time.Second))
				}
			})
		}
		units.Wait()
		if p.used != 0 || p.outside != nil {
			t.Errorf("%d bytes and %v are left", p.used, p.outside)
		}
	})
}

func TestRequestsAreRefusedAndBackgroundWorkWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(64 * mib)
		hold := func(p *Pool, bytes int) (time.Duration, error) {
			start := time.Now()
			err := p.Each(func(ctx context.Context) error { return Hold(ctx, bytes) })(t.Context())
			return time.Since(start), err
		}
		for _, p := range []*Pool{b.Scans, b.Requests} {
			fill(t, p)
			if waited, err := hold(p, mib); !errors.Is(err, ErrBusy) || waited != time.Second {
				t.Errorf("a request got %v after %v", err, waited)
			}
			if waited, err := hold(p, trifle); err != nil || waited != 0 {
				t.Errorf("a small request got %v after %v", err, waited)
			}
		}
		for _, p := range []*Pool{b.Intake, b.Jobs} {
			time.AfterFunc(time.Hour, fill(t, p))
			if waited, err := hold(p, 500*mib); err != nil || waited != time.Hour {
				t.Errorf("background work got %v after %v", err, waited)
			}
		}
	})
}

func TestWhatAUnitDoesNotKeepGoesToThoseThatWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &Pool{size: 10 * mib}
		var units [3]context.Context
		for i := range units {
			units[i], _ = p.Begin(t.Context())
		}
		nested, end := p.Begin(units[0])
		if !TryHold(nested, 10*mib) || !TryHold(units[1], 4*mib) {
			t.Fatal("an empty pool refuses")
		}
		end()
		if TryHold(units[2], mib) {
			t.Error("the end of a nested unit has freed its parent's bytes")
		}
		time.AfterFunc(time.Second, func() { Keep(units[0], 6*mib) })
		if err := Hold(units[2], 50*mib); err != nil { // the second moves in, and leaves its place outside
			t.Error(err)
		}
	})
}
