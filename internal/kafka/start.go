package kafka

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/internal/wait"
)

var errRecreated = errors.New("the topic was deleted and made anew")

// topicGone reports whether the group has to be joined again, for the topics and partitions that there are now.
func topicGone(err error) bool { return isAny(err, errRecreated, sarama.ErrUnknownTopicOrPartition) }

// Bookmark outlives a partition's committed offset, which goes with its topic and expires with an idle group.
type Bookmark struct {
	// TopicID is empty before Kafka 2.8.
	TopicID string `json:"topicId"`
	// Next is the offset to read, as of some seconds ago.
	Next int64 `json:"next"`
	// Stale is a commit that stems from an earlier topic of this name.
	Stale int64 `json:"stale,omitempty"`
}

// Bookmarks keeps a group's bookmarks.
type Bookmarks interface {
	// Load returns nil for a partition that was never read.
	Load(ctx context.Context, topic string, partition int32) (*Bookmark, error)
	Save(ctx context.Context, topic string, partition int32, bookmark Bookmark) error
}

type memory struct{ bookmarks sync.Map }

func (m *memory) Load(_ context.Context, topic string, partition int32) (*Bookmark, error) {
	if bookmark, found := m.bookmarks.Load(place{topic, partition}); found {
		return new(bookmark.(Bookmark)), nil
	}
	return nil, nil
}

func (m *memory) Save(_ context.Context, topic string, partition int32, bookmark Bookmark) error {
	m.bookmarks.Store(place{topic, partition}, bookmark)
	return nil
}

// start finds the offset to begin at. It does not trust a commit that was made on an earlier topic of this name.
func (r *reader) start(ctx context.Context, claim sarama.ConsumerGroupClaim) error {
	// The id comes first, so that all that follows is of that topic or fails the next check.
	id, err := r.sharedTopicID(ctx)
	if err != nil {
		return err
	}
	commit, err := r.side.commit(ctx, r.ID, r.Topic, r.Partition)
	if err != nil {
		return err
	}
	oldest, err := r.side.offset(ctx, r.Topic, r.Partition, sarama.OffsetOldest)
	if err != nil {
		return err
	}
	var last *Bookmark
	if err := r.waitForBookmarks(ctx, func() (err error) {
		last, err = r.Bookmarks.Load(ctx, r.Topic, r.Partition)
		return err
	}); err != nil {
		return err
	}
	r.bookmark, r.marker.metadata = Bookmark{TopicID: id}, Stamp{TopicID: id, Service: r.Service}.String()
	differs := func(other string) bool { return id != "" && other != "" && other != id }
	stamp, _ := ReadStamp(commit.Metadata)
	stamped := stamp.TopicID != ""
	switch {
	case stamped && !differs(stamp.TopicID):
		r.Offset = commit.Offset
	case stamped || last != nil && (differs(last.TopicID) || last.Stale > 0 && last.Stale == commit.Offset):
		r.Log.Warn("a topic was deleted and made anew; reading it from its start", zap.String("topic", r.Topic), zap.Int32("partition", r.Partition))
		if err := r.Handler.Skip(ctx, id, pollerror.Gap{Cause: pollerror.Recreated, Topic: r.Topic, Partition: r.Partition}); err != nil {
			return err
		}
		r.bookmark.Stale = commit.Offset
		r.moveTo(0) // if the new topic has lost its first records already, that shows as a gap
	case commit.Offset >= 0:
		r.Offset = commit.Offset
	case r.config.Consumer.Offsets.Initial == sarama.OffsetNewest:
		from := claim.HighWaterMarkOffset()
		if last != nil {
			from = last.Next
		}
		r.moveTo(from) // without a commit, the next member would begin at a later end
	case last != nil:
		r.Offset = min(last.Next, oldest)
	default:
		r.Offset = oldest
	}
	if r.bookmark.Next = r.Offset; last != nil && *last == r.bookmark {
		return nil
	}
	return r.waitForBookmarks(ctx, func() error { return r.Bookmarks.Save(ctx, r.Topic, r.Partition, r.bookmark) })
}

func (r *reader) waitForBookmarks(ctx context.Context, try func() error) error {
	return wait.Out(ctx, try, func(err error) { r.Log.Warn("a partition waits for the database", zap.Error(err)) })
}

// saveProgress may fail, since the bookmark's offset matters only once the commit is gone.
func (r *reader) saveProgress(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	moved := r.bookmark
	if moved.Next = r.Offset; moved != r.bookmark && r.Bookmarks.Save(ctx, r.Topic, r.Partition, moved) == nil {
		r.bookmark = moved
	}
}

// checkTopic fails if the topic is no longer the one that the reader began on. sarama fetches by name, and would go on at its offset.
func (r *reader) checkTopic(ctx context.Context) error {
	return r.compareTopic(r.topicID(ctx))
}

// checkTopicNowAndThen relies on a recent check by any of the topic's readers.
func (r *reader) checkTopicNowAndThen(ctx context.Context) error {
	if at, found := r.checked.Load([2]string{r.Topic, r.bookmark.TopicID}); found && time.Since(at.(time.Time)) <= 4*r.config.Consumer.MaxWaitTime {
		return nil
	}
	return r.compareTopic(r.sharedTopicID(ctx))
}

func (r *reader) compareTopic(id string, err error) error {
	if err != nil {
		return err
	}
	if id != r.bookmark.TopicID && id != "" {
		return errRecreated
	}
	r.checked.Store([2]string{r.Topic, r.bookmark.TopicID}, time.Now())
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
	return call(ctx, r.side, anyTopic, func(s *session) (string, error) { return s.topicID(r.Topic, r.Partition) })
}
