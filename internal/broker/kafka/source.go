package kafka

import (
	"context"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/jobs"
)

// Source is the broker.Source of one cluster's error topics. It sets the Group's Handler and Bookmarks.
type Source struct {
	Group
	// Cluster is the cluster's name.
	Cluster  string
	Progress broker.Progress
}

// Run implements broker.Source.
func (s Source) Run(ctx context.Context, sink broker.Sink) error {
	s.Handler = sourceHandler{s.Progress, s.Cluster, sink}
	s.Bookmarks = s.Progress
	return s.Group.Run(ctx)
}

// sourceHandler is the Handler of a Source.
type sourceHandler struct {
	broker.Progress
	cluster string
	sink    broker.Sink
}

func (h sourceHandler) Claim(ctx context.Context, claim broker.Claim) (HandleBatch, string, error) {
	admit, note, err := h.Progress.Claim(ctx, claim)
	return func(ctx context.Context, messages []*sarama.ConsumerMessage, _ func(int64)) error {
		// A batch that has begun may finish, so that a rebalance repeats no dead letter.
		ctx, cancel := jobs.WithGrace(ctx, 5*time.Second)
		defer cancel()
		batch := make([]broker.Delivery, 0, len(messages))
		for _, message := range messages {
			if delivery, admitted := admit(Record(message)); admitted {
				batch = append(batch, delivery)
			}
		}
		return h.sink(ctx, batch)
	}, note, err
}

func (h sourceHandler) Report(ctx context.Context, id string, err *pollerror.Error) error {
	return h.ReportUnreadable(ctx, UnreadableReport(h.cluster+" "+id, err))
}

func (h sourceHandler) Skip(ctx context.Context, topicID string, gap pollerror.Gap) error {
	return h.Progress.Skip(ctx, broker.Gap{
		Cause: broker.GapCause(gap.Cause), Topic: gap.Topic, TopicID: topicID, Partition: gap.Partition, From: gap.From, To: gap.To,
	})
}
