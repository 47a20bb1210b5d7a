package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"go.uber.org/zap"

	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
)

type report = failure.MessageProcessingFailedEvent

// reporter writes reports to the error topic.
type reporter struct {
	cluster    *kafka.Cluster
	encoder    failure.Encoder
	errorTopic string
	log        *zap.Logger
}

// send makes one attempt at a partition's reports, and returns those that were not acknowledged, in order.
func (r reporter) send(ctx context.Context, reports []*report) (left []*report, err error) {
	left, err = r.sendTogether(ctx, reports)
	if broker.TooLarge(err) {
		left, err = r.sendEach(ctx, left)
	}
	// One log line covers the batch, since a line for each report would be slow when many fail.
	if first := slices.IndexFunc(reports, func(sent *report) bool { return !slices.Contains(left, sent) }); first >= 0 {
		original := reports[first].Original
		r.log.Info("reported failures", zap.Int("count", len(reports)-len(left)), zap.String("topic", original.Topic),
			zap.Int32("partition", original.Partition), zap.Int64("offset", original.Offset),
			zap.String("code", reports[first].Failure.Code))
	}
	if err != nil {
		original := left[0].Original
		err = fmt.Errorf("offset %d of topic %s, partition %d: %w", original.Offset, original.Topic, original.Partition, err)
	}
	return left, err
}

func (r reporter) logFailure(err error) {
	r.log.Error("cannot report a failure; the partition waits until the error topic takes it", zap.Error(err))
}

// sendTogether sends the first form of each report in one batch. It stops before a report that cannot be encoded or has another topic.
func (r reporter) sendTogether(ctx context.Context, reports []*report) (left []*report, err error) {
	records := make([]Record, 0, len(reports))
	for _, report := range reports {
		record, encodeErr := firstForm(r.encoder.Records(ctx, r.errorTopic, *report))
		if encodeErr != nil && len(records) == 0 {
			return slices.Clone(reports), encodeErr
		} else if encodeErr != nil || len(records) > 0 && record.Topic != records[0].Topic {
			break
		}
		records = append(records, record)
	}
	for i, result := range r.cluster.SendUntilRefused(ctx, records[0].Topic, records) {
		if result.Err != nil {
			left, err = append(left, reports[i]), cmp.Or(err, result.Err)
		}
	}
	return append(left, reports[len(records):]...), err
}

func firstForm(forms iter.Seq[Record], err error) (Record, error) {
	if err != nil {
		return Record{}, err
	}
	for record := range forms {
		return record, nil
	}
	return Record{}, errors.New("the encoder yields no record")
}

// sendEach sends one report after the other, each in the first form that fits.
func (r reporter) sendEach(ctx context.Context, reports []*report) (left []*report, err error) {
	for i, report := range reports {
		forms, err := r.encoder.Records(ctx, r.errorTopic, *report)
		if err == nil {
			err = r.cluster.SendFirstFitting(ctx, forms)
		}
		if err != nil {
			return reports[i:], err
		}
	}
	return nil, nil
}

type native struct{}

func (native) Records(_ context.Context, errorTopic string, report failure.MessageProcessingFailedEvent) (iter.Seq[Record], error) {
	return report.Records(errorTopic), nil
}
