package kafka

import (
	"context"
	"errors"
	"math"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
)

// fetchBytes is about how much ReadFrom reads at a time.
const fetchBytes = 1 << 20

// Read implements broker.Reader.
func (c *Cluster) Read(ctx context.Context, topic string, partition int32, offset int64) (errorstate.Record, error) {
	return call(ctx, c, topic, func(s *session) (errorstate.Record, error) {
		p, err := s.read(partition, offset, 1, sarama.ReadUncommitted)
		if err != nil {
			return errorstate.Record{}, err
		}
		if len(p.records) == 0 || p.records[0].Offset != offset {
			return errorstate.Record{}, broker.ErrGone
		}
		return p.records[0].Clone(), nil // lets go of the rest of the batch
	})
}

// ReadAt implements broker.Reader.
func (c *Cluster) ReadAt(ctx context.Context, topic string, partition int32, offset int64, many bool) ([]errorstate.Record, int64, error) {
	maxBytes := int32(1)
	if many {
		maxBytes = fetchBytes
	}
	p, err := call(ctx, c, topic, func(s *session) (page, error) {
		p, err := s.read(partition, offset, maxBytes, sarama.ReadUncommitted)
		if !errors.Is(err, errOutOfRange) {
			return p, err
		}
		p.next, err = s.GetOffset(topic, partition, sarama.OffsetOldest)
		if p.next <= offset {
			p.next = math.MaxInt64 // it is beyond the end
		}
		return p, err
	})
	return p.records, p.next, err
}

// Bounds implements broker.Reader.
func (c *Cluster) Bounds(ctx context.Context, topic string) ([]broker.Bounds, error) {
	return call(ctx, c, topic, func(s *session) ([]broker.Bounds, error) {
		info, err := s.info()
		if err != nil {
			return nil, err
		}
		bounds := make([]broker.Bounds, info.partitions)
		for partition := range info.partitions {
			oldest, errOldest := s.GetOffset(topic, partition, sarama.OffsetOldest)
			end, errEnd := s.GetOffset(topic, partition, sarama.OffsetNewest)
			if err := errors.Join(errOldest, errEnd); err != nil {
				return nil, err
			}
			bounds[partition] = broker.Bounds{Oldest: oldest, End: end}
		}
		return bounds, nil
	})
}

// ReadFrom implements broker.Reader.
func (c *Cluster) ReadFrom(ctx context.Context, topic string, partition int32, offset int64) ([]errorstate.Record, int64, error) {
	p, err := call(ctx, c, topic, func(s *session) (page, error) {
		p, err := s.read(partition, offset, fetchBytes, sarama.ReadCommitted)
		if !errors.Is(err, errOutOfRange) {
			return p, err
		}
		oldest, err := s.GetOffset(topic, partition, sarama.OffsetOldest)
		if err != nil || oldest <= offset {
			return page{next: offset}, err
		}
		return s.read(partition, oldest, fetchBytes, sarama.ReadCommitted)
	})
	return p.records, p.next, err
}

// ScanAll implements broker.Reader.
func (c *Cluster) ScanAll(ctx context.Context, topic string, partition int32, from, until int64, visit broker.ScanVisitor) error {
	for isolation := sarama.ReadCommitted; from < until; {
		offset := from
		p, err := call(ctx, c, topic, func(s *session) (page, error) { return s.read(partition, offset, fetchBytes, isolation) })
		for _, record := range p.records {
			if record.Offset >= until || !visit(record, isolation == sarama.ReadCommitted) {
				return nil
			}
		}
		switch {
		case err != nil:
			return err
		case p.next > from:
			from = p.next
		case isolation == sarama.ReadCommitted:
			isolation = sarama.ReadUncommitted
		default:
			return errOutOfRange // the partition has been cut back
		}
	}
	return nil
}
