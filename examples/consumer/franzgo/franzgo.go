// Package franzgo shows how a service on another Kafka client, here franz-go, reports its failures.
package franzgo

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ehs/ehs/consumer"
)

// Service consumes with a client that has a consumer group and kgo.DisableAutoCommit.
type Service struct {
	Client                  *kgo.Client
	Name, Group, ErrorTopic string
	// Handle must not change the record's bytes.
	Handle func(context.Context, consumer.Record) error
}

// Run returns when ctx ends or Kafka fails. No offset is committed before its record is processed or reported.
func (s Service) Run(ctx context.Context) error {
	for {
		fetches := s.Client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for r := range fetches.RecordsAll() {
			if err := s.process(ctx, r); err != nil {
				return err
			}
		}
		if err := s.Client.CommitUncommittedOffsets(kgo.PreCommitFnContext(ctx, s.addMetadata)); err != nil {
			return err
		}
	}
}

// addMetadata lets the Error Handling Service see that this group skips the resends of other services.
func (s Service) addMetadata(request *kmsg.OffsetCommitRequest) error {
	for _, topic := range request.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i].Metadata = new(consumer.CommitMetadata(s.Name))
		}
	}
	return nil
}

func (s Service) process(ctx context.Context, r *kgo.Record) error {
	original := consumer.Record{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp, Key: r.Key, Value: r.Value,
	}
	for _, h := range r.Headers {
		original.Headers = append(original.Headers, consumer.Header(h))
	}
	record, ours := consumer.Accept(original, s.Name)
	if !ours {
		return nil
	}
	err := consumer.Protect(func() error { return s.Handle(ctx, record) })
	if err == nil || ctx.Err() != nil {
		return ctx.Err() // a shutdown is not a failure
	}
	for report := range consumer.NewReport(original, s.Name, s.Group, err).Records(s.ErrorTopic) {
		out := &kgo.Record{Topic: report.Topic, Key: report.Key, Value: report.Value}
		for _, h := range report.Headers {
			out.Headers = append(out.Headers, kgo.RecordHeader(h))
		}
		err = s.Client.ProduceSync(ctx, out).FirstErr()
		if !errors.Is(err, kerr.MessageTooLarge) {
			break
		}
	}
	return err
}
