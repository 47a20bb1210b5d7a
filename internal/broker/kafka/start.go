package kafka

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/internal/broker"
)

// mustRejoin reports whether the group has to be joined again, for the topics, partitions and offsets that there are now.
func mustRejoin(err error) bool { return isAny(err, errStartOver, sarama.ErrUnknownTopicOrPartition) }

// history is what is known of earlier reading. Each bookmark may be nil.
type history struct {
	// committed is -1 without a commit.
	committed int64
	// stored is from the Bookmarks, stamped from the commit, and lastKnown from this member's last session on the partition.
	stored, stamped, lastKnown *broker.Bookmark
	// restored means that the Bookmarks lack a partition that was committed with them.
	restored bool
}

// lastPosition is what a member without Bookmarks keeps of a partition, since a commit goes with its topic.
type lastPosition struct {
	broker.Bookmark
	// commit is the one that the session began with.
	commit int64
}

func (r *reader) loadHistory(ctx context.Context) (h history, _ error) {
	commit, err := r.queries.commit(ctx, r.ID, r.Topic, r.Partition)
	if err != nil {
		return h, err
	}
	h.committed, h.stamped = commit.Offset, stampedBookmark(commit.Offset, commit.Metadata)
	if r.Bookmarks != nil {
		h.stored, err = r.Bookmarks.Load(ctx, r.Topic, r.Partition)
		h.restored = h.stored == nil && h.stamped != nil && (h.stamped.Note != "" || strings.HasPrefix(commit.Metadata, topicOnlyPrefix))
		return h, err
	}
	if h.stamped != nil && !r.onOtherTopic(*h.stamped) {
		h.stamped.Next = h.committed // a tool may have moved the commit and kept its metadata
	}
	last, found := r.lastPositions.Load(topicPartition{r.Topic, r.Partition})
	if !found {
		return h, nil
	}
	m := last.(lastPosition)
	if m.commit == h.committed && h.stamped == nil && m.Next < h.committed {
		h.committed = -1 // it was found to be wrong, and has not been replaced yet
	}
	if h.committed < 0 || r.onOtherTopic(m.Bookmark) {
		h.lastKnown = &m.Bookmark
	}
	return h, nil
}

// start finds the offset to begin at, and gets the handler ready.
func (r *reader) start(ctx context.Context, assigned sarama.ConsumerGroupClaim) (err error) {
	// The id comes first, so that all that follows is of that topic or fails the next check.
	r.topic, err = r.sharedTopicID(ctx)
	if err != nil {
		return err
	}
	h, err := r.loadHistory(ctx)
	if err != nil {
		return err
	}
	partitions, err := r.consumer.Partitions(r.Topic)
	if err != nil {
		return err
	}
	claim := broker.Claim{
		Topic: r.Topic, Partition: r.Partition, Partitions: int32(len(partitions)), //nolint:gosec // a partition number has 32 bits
		End: assigned.HighWaterMarkOffset(), Reached: h.committed, NewFrom: math.MaxInt64, Restored: h.restored,
	}
	from, err := r.plan(ctx, h, &claim)
	if err != nil {
		return err
	}
	r.handleBatch, r.note, err = r.Handler.Claim(ctx, claim)
	if err != nil {
		return err
	}
	r.first, r.handled, r.anchors = min(from.First, claim.Start), from.Next, parseAnchors(from.Anchors).before(from.Next)
	if len(r.anchors) == 0 {
		r.anchors = r.anchorBefore(ctx, from.Next)
	}
	if err := r.replaceBookmark(ctx, h.stored, r.bookmark(from.Next)); err != nil {
		return err
	}
	r.marker.describe(r.bookmark(claim.Start))
	r.Offset, r.firstCommit = claim.Start, h.committed
	// Without a commit, the next member would begin at a later end.
	if r.Bookmarks != nil || h.committed >= 0 || h.lastKnown != nil || r.config.Consumer.Offsets.Initial == sarama.OffsetNewest {
		r.moveTo(claim.Start)
	}
	return nil
}

