package main

import (
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"net/http/httptest"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"golang.org/x/sync/errgroup"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/broker/kafka"
)

// A batch of reports, which is compressed as one, ends at either limit.
const reportsPerBatch, reportBytesPerBatch = 100, 900_000

// storm is a workload's reports, which are on an error topic.
type storm struct {
	workload
	errorTopic string
	// settings are what an instance needs to read them.
	settings []string
}

// newStorm has the reports written by the function for a format.
func (r *rig) newStorm(ctx context.Context, failures, payload int, write func(*rig, context.Context, *storm) error) (*storm, error) {
	topic, errTopic := r.newTopic(ctx, "orders")
	errorTopic, err := r.newTopic(ctx, "failed")
	if err := errors.Join(err, errTopic); err != nil {
		return nil, err
	}
	s := &storm{workload: newWorkload(topic, failures), errorTopic: errorTopic}
	s.payload = payload
	return s, write(r, ctx, s)
}

func (r *rig) deleteStorm(ctx context.Context, s *storm) {
	_, _ = r.admin.DeleteTopics(ctx, s.topic, s.errorTopic)
}

func (r *rig) writeNative(ctx context.Context, s *storm) error {
	return r.writeReports(ctx, s, nativeFormat{})
}

func (r *rig) writeJEAP(ctx context.Context, s *storm) error {
	server := httptest.NewServer(srfake.NewRegistry().Handler())
	r.onClose(server.Close)
	s.settings = []string{"EHS_SCHEMA_REGISTRY_URL=" + server.URL}
	schemas, err := registry.NewConfluent(registry.ConfluentConfig{URL: server.URL})
	if err != nil {
		return err
	}
	encoder, err := jeap.NewEncoder("shop", schemas)
	if err != nil {
		return err
	}
	return errors.Join(r.writeOriginals(ctx, s), r.writeReports(ctx, s, encoder))
}

func (r *rig) writeSpring(ctx context.Context, s *storm) error {
	s.settings = []string{"EHS_CLASSIFY_RULES=text='" + temporaryStatus + "'"}
	return errors.Join(r.writeOriginals(ctx, s), r.writeReports(ctx, s, springFormat{}))
}

// writeOriginals is for the formats whose copy is not exact, since intake then reads the original.
func (r *rig) writeOriginals(ctx context.Context, s *storm) error {
	written := kgo.AbortingFirstErrPromise(r.client)
	for i := range s.failures {
		o := s.report(i).Original
		record := &kgo.Record{Topic: o.Topic, Partition: o.Partition, Timestamp: o.Timestamp, Key: o.Key, Value: o.Value}
		for _, h := range o.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader(h))
		}
		r.client.Produce(ctx, record, written.Promise())
	}
	return written.Err()
}

// writeReports sends through the producer of package consumer, and so with its compression.
func (r *rig) writeReports(ctx context.Context, s *storm, format failure.Encoder) error {
	cluster := kafka.NewCluster(kafkaconfig.Config{Brokers: []string{r.kafka.Addr}})
	defer cluster.Close()
	writers, ctx := errgroup.WithContext(ctx)
	for partition := range partitions {
		writers.Go(func() error {
			var batch []errorstate.Record
			for i := partition; i < s.failures; i += partitions {
				forms, err := format.Records(ctx, s.errorTopic, s.report(i))
				if err != nil {
					return err
				}
				for whole := range forms {
					whole.Partition = int32(partition)
					batch = append(batch, whole)
					break
				}
				if len(batch) < reportsPerBatch && len(batch)*s.payload < reportBytesPerBatch && i+partitions < s.failures {
					continue
				}
				for _, result := range cluster.Send(ctx, s.errorTopic, batch) {
					if result.Err != nil {
						return result.Err
					}
				}
				batch = nil
			}
			return nil
		})
	}
	return writers.Wait()
}

type failedEvent = failure.MessageProcessingFailedEvent

type nativeFormat struct{}

func (nativeFormat) Records(_ context.Context, topic string, report failedEvent) (iter.Seq[errorstate.Record], error) {
	return report.Records(topic), nil
}

// springFormat writes the headers of Spring Kafka's DeadLetterPublishingRecoverer.
type springFormat struct{}

func (springFormat) Records(_ context.Context, topic string, report failedEvent) (iter.Seq[errorstate.Record], error) {
	o, f := report.Original, report.Failure
	letter := errorstate.Record{Topic: topic, Key: o.Key, Value: o.Value, Headers: append(o.Headers, []errorstate.Header{
		{Key: "kafka_dlt-exception-fqcn", Value: []byte("org.springframework.kafka.listener.ListenerExecutionFailedException")},
		{Key: "kafka_dlt-exception-cause-fqcn", Value: []byte(f.Code)},
		{Key: "kafka_dlt-exception-message", Value: []byte("Listener method threw exception; " + f.Message)},
		{Key: "kafka_dlt-exception-stacktrace", Value: []byte(f.StackTrace)},
		{Key: "kafka_dlt-original-topic", Value: []byte(o.Topic)},
		{Key: "kafka_dlt-original-partition", Value: binary.BigEndian.AppendUint32(nil, uint32(o.Partition))},
		{Key: "kafka_dlt-original-offset", Value: binary.BigEndian.AppendUint64(nil, uint64(o.Offset))},
		{Key: "kafka_dlt-original-timestamp", Value: binary.BigEndian.AppendUint64(nil, uint64(o.Timestamp.UnixMilli()))},
		{Key: "kafka_dlt-original-timestamp-type", Value: []byte("CreateTime")},
		{Key: "kafka_dlt-original-consumer-group", Value: []byte(f.ConsumerGroup)},
	}...)}
	return slices.Values([]errorstate.Record{letter}), nil
}
