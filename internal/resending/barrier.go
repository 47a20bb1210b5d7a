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

// crossing is how intake stands on one cluster.
type crossing struct {
	ends   map[string]broker.Offsets
	behind bool
	err    error
}

// cross raises the barrier if there is none, and reports whether intake has reached it.
// A cluster that does not answer is among the silent, and holds up only its own consumers.
func (w *Watcher) cross(ctx context.Context, b *barrier) (reached bool, silent map[string]error) {
	raising := b.At.IsZero()
	raised, crossings := barrier{At: w.Now(), Ends: map[string]map[string]broker.Offsets{}}, map[string]*crossing{}
	var asking sync.WaitGroup
	for name := range w.ErrorTopics {
		c := &crossing{ends: b.Ends[name]}
		crossings[name] = c
		asking.Go(func() { c.err = w.crossOn(ctx, name, c, raising) })
	}
	asking.Wait()
	reached, silent = true, map[string]error{}
	for name, c := range crossings {
		if c.err == nil && c.ends == nil {
			c.err = errors.New("the cluster has only just answered")
		}
		if c.err != nil {
			silent[name] = c.err
		} else {
			raised.Ends[name], reached = c.ends, reached && !c.behind
		}
	}
	if raising {
		*b = raised
	}
	return reached, silent
}

func (w *Watcher) crossOn(ctx context.Context, name string, c *crossing, raising bool) error {
	cluster := w.Clusters[name]
	selected, err := cluster.Topics(ctx, w.ErrorTopics[name])
	if err != nil {
		return err
	}
	positions, err := cluster.Positions(ctx, w.Intake.Group, selected...)
	if err != nil {
		return err
	}
	if raising {
		c.ends = map[string]broker.Offsets{}
	}
	for topic, position := range positions {
		if broker.Forbidden(position.Err) { // unlike a missing one, it may be full of failures
			return position.Err
		}
		if raising {
			c.ends[topic] = position.Stable
		}
		for partition, end := range c.ends[topic] {
			if !c.behind && err == nil {
				c.behind, err = w.unstored(ctx, intake.TopicPartition{Cluster: name, Topic: topic, Partition: partition}, position, end)
			}
		}
	}
	return err
}

// unstored reports whether a record before end is still to be stored. Intake's commits cannot tell: a restore leaves them ahead.
func (w *Watcher) unstored(ctx context.Context, at intake.TopicPartition, position broker.GroupPosition, end int64) (found bool, _ error) {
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
