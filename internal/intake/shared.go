package intake

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/persistence"
)

// SharedState is what the instances of one consumer group keep in the database: bookmarks, losses, stalls and faults.
type SharedState struct {
	Store persistence.Documents
	Group string
	Now   func() time.Time
}

// TopicPartition is a partition of an error topic.
type TopicPartition struct {
	Cluster   string `json:"cluster"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func (s SharedState) name(kind string, p TopicPartition) string {
	return fmt.Sprint(kind, " ", s.Group, " ", p.Cluster, " ", p.Topic, " ", p.Partition)
}

// firstName stores the name unless the document has one, and returns the one that it has then.
func firstName(ctx context.Context, store persistence.Documents, document, name string) (string, error) {
	return database.ChangeDocument(ctx, store, document, func(first *string) (bool, error) {
		vacant := *first == ""
		*first = cmp.Or(*first, name)
		return vacant, nil
	})
}

// fault is a partition's latest poll error.
type fault struct {
	Text string `json:"text"`
	// Minute is when it last occurred, in Unix minutes, so that a retry seldom writes.
	Minute int64 `json:"minute"`
}

// noteFault keeps a poll error, to explain a stall with, if the database answers in time.
func (s SharedState) noteFault(ctx context.Context, at TopicPartition, cause error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	latest := fault{detail(cause), s.Now().Unix() / 60}
	_, _ = database.ChangeDocument(ctx, s.Store, s.name("poll-error", at), func(stored *fault) (bool, error) {
		changed := *stored != latest
		*stored = latest
		return changed, nil
	})
}

// recentFault returns the partition's poll error if that still occurs.
func (s SharedState) recentFault(ctx context.Context, p TopicPartition) string {
	if f, err := database.LoadDocument[fault](ctx, s.Store, s.name("poll-error", p)); err == nil && s.Now().Unix()/60-f.Minute <= 2 {
		return "Fetching fails: " + f.Text
	}
	return ""
}
