// Package consumer is what a business service imports. It runs a handler on
// each Kafka message, reports a failure to the error topic, and only then
// commits its offset.
//
// Run joins a consumer group; Wrap serves a sarama group that the service
// already has. Accept, Protect and NewReport do the same job for any other
// client, and Recorder tests a handler without a broker.
package consumer

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/ehs/ehs/internal/broker/kafka"
)

// Handler processes one message. Partitions are handled side by side, each in order.
//
// Mark an error with Temporary or Permanent; any other error, and a panic, goes
// to an operator. The context ends at shutdown and at a rebalance. An error
// after that is no failure, and the message is delivered again.
type Handler func(ctx context.Context, message *sarama.ConsumerMessage) error

// Run consumes until ctx ends, then commits, leaves the group and returns nil.
// It fails for a bad Config, and with a *pollerror.Error if Config.PollErrors
// stops it. By default, faults of Kafka are logged and retried.
func Run(ctx context.Context, config Config, handler Handler) error {
	h, err := wrap(config, handler)
	if len(config.Topics) == 0 {
		err = errors.Join(err, errors.New("set Config.Topics"))
	}
	if err != nil {
		return err
	}
	defer h.Close()
	return kafka.Group{
		Config: config.Kafka, ID: config.Group, Service: h.config.Service, Topics: config.Topics, Handler: member{h}, Batch: outboxReports,
		Strategy: h.config.PollErrors, Grace: 30 * time.Second, Log: h.config.Logger,
	}.Run(ctx)
}

// GroupHandler is a sarama.ConsumerGroupHandler that reports failures. It marks
// offsets and leaves committing them to the group.
type GroupHandler struct {
	config   Config
	handler  Handler
	reporter reporter
}

// Wrap returns a GroupHandler for a sarama consumer group of your own. It
// connects when it first has a failure to report. Close it after the group.
//
// Your group does the fetching, so poll errors, gaps and recreated topics are
// yours to handle, and Wrap refuses Config.PollErrors and Config.OnGap.
func Wrap(config Config, handler Handler) (*GroupHandler, error) {
	if config.PollErrors != nil || config.OnGap != nil {
		return nil, errors.New("a group of your own does its own fetching: use Run, or unset Config.PollErrors and Config.OnGap")
	}
	return wrap(config, handler)
}

func wrap(config Config, handler Handler) (*GroupHandler, error) {
	config = config.withDefaults()
	if err := config.validate(handler); err != nil {
		return nil, err
	}
	log := config.Logger.With(zap.String("errorTopic", config.ErrorTopic))
	return &GroupHandler{config, handler, reporter{kafka.NewCluster(config.Kafka), config.Encoder, config.ErrorTopic, log}}, nil
}

// Setup does nothing.
func (*GroupHandler) Setup(sarama.ConsumerGroupSession) error { return nil }

// Cleanup does nothing.
func (*GroupHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

// ConsumeClaim handles a partition's messages until the session ends.
func (h *GroupHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	var order *keyOrder
	if h.config.OrderTopic != "" {
		order = h.loadOrder(session.Context(), claim.Topic(), claim.Partition())
	}
	h.processAll(session.Context(), order, func(yield func(*sarama.ConsumerMessage) bool) {
		for message := range claim.Messages() {
			if !yield(message) {
				return
			}
		}
	}, kafka.NewMarker(session, claim, h.config.Service).Mark)
	return nil
}

// Close releases the connection that reports were sent on.
func (h *GroupHandler) Close() { h.reporter.cluster.Close() }

// processAll reports whether all of a partition's messages were processed or reported before ctx ended.
// The order is nil without Config.OrderTopic.
func (h *GroupHandler) processAll(
	ctx context.Context, order *keyOrder, messages iter.Seq[*sarama.ConsumerMessage], mark func(next int64),
) bool {
	var original messageCopy
	out, interrupted := newOutbox(ctx, h.reporter, mark), false
	process := func(m *sarama.ConsumerMessage) (*report, error) {
		return h.config.process(ctx, h.handler, m, &original)
	}
	for message := range messages {
		if ctx.Err() != nil {
			interrupted = true
			break
		}
		offset := message.Offset // the handler may change it
		report, changes, err := order.take(message, process)
		if err != nil {
			interrupted = true
			break
		}
		out.add(offset, report, changes)
	}
	return out.close() && !interrupted
}
