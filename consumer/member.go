package consumer

import (
	"context"
	"slices"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/jobs"
)

// member is the kafka.Handler of Run.
type member struct{ *GroupHandler }

func (m member) Claim(ctx context.Context, claim broker.Claim) (kafka.HandleBatch, string, error) {
	var order *keyOrder
	if m.config.OrderTopic != "" {
		order = m.loadOrder(ctx, claim.Topic, claim.Partition)
	}
	return func(ctx context.Context, messages []*sarama.ConsumerMessage, mark func(int64)) error {
		if !m.processAll(ctx, order, slices.Values(messages), mark) {
			return context.Canceled
		}
		return nil
	}, "", ctx.Err()
}

func (member) Assigned(map[string][]int32) {}

func (member) FetchFailed(context.Context, string, int32, bool, error) {}

func (member) FetchRecovered(string, int32) {}

func (m member) Report(ctx context.Context, id string, err *pollerror.Error) error {
	unreadable := kafka.UnreadableReport(id, err)
	unreadable.Failure.Service, unreadable.Failure.ConsumerGroup = m.config.Service, m.config.Group
	sending, cancel := jobs.WithGrace(ctx, sendGrace)
	defer cancel()
	return jobs.Retry(ctx, func() error {
		_, err := m.reporter.send(sending, []*report{&unreadable})
		return err
	}, m.reporter.logFailure)
}

func (m member) Skip(_ context.Context, _ string, gap pollerror.Gap) error {
	if m.config.OnGap != nil {
		_ = jobs.Guard(m.config.Logger, "OnGap hook", func() { m.config.OnGap(gap) })
	}
	return nil
}
