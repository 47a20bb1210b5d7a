package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/jobs"
)

// saveGrace lets a batch that a handler has finished during a rebalance be noted, so that it is not repeated.
const saveGrace = 6 * time.Second

// errStartOver means that the reader's offset no longer holds, and has to be found again.
var errStartOver = errors.New("the partition has to be started over")

// bookmark returns the reader's as it would be at the offset.
func (r *reader) bookmark(next int64) broker.Bookmark {
	return broker.Bookmark{TopicID: r.topic, First: r.first, Next: next, Anchors: r.anchors.String(), Note: r.note}
}

// addAnchors comes before the handler gets the messages, which it may change.
func (r *reader) addAnchors(batch []*sarama.ConsumerMessage) {
	sum := digest
	if len(r.config.Consumer.Interceptors) > 0 {
		sum = timeDigest
	}
	last := len(batch) - 1
	for i := 0; i < last; i += last/anchorsPerBatch + 1 {
		r.anchors = r.anchors.with(anchor{batch[i].Offset, sum(Record(batch[i]))})
	}
	r.anchors = r.anchors.with(anchor{batch[last].Offset, sum(Record(batch[last]))})
	r.marker.describe(r.bookmark(r.Offset))
}

// advance does the work that handles all offsets before next, and moves there. The bookmark moves before the commit.
func (r *reader) advance(ctx context.Context, work func(context.Context) (next int64, _ error)) error {
	if r.Bookmarks == nil {
		next, err := work(ctx)
		if err == nil {
			r.moveTo(next)
		}
		return err
	}
	saving, cancel := jobs.WithGrace(ctx, saveGrace)
	defer cancel()
	tracked, kept := r.Bookmarks.Track(ctx)
	next, err := work(tracked)
	if err != nil {
		return err
	}
	if err := r.extendBookmark(saving, next); err != nil {
		return err
	}
	// A failover between the work and the save can undo the one and keep the other.
	whole, err := kept(saving)
	if err != nil {
		return err
	}
	if !whole {
		return errors.Join(errStartOver, r.retractBookmark(saving))
	}
	r.moveTo(next)
	return nil
}

// passTo is advance over offsets that need no work.
func (r *reader) passTo(ctx context.Context, next int64) error {
	return r.advance(ctx, func(context.Context) (int64, error) { return next, nil })
}

// extendBookmark fails if the stored bookmark is behind the reader, as it is after a restore. One that is ahead stays.
func (r *reader) extendBookmark(ctx context.Context, next int64) error {
	behind := false
	err := r.Bookmarks.Change(ctx, r.Topic, r.Partition, func(stored *broker.Bookmark) *broker.Bookmark {
		behind = stored == nil || r.onOtherTopic(*stored) || stored.Next < r.Offset
		if behind || stored.Next >= next {
			return nil
		}
		return new(r.bookmark(next))
	})
	if err == nil && behind {
		return errStartOver
	}
	return err
}

func (r *reader) retractBookmark(ctx context.Context) error {
	return r.Bookmarks.Change(ctx, r.Topic, r.Partition, func(stored *broker.Bookmark) *broker.Bookmark {
		if stored == nil || stored.Next <= r.Offset {
			return nil
		}
		return new(r.bookmark(r.Offset))
	})
}

func (r *reader) moveTo(offset int64) {
	r.Offset = offset
	r.marker.Mark(offset)
}
