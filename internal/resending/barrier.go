package resending

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/intake"
)

// barrier is where the error topics ended at one time. Once intake is there, every failure reported by then is stored.
type barrier struct {
	At time.Time `json:"at"`
	// Ends are the last stable offsets, by cluster and topic.
	Ends map[string]map[string]broker.Offsets `json:"ends"`
}

// barrierStatus is how intake stands on one cluster.
type barrierStatus struct {
	ends   map[string]broker.Offsets
	behind bool
	err    error
}

// checkBarrier sets the barrier if there is none, and reports whether intake has reached it.
// A cluster that does not answer is among the unanswered, and holds up only its own consumers.
func (w *Watcher) checkBarrier(ctx context.Context, b *barrier) (reached bool, unanswered map[string]error) {
	creating := b.At.IsZero()
	created, statuses := barrier{At: w.Now(), Ends: map[string]map[string]broker.Offsets{}}, map[string]*barrierStatus{}
	var asking sync.WaitGroup
	for name := range w.ErrorTopics {
		c := &barrierStatus{ends: b.Ends[name]}
		statuses[name] = c
		asking.Go(func() { c.err = w.checkBarrierOn(ctx, name, c, creating) })
	}
	asking.Wait()
	reached, unanswered = true, map[string]error{}
	for name, c := range statuses {
		if c.err == nil && c.ends == nil {
			c.err = errors.New("the cluster has only just answered")
		}
		if c.err != nil {
			unanswered[name] = c.err
		} else {
			created.Ends[name], reached = c.ends, reached && !c.behind
		}
	}
	if creating {
		*b = created
	}
	return reached, unanswered
}

func (w *Watcher) checkBarrierOn(ctx context.Context, name string, c *barrierStatus, creating bool) error {
	cluster := w.Clusters[name]
	selected, err := cluster.Topics(ctx, w.ErrorTopics[name])
	if err != nil {
		return err
	}
	positions, err := cluster.Positions(ctx, w.Intake.Group, selected...)
	if err != nil {
		return err
	}
	if creating {
		c.ends = map[string]broker.Offsets{}
	}
	for topic, position := range positions {
		if broker.Forbidden(position.Err) { // unlike a missing one, it may be full of failures
			return position.Err
		}
		if creating {
			c.ends[topic] = position.Stable
		}
		for partition, end := range c.ends[topic] {
			if !c.behind && err == nil {
				c.behind, err = w.hasUnstored(ctx, intake.TopicPartition{Cluster: name, Topic: topic, Partition: partition}, position, end)
			}
		}
	}
	return err
}

// hasUnstored reports whether a record before end is still to be stored. Intake's commits cannot tell: a restore leaves them ahead.
func (w *Watcher) hasUnstored(ctx context.Context, at intake.TopicPartition, position broker.GroupPosition,
	end int64) (found bool, _ error) {
	next, end := position.Oldest[at.Partition], min(end, position.Stable[at.Partition])
	if next >= end {
		return false, nil
	}
	bookmark, err := w.Intake.Bookmark(ctx, at)
	if err != nil {
		return false, err
	}
	if bookmark != nil && !otherTopic(bookmark.TopicID, position.TopicID) {
		next = max(next, bookmark.Next)
	}
	// What follows a transaction, its marker or its aborted records, is never delivered, so the bookmark stays before it.
	err = broker.Scan(ctx, w.Clusters[at.Cluster], at.Topic, at.Partition, next, end, func(errorstate.Record) bool {
		found = true
		return false
	})
	return found, err
}
