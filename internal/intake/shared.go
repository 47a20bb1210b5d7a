package intake

import (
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

// put saves a value unless it is there already.
func put[T comparable](ctx context.Context, store persistence.Documents, name string, value T) error {
	_, err := database.ChangeDocument(ctx, store, name, func(stored **T) (bool, error) {
		changed := *stored == nil || **stored != value
		*stored = &value
		return changed, nil
	})
	return err
}

// fault is a partition's latest poll error.
type fault struct {
	Text string `json:"text"`
	// Minute is when it last occurred, in Unix minutes, so that a retry seldom writes.
	Minute int64 `json:"minute"`
}

// NoteFault keeps a poll error, to explain a stall with.
func (s SharedState) NoteFault(ctx context.Context, at TopicPartition, err error) error {
	return put(ctx, s.Store, s.name("poll-error", at), fault{detail(err), s.Now().Unix() / 60})
}

// recentFault returns the partition's poll error if that still occurs.
func (s SharedState) recentFault(ctx context.Context, p TopicPartition) string {
	if f, err := database.LoadDocument[fault](ctx, s.Store, s.name("poll-error", p)); err == nil && s.Now().Unix()/60-f.Minute <= 2 {
		return "Fetching fails: " + f.Text
	}
	return ""
}
