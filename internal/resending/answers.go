package resending

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jellydator/ttlcache/v3"
	"golang.org/x/sync/singleflight"

	"github.com/ehs/ehs/internal/broker"
)

const (
	// askTimeout bounds the wait for an answer from the broker, and questionTimeout the question itself.
	askTimeout, questionTimeout = 5 * time.Second, 2 * time.Minute
	// freshTime is how long an answer is used at least, so that a storm of resends asks once.
	freshTime = time.Second
	// If a new answer takes longer than refreshTimeout, the last one is used, up to an age of staleTime.
	// Some questions go to every broker, and one that hangs must not stop the resends that it has no part in.
	refreshTimeout, staleTime = time.Second, 10 * time.Minute
	maxAnswers                = 10_000
)

// answers caches what the clusters have said.
type answers struct {
	cache  *ttlcache.Cache[question, *answer]
	asking *singleflight.Group
	// freshOnly fails a question that gets no new answer, where otherwise the last one is used.
	freshOnly bool
}

type question struct{ cluster, topic, about string }

type answer struct {
	value      any
	err        error
	freshUntil time.Time
	// refreshing is when the question was asked again, while that is under way.
	refreshing atomic.Pointer[time.Time]
}

func newAnswers() *answers {
	return &answers{asking: &singleflight.Group{}, cache: ttlcache.New(
		ttlcache.WithTTL[question, *answer](staleTime),
		ttlcache.WithCapacity[question, *answer](maxAnswers),
		ttlcache.WithDisableTouchOnHit[question, *answer](),
	)}
}

// ask returns a fresh answer from the cache, or else calls fetch. The call goes on if
// its caller gives up, so that a slow one, as on a cluster with many groups, serves the next caller.
func ask[T any](ctx context.Context, a *answers, q question, fetch func(context.Context) (T, error)) (none T, _ error) {
	var last *answer
	deadline := time.Now().Add(askTimeout)
	if item := a.cache.Get(q); item != nil {
		cached := item.Value()
		if time.Now().Before(cached.freshUntil) {
			return cached.value.(T), cached.err
		}
		if cached.err == nil && !a.freshOnly {
			last, deadline = cached, cached.startRefresh().Add(refreshTimeout)
		}
	}
	results := a.asking.DoChan(fmt.Sprintf("%q", q), func() (any, error) {
		if last != nil {
			defer last.refreshing.Store(nil)
		}
		return a.fetch(ctx, q, func(ctx context.Context) (any, error) { return fetch(ctx) })
	})
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	select {
	case result := <-results:
		answered := result.Err == nil || broker.Forbidden(result.Err) || broker.Refused(result.Err)
		if answered || last == nil {
			return result.Val.(T), result.Err
		}
	case <-waiting.Done():
		if last == nil {
			return none, fmt.Errorf("no answer from Kafka yet: %w", waiting.Err())
		}
	}
	return last.value.(T), nil
}

// startRefresh returns when the refresh began, which is now unless one is under way.
func (a *answer) startRefresh() time.Time {
	now := new(time.Now())
	a.refreshing.CompareAndSwap(nil, now)
	return *cmp.Or(a.refreshing.Load(), now)
}

// fetch caches an answer for ten times as long as it took, so that a costly question is seldom asked.
func (a *answers) fetch(ctx context.Context, q question, fetch func(context.Context) (any, error)) (any, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), questionTimeout)
	defer cancel()
	start := time.Now()
	value, err := fetch(ctx)
	if err == nil || broker.Forbidden(err) {
		fresh := max(freshTime, min(10*time.Since(start), time.Minute))
		a.cache.Set(q, &answer{value: value, err: err, freshUntil: time.Now().Add(fresh)}, ttlcache.DefaultTTL)
	}
	return value, err
}
