package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/errorstate"
)

// ErrGone means that there is no record at a position.
var ErrGone = errors.New("there is no record at that offset")

// Read returns the record at a position. An error that is neither ErrGone nor Refused may pass.
func (c *Cluster) Read(ctx context.Context, topic string, partition int32, offset int64) (errorstate.Record, error) {
	return call(ctx, c, func(s *session) (errorstate.Record, error) {
		block, err := s.fetch(topic, partition, offset)
		if err != nil {
			return errorstate.Record{}, err
		}
		for _, records := range block.RecordsSet {
			batch := records.RecordBatch
			if batch == nil || batch.Control {
				continue
			}
			for _, r := range batch.Records {
				if batch.FirstOffset+r.OffsetDelta != offset {
					continue
				}
				timestamp := batch.FirstTimestamp.Add(r.TimestampDelta)
				if batch.LogAppendTime {
					timestamp = batch.MaxTimestamp
				}
				record := errorstate.Record{
					Topic: topic, Partition: partition, Offset: offset, Timestamp: timestamp, Key: r.Key, Value: r.Value, Headers: headers(r.Headers),
				}
				return record.Clone(), nil // lets go of the rest of the batch
			}
		}
		return errorstate.Record{}, ErrGone
	})
}

// fetch returns the one batch that holds the offset, or the next. A consumer
// would not do: where the record is gone it can wait for ever.
func (s *session) fetch(topic string, partition int32, offset int64) (*sarama.FetchResponseBlock, error) {
	partitions, err := s.partitions(topic)
	if err != nil {
		return nil, err
	}
	if partition >= partitions {
		return nil, ErrGone
	}
	leader, err := s.Leader(topic, partition)
	if err != nil {
		return nil, err
	}
	request := &sarama.FetchRequest{Version: 4, MaxBytes: 1, SessionEpoch: -1}
	if s.Config().Version.IsAtLeast(sarama.V2_1_0_0) {
		request.Version = 10 // the first that can carry zstd
	}
	request.AddBlock(topic, partition, offset, 1, -1)
	response, err := leader.Fetch(request)
	if err != nil {
		_ = leader.Close()
		return nil, errors.Join(err, s.RefreshMetadata(topic))
	}
	switch block := response.GetBlock(topic, partition); {
	case block == nil:
		return nil, sarama.ErrIncompleteResponse
	case errors.Is(block.Err, sarama.ErrOffsetOutOfRange):
		return nil, ErrGone
	case !errors.Is(block.Err, sarama.ErrNoError):
		return nil, errors.Join(fmt.Errorf("topic %s: %w", topic, block.Err), s.RefreshMetadata(topic))
	default:
		return block, nil
	}
}
