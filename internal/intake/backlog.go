package intake

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/database"
)

const (
	// discoveryTime is the longest that a running instance is assumed to need to notice a topic that it could not see before.
	discoveryTime = 10 * time.Minute
	// clockTolerance is how far a producer's clock may be ahead before its timestamps are no longer believed.
	clockTolerance = 5 * time.Second
)

// BacklogPolicy says what becomes of the records that were on a topic before the service first read it.
type BacklogPolicy struct {
	// Started is when this instance did, by the real clock.
	Started time.Time
	// StartTime and BacklogUntil are the settings, or zero.
	StartTime, BacklogUntil time.Time
}

// backlogBoundary is what a partition held when the service first read it. It is kept in the bookmark and in
// the commits, so that records which are read again after a restore are treated as they were the first time.
type backlogBoundary struct {
	// end is the offset after those records.
	end int64
	// Those stamped between from and until, in Unix milliseconds, came while the service was connecting, and are new.
	// Both are zero if the consumer group had read the topic before, as it has when it was jEAP's.
	from, until int64
	// observed is the offset before which records are not known to have been handled as new ones.
	observed int64
	// observing means that it grows with the commits.
	observing bool
}

const noteFormat = "%d_%d_%d_%d_%t"

func (c backlogBoundary) note() string {
	return fmt.Sprintf(noteFormat, c.end, c.from, c.until, c.observed, c.observing)
}

func parseNote(note string) (c backlogBoundary, ok bool) {
	_, err := fmt.Sscanf(note, noteFormat, &c.end, &c.from, &c.until, &c.observed, &c.observing)
	return c, err == nil
}

func (f BacklogPolicy) beforeStartTime(c backlogBoundary, record errorstate.Record) bool {
	return record.Offset < c.end && !f.StartTime.IsZero() && record.Timestamp.Before(f.StartTime)
}

func (f BacklogPolicy) isBacklog(c backlogBoundary, record errorstate.Record) bool {
	if !f.BacklogUntil.IsZero() {
		return record.Offset < max(c.end, c.observed) && record.Timestamp.Before(f.BacklogUntil)
	}
	stamped := record.Timestamp.UnixMilli()
	return record.Offset < c.observed || record.Offset < c.end && c.from != 0 && (stamped < c.from || stamped > c.until)
}

// topicBacklog is what the partitions of a topic share of their backlog boundary.
type topicBacklog struct {
	// Partitions is how many the topic had. One that is added later holds only new records.
	Partitions int32           `json:"partitions,omitempty"`
	Ends       map[int32]int64 `json:"ends"`
	// At is backlogBoundary.from.
	At time.Time `json:"at,omitzero"`
}

func (p Progress) firstContactName(topic string) string {
	return "first-contact " + p.Triage.Cluster + " " + topic
}

// loadBacklogBoundary returns the partition's boundary, which is now unless the claim's note or the database knows of an earlier one.
func (p Progress) loadBacklogBoundary(ctx context.Context, claim broker.Claim) (backlogBoundary, error) {
	topic, err := database.ChangeDocument(ctx, p.Store, p.firstContactName(claim.Topic), func(t *topicBacklog) (bool, error) {
		return t.add(claim, p.BacklogPolicy.Started), nil
	})
	c, known := parseNote(claim.Note)
	if !known {
		c = backlogBoundary{end: topic.Ends[claim.Partition]}
		if !topic.At.IsZero() {
			c.from, c.until = topic.At.UnixMilli(), time.Now().Add(clockTolerance).UnixMilli()
		}
		// v0.1.0's commits do not say what was backlog, or whether an observer made them.
		c.observing = claim.Restored
	}
	if c.observing {
		c.observed = max(c.observed, claim.Reached)
	}
	c.end, c.observed, c.observing = min(c.end, claim.NewFrom), min(c.observed, claim.NewFrom), p.Triage.ObserveOnly
	return c, err
}

// BacklogTime implements broker.QueueProgress. A message does not say when it reached an error queue,
// so if that held any when the service first read it, all that were sent before then are backlog.
func (p Progress) BacklogTime(ctx context.Context, queue string, empty bool) (until time.Time, err error) {
	err = p.retry(ctx, theDatabase, func() error {
		first, err := database.ChangeDocument(ctx, p.Store, p.firstContactName(queue), func(t *topicBacklog) (bool, error) {
			claim := broker.Claim{Reached: -1}
			if empty {
				claim.Reached = 0
			}
			return t.add(claim, p.BacklogPolicy.Started), nil
		})
		until = cmp.Or(p.BacklogPolicy.BacklogUntil, first.At)
		return err
	})
	return until, err
}

// add reports whether the partition is new to t.
func (t *topicBacklog) add(claim broker.Claim, started time.Time) bool {
	if _, known := t.Ends[claim.Partition]; known {
		return false
	}
	if t.Ends == nil {
		t.Partitions, t.Ends, t.At = claim.Partitions, map[int32]int64{}, started
		if time.Since(started) > discoveryTime {
			t.At = time.Now().Add(-discoveryTime)
		}
	}
	t.Ends[claim.Partition] = min(claim.End, claim.NewFrom)
	if t.Partitions > 0 && claim.Partition >= t.Partitions {
		t.Ends[claim.Partition] = 0
	}
	if claim.Reached >= 0 {
		t.At = time.Time{}
	}
	return true
}
