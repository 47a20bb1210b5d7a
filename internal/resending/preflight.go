package resending

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/persistence"
)

const (
	// askTimeout bounds the wait for an answer from Kafka, and longestQuestion the question itself.
	askTimeout, longestQuestion = 5 * time.Second, 2 * time.Minute
	// freshness is how long an answer serves at least, so that a storm of resends asks once.
	freshness = time.Second
	// slow is how long the next answer is waited for while there is a last one, which then serves for up to lastUse.
	// Some questions go to every broker, and one that hangs must not stop the resends that it has no part in.
	slow, lastUse = time.Second, 10 * time.Minute
)

// Preflight asks the clusters, and remembers their answers for a moment.
type Preflight struct {
	Clusters broker.Clusters
	Store    persistence.Finder

	mu       sync.Mutex
	answers  map[question]*answer
	patience time.Duration // in place of the constant, if set
}

type question struct{ cluster, topic, about string }

// answer is complete once done is closed.
type answer struct {
	asked time.Time
	// last is the latest earlier answer without an error, if any.
	last  *answer
	done  chan struct{}
	until time.Time
	value any
	err   error
}

// ask waits for the answer with patience. The question goes on without its caller,
// so that one that takes long, as on a cluster with many groups, serves the next.
func ask[T any](ctx context.Context, in *Preflight, q question, f func(context.Context, broker.Cluster) (T, error)) (value T, _ error) {
	cluster, err := in.Clusters.Named(q.cluster)
	if err != nil {
		return value, err
	}
	a, last := in.answerTo(ctx, q, func(ctx context.Context) (any, error) { return f(ctx, cluster) })
	limit := cmp.Or(in.patience, askTimeout)
	if last != nil {
		limit = min(limit, time.Until(a.asked.Add(slow)))
	}
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	select {
	case <-a.done:
	case <-waiting.Done():
	}
	switch {
	case a.complete() && (last == nil || definite(a.err)):
		return a.value.(T), a.err
	case last != nil:
		return last.value.(T), nil
	}
	return value, fmt.Errorf("no answer from Kafka yet: %w", waiting.Err())
}

// answerTo returns the present answer, for which it asks if need be, and the last one.
func (in *Preflight) answerTo(ctx context.Context, q question, f func(context.Context) (any, error)) (a, last *answer) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if a = in.answers[q]; a == nil || a.complete() && time.Now().After(a.until) {
		if a != nil {
			last = a.last
		}
		if a != nil && a.err == nil {
			last, a.last = a, nil
		}
		a = &answer{asked: time.Now(), last: last, done: make(chan struct{})}
		if in.answers == nil {
			in.answers = map[question]*answer{}
		}
		maps.DeleteFunc(in.answers, func(_ question, old *answer) bool { return time.Since(old.asked) > lastUse })
		in.answers[q] = a
		go a.await(ctx, f) // it ends with the cluster at the latest
	}
	if a.last == nil || time.Since(a.last.asked) > lastUse {
		return a, nil
	}
	return a, a.last
}

func (a *answer) await(ctx context.Context, f func(context.Context) (any, error)) {
	defer close(a.done)
	asking, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestQuestion)
	defer cancel()
	a.value, a.err = f(asking)
	if a.err == nil || broker.Forbidden(a.err) {
		a.until = time.Now().Add(max(freshness, min(10*time.Since(a.asked), time.Minute)))
	}
}

func (a *answer) complete() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// definite reports whether Kafka has answered, if only with a no.
func definite(err error) bool { return err == nil || broker.Forbidden(err) || broker.Refused(err) }

// SizeLimit returns the most bytes in a record on the topic, or 0.
func (in *Preflight) SizeLimit(ctx context.Context, cluster, topic string) (int, error) {
	return ask(ctx, in, question{cluster, topic, "size"}, func(ctx context.Context, c broker.Cluster) (int, error) { return c.SizeLimit(ctx, topic) })
}

// Groups returns the groups that may be described.
func (in *Preflight) Groups(ctx context.Context, cluster string) (map[string]broker.GroupInfo, error) {
	return ask(ctx, in, question{cluster, "", "groups"}, func(ctx context.Context, c broker.Cluster) (map[string]broker.GroupInfo, error) { return c.Groups(ctx) })
}
