package kafka

import (
	"context"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/errorstate"
)

// ScanAll implements broker.Reader.
func (c *Cluster) ScanAll(ctx context.Context, topic string, partition int32, from, until int64, visit func(r errorstate.Record, decided bool) bool) error {
	for decided := true; from < until; {
		isolation := sarama.ReadCommitted
		if !decided {
			isolation = sarama.ReadUncommitted
		}
		offset := from
		p, err := call(ctx, c, topic, func(s *session) (page, error) { return s.read(partition, offset, fetchBytes, isolation) })
		for _, record := range p.records {
			if record.Offset >= until || !visit(record, decided) {
				return nil
			}
		}
		switch {
		case err != nil:
			return err
		case p.next > from:
			from = p.next
		case decided:
			decided = false
		default:
			return errOutOfRange // the partition has been cut back
		}
	}
	return nil
}