// plan completes the claim, and returns the bookmark as it holds in today's log.
func (r *reader) plan(ctx context.Context, h history, claim *broker.Claim) (broker.Bookmark, error) {
	basis := cmp.Or(h.stored, h.stamped, h.lastKnown)
	switch {
	case basis == nil && h.committed < 0:
		return r.planFirstRead(ctx, claim)
	case basis == nil:
		basis = &broker.Bookmark{Next: h.committed}
	}
	next, change, err := r.locate(ctx, *basis, h.committed, claim.End)
	if err != nil {
		return broker.Bookmark{}, err
	}
	from := broker.Bookmark{First: basis.First, Next: next, Anchors: basis.Anchors}
	if h.stored == nil && !h.restored {
		from.First = next // a predecessor has handled the rest
	}
	claim.Note, claim.Reached = basis.Note, basis.Next
	if h.stamped != nil && h.stamped.Note != "" && !r.onOtherTopic(*h.stamped) {
		claim.Note, claim.Reached = h.stamped.Note, max(basis.Next, h.stamped.Next)
	}
	log := r.Log.With(zap.String("topic", r.Topic), zap.Int32("partition", r.Partition))
	switch change {
	case recreated:
		log.Warn("a topic was deleted and recreated; reading it from its start")
		claim.Start, claim.NewFrom = 0, 0 // if the new topic has lost its first records already, that shows as a gap
		gap := pollerror.Gap{Cause: pollerror.Recreated, Topic: r.Topic, Partition: r.Partition}
		return broker.Bookmark{}, r.Handler.Skip(ctx, r.topic, gap)
	case shifted:
		from.First, from.Anchors, claim.NewFrom = 0, "", 0
	case cutBack:
		log.Warn("a partition lacks records that were read, so it was cut back; going on after the last that it is known to have",
			zap.Int64("from", basis.Next), zap.Int64("to", next))
		claim.NewFrom = next
	case unchanged:
		if r.Bookmarks == nil && h.committed >= 0 {
			from.Next = h.committed
		}
	}
	if h.restored {
		from.Next = min(from.Next, from.First)
	}
	claim.Start = from.Next
	if h.committed >= 0 {
		claim.Start = min(from.Next, h.committed)
	}
	if change == unchanged && claim.Start < h.committed {
		log.Warn("the group's commit is ahead of the database, as after a restore or a reset; going on where the database ends",
			zap.Int64("commit", h.committed), zap.Int64("database", claim.Start))
	}
	return from, nil
}

func (r *reader) planFirstRead(ctx context.Context, claim *broker.Claim) (_ broker.Bookmark, err error) {
	if r.createdSinceStart(r.Topic) {
		claim.NewFrom = 0
	}
	claim.Start = claim.End
	if r.config.Consumer.Offsets.Initial != sarama.OffsetNewest {
		claim.Start, err = r.queries.offset(ctx, r.Topic, r.Partition, sarama.OffsetOldest)
	}
	return broker.Bookmark{First: claim.Start, Next: claim.Start}, err
}

// anchorBefore returns an anchor for a position that has none, if its last record can be read.
// The last offset may be a transaction's marker.
func (r *reader) anchorBefore(ctx context.Context, next int64) anchors {
	for offset := next - 1; offset >= max(next-2, 0); offset-- {
		record, err := r.queries.Read(ctx, r.Topic, r.Partition, offset)
		if err == nil {
			return anchors{{offset, digest(record)}}
		}
	}
	return nil
}

// replaceBookmark fails if the stored bookmark is no longer the one that was loaded.
func (r *reader) replaceBookmark(ctx context.Context, loaded *broker.Bookmark, with broker.Bookmark) error {
	if r.Bookmarks == nil || loaded != nil && *loaded == with {
		return nil
	}
	same := false
	err := r.Bookmarks.Change(ctx, r.Topic, r.Partition, func(stored *broker.Bookmark) *broker.Bookmark {
		same = stored == loaded || stored != nil && (*stored == with || loaded != nil && *stored == *loaded)
		if !same {
			return nil
		}
		return &with
	})
	if err == nil && !same {
		return errStartOver
	}
	return err
}

// checkTopic fails if the topic is no longer the one that the reader began on. sarama fetches by name, and would go on at its offset.
func (r *reader) checkTopic(ctx context.Context) error {
	return r.compareTopic(r.topicID(ctx))
}

// checkTopicIfDue relies on a recent check by any of the topic's readers.
func (r *reader) checkTopicIfDue(ctx context.Context) error {
	if at, found := r.checked.Load([2]string{r.Topic, r.topic}); found && time.Since(at.(time.Time)) <= 4*r.config.Consumer.MaxWaitTime {
		return nil
	}
	return r.compareTopic(r.sharedTopicID(ctx))
}

func (r *reader) compareTopic(id string, err error) error {
	if err != nil {
		return err
	}
	if id != r.topic && id != "" {
		return errStartOver
	}
	r.checked.Store([2]string{r.Topic, r.topic}, time.Now())
	return nil
}

// sharedTopicID joins a question that is under way. If that fails, the cause may be another partition's leader.
func (r *reader) sharedTopicID(ctx context.Context) (string, error) {
	own := false
	id, err, _ := r.asking.Do(r.Topic, func() (any, error) {
		own = true
		return r.topicID(ctx)
	})
	if err != nil && !own {
		return r.topicID(ctx)
	}
	return id.(string), err
}

func (r *reader) topicID(ctx context.Context) (string, error) {
	return call(ctx, r.queries, anyTopic, func(s *session) (string, error) { return s.topicID(r.Topic, r.Partition) })
}
