package kafka

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
)

var (
	errOutOfRange = fmt.Errorf("%w: the partition has no such offset", broker.ErrGone)
	errSlowRead   = errors.New("the broker did not deliver the record in time: with tiered storage, raise its remote.fetch.max.wait.ms")
)

type page struct {
	records []errorstate.Record
	next    int64
}

// read returns the batch that holds the offset, or the next, and those after it
// that fit. A consumer would not do: where the record is gone it can wait for ever.
func (s *session) read(partition int32, offset int64, maxBytes int32, isolation sarama.IsolationLevel) (page, error) {
	info, err := s.info()
	if err != nil {
		return page{}, err
	}
	if partition < 0 || partition >= info.partitions {
		return page{}, fmt.Errorf("%w: the topic has no such partition", broker.ErrGone)
	}
	// The first try does not wait, since it may be at the partition's end.
	for _, waitMillis := range []int32{0, 1000, 2000, 4000} {
		request := s.fetchRequest(maxBytes, isolation)
		request.MaxWaitTime, request.MinBytes = waitMillis, 1
		request.AddBlock(s.topic, partition, offset, maxBytes, -1)
		emptyBefore := s.emptyFetches.count.Load()
		block, err := s.fetch(partition, request)
		if err != nil {
			return page{}, err
		}
		p := pageOf(block, topicPartition{s.topic, partition}, offset)
		beforeEnd := offset < block.LastStableOffset || isolation == sarama.ReadUncommitted && offset < block.HighWaterMarkOffset
		if p.next > offset || !beforeEnd {
			return p, nil
		}
		if s.emptyFetches.count.Load() == emptyBefore {
			return page{next: offset + 1}, nil // bytes came, and sarama hides a batch that compaction has emptied
		}
		// Tiered storage answers a slow remote read with no bytes and no error.
	}
	return page{}, errSlowRead
}

func (s *session) fetch(partition int32, request *sarama.FetchRequest) (*sarama.FetchResponseBlock, error) {
	leader, err := s.Leader(s.topic, partition)
	if err != nil {
		return nil, err
	}
	response, err := leader.Fetch(request)
	if err != nil {
		_ = leader.Close()
		return nil, errors.Join(err, s.RefreshMetadata(s.topic))
	}
	block := response.GetBlock(s.topic, partition)
	switch {
	case block == nil:
		return nil, sarama.ErrIncompleteResponse
	case errors.Is(block.Err, sarama.ErrOffsetOutOfRange):
		return nil, errOutOfRange
	case !errors.Is(block.Err, sarama.ErrNoError):
		return nil, errors.Join(fmt.Errorf("topic %s: %w", s.topic, block.Err), s.RefreshMetadata(s.topic))
	}
	return block, nil
}

func (c *client) fetchRequest(maxBytes int32, isolation sarama.IsolationLevel) *sarama.FetchRequest {
	request := &sarama.FetchRequest{Version: 4, MaxBytes: maxBytes, Isolation: isolation, SessionEpoch: -1}
	if c.Config().Version.IsAtLeast(sarama.V2_1_0_0) {
		request.Version = 10 // the first that can carry zstd
	}
	return request
}

// emptyFetches counts a client's responses without record bytes, which sarama shows only to its metrics.
// A reader that sees another's empty response merely tries again.
type emptyFetches struct {
	metrics.Registry
	metrics.NilHistogram
	count atomic.Int64
}

func (e *emptyFetches) GetOrRegister(name string, metric any) any {
	if name == responseSizeMetric {
		return e
	}
	return e.Registry.GetOrRegister(name, metric)
}

func (e *emptyFetches) Update(bytes int64) {
	if bytes == 0 {
		e.count.Add(1)
	}
}
