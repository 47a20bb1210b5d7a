// Package inflow keeps track of how intake gets on with the error topics: where it is, what stands still, and what it never got.
package inflow

import (
	"context"
	"fmt"
	"time"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/internal/document"
	"github.com/ehs/ehs/persistence"
)

// Ledger is what the instances of one consumer group note for each other.
type Ledger struct {
	Store persistence.Documents
	Group string
	Now   func() time.Time
}

// Place is a partition of an error topic.
type Place struct {
	Cluster   string `json:"cluster"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func (l Ledger) name(kind string, p Place) string {
	return fmt.Sprint(kind, " ", l.Group, " ", p.Cluster, " ", p.Topic, " ", p.Partition)
}

// put saves a value unless it is there already.
func put[T comparable](ctx context.Context, store persistence.Documents, name string, value T) error {
	_, err := document.Change(ctx, store, name, func(stored **T) (bool, error) {
		changed := *stored == nil || **stored != value
		*stored = &value
		return changed, nil
	})
	return err
}

// fault is a partition's latest poll error.
type fault struct {
	Text string `json:"text"`
	// Minute is when it was last met, in Unix minutes, so that a retry seldom writes.
	Minute int64 `json:"minute"`
}

// NoteFault keeps a poll error, to explain a stall with.
func (l Ledger) NoteFault(ctx context.Context, cluster string, err *pollerror.Error) error {
	return put(ctx, l.Store, l.name("poll-error", Place{cluster, err.Topic, err.Partition}), fault{detail(err), l.Now().Unix() / 60})
}

// recentFault returns the partition's poll error if that is still being met.
func (l Ledger) recentFault(ctx context.Context, p Place) string {
	if f, err := document.Load[fault](ctx, l.Store, l.name("poll-error", p)); err == nil && l.Now().Unix()/60-f.Minute <= 2 {
		return "Fetching fails: " + f.Text
	}
	return ""
}
