package kafka

import (
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/broker"
)

var (
	errOutOfRange = fmt.Errorf("%w: the partition has no such offset", broker.ErrGone)
	errSlowRead   = errors.New("the broker did not deliver the record in time: with tiered storage, raise its remote.fetch.max.wait.ms")
)

type fetchOptions struct {
	// maxBytes is as Kafka stores them. The first batch comes whole in any case.
	maxBytes  int32
	isolation sarama.IsolationLevel
	// wait is how long the broker may wait for a record.
	wait time.Duration
}

// read returns the records from the offset on: those of one batch, or the next, and of those after it
// that fit. A consumer would not do: where the record is gone it can wait for ever.
func (s *session) read(partition int32, offset int64, maxBytes int32, isolation sarama.IsolationLevel) (page, error) {
	const leastPage, ratio = 64 << 10, 4
	info, err := s.info()
	if err != nil {
		return page{}, err
	}
	if partition < 0 || partition >= info.partitions {
		return page{}, fmt.Errorf("%w: the topic has no such partition", broker.ErrGone)
	}
	// The first try does not wait, since it may be at the partition's end.
	for _, wait := range []time.Duration{0, time.Second, 2 * time.Second, 4 * time.Second} {
		f, err := s.fetch(topicPartition{s.topic, partition}, offset, fetchOptions{maxBytes, isolation, wait})
		if err != nil {
			return page{}, err
		}
		p, err := f.unpack(offset, s.maxRecord).page(max(ratio*int(maxBytes), leastPage))
		beforeEnd := offset < f.stable || isolation == sarama.ReadUncommitted && offset < f.end
		switch {
		case p.next > offset || !beforeEnd && err == nil:
			return p, nil
		case err != nil && !errors.Is(err, errOldFormat):
			return page{}, err
		case len(f.batches) > 0:
			return page{next: offset + 1}, nil
		}
		// Tiered storage answers a slow remote read with no bytes and no error.
	}
	return page{}, errSlowRead
}

// fetch needs a client with sealFetches. If the broker only throttles, it returns no batches, and an end past the offset.
func (c *client) fetch(at topicPartition, offset int64, options fetchOptions) (fetched, error) {
	leader, err := c.Leader(at.topic, at.partition)
	if err != nil {
		return fetched{}, err
	}
	request := c.fetchRequest(options)
	request.AddBlock(at.topic, at.partition, offset, options.maxBytes, -1)
	answers, err := fetchPartitions(leader, request)
	if err != nil {
		_ = leader.Close()
		return fetched{}, errors.Join(err, c.RefreshMetadata(at.topic))
	}
	if len(answers) == 0 {
		return fetched{topicPartition: at, end: offset + 1, stable: offset + 1}, nil
	}
	switch f := answers[0]; {
	case f.topicPartition != at:
		return fetched{}, sarama.ErrIncompleteResponse
	case errors.Is(f.err, sarama.ErrOffsetOutOfRange):
		return f, errOutOfRange
	case !errors.Is(f.err, sarama.ErrNoError):
		return f, errors.Join(fmt.Errorf("topic %s: %w", at.topic, f.err), c.RefreshMetadata(at.topic))
	default:
		return f, nil
	}
}

// fetchRequest limits only each partition: the in-process broker names no aborted transactions in a response that is full.
func (c *client) fetchRequest(options fetchOptions) *sarama.FetchRequest {
	request := &sarama.FetchRequest{
		Version: 4, MinBytes: 1, MaxBytes: sarama.MaxResponseSize, Isolation: options.isolation, SessionEpoch: -1,
		MaxWaitTime: int32(options.wait.Milliseconds()), //nolint:gosec // seconds at most
	}
	if c.Config().Version.IsAtLeast(sarama.V2_1_0_0) {
		request.Version = 10 // the first that can carry zstd
	}
	return request
}
