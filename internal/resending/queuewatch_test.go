package resending

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	p "github.com/ehs/ehs/persistence"
)

type watchedQueue struct {
	broker.Queues
	status broker.QueueStatus
	err    error
}

func (q watchedQueue) Groups(context.Context) (map[string]broker.GroupInfo, error) { return nil, nil }
func (q watchedQueue) Watch(context.Context, string) (broker.QueueStatus, error) {
	return q.status, q.err
}

func TestOnlyAnEmptyQueueShowsThatAResendWasConsumed(t *testing.T) {
	for _, c := range []struct {
		queue  watchedQueue
		later  es.Outcome
		reason string
	}{
		{watchedQueue{}, es.OutcomeConsumed, ""},
		{watchedQueue{status: broker.QueueStatus{Unstored: true}}, es.OutcomeUnknown, "remain on an error queue"},
		{watchedQueue{status: broker.QueueStatus{Depth: 1}}, es.OutcomeWaiting, "has no consumer"},
		{watchedQueue{status: broker.QueueStatus{Depth: 1, Consumers: 1}}, es.OutcomeUnknown, "never seen empty"},
		{watchedQueue{err: errors.New("no answer")}, es.OutcomeWaiting, "no answer"},
	} {
		b := newWatcherBench(t)
		b.Clusters[broker.JMS] = c.queue
		id := uuid.New()
		_, err := b.store.Add(t.Context(), p.Batch{Errors: []es.Error{{
			ID: id, FirstID: id, State: es.PermanentRetried, CreatedAt: b.now, Event: es.CausingEvent{Cluster: broker.JMS},
			Resend: es.Resend{SentAt: b.now, Topic: "orders", ConsumerGroup: "orders", Partition: -1, Outcome: es.OutcomeWaiting},
		}}})
		b.ok(err)
		look := func(after time.Duration) (es.Outcome, string) {
			b.now = b.now.Add(after)
			b.ok(b.Watcher.Run(t.Context()))
			found, errFind := b.store.Find(t.Context(), p.Query{})
			watch, err := LoadWatchState(t.Context(), b.store)
			b.ok(errors.Join(errFind, err))
			return found[0].Resend.Outcome, found[0].Resend.Note + watch.Reason(found[0])
		}
		outcome, reason := look(time.Second)
		if outcome != es.OutcomeWaiting || c.queue.status.Unstored != strings.Contains(reason, "may still be on an error queue") {
			t.Errorf("%+v: within the settle time it is %s: %s", c.queue, outcome, reason)
		}
		if outcome, reason := look(time.Hour); outcome != c.later || !strings.Contains(reason, c.reason) {
			t.Errorf("%+v: it is %s: %s", c.queue, outcome, reason)
		}
	}
}
