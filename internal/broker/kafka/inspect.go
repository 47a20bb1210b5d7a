package kafka

import (
	"context"
	"errors"
	"slices"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/internal/jobs"
)

// inspect reads a fetch's worth of the partition alone. If that holds damage, it
// asks for less and less, and so delivers every batch before the damaged one.
func (r *reader) inspect(ctx context.Context) error {
	p, err := newProbe(ctx, r.Config, r.Topic, r.Partition)
	if err != nil {
		return err
	}
	defer p.close()
	whole := int64(max(r.config.Consumer.Fetch.Default, 1))
	for size := int64(1); ; {
		page, err := p.read(r.Offset, int32(size))
		switch {
		case damaged(err) && size > 1:
			size = max(size/16, 1)
			continue
		case errors.Is(err, errOutOfRange):
			if err := r.returnToRange(ctx); err != nil {
				return err
			}
			continue
		case err != nil:
			return err
		case page.next == r.Offset:
			return nil
		}
		if err := r.deliverPage(ctx, page); err != nil || size == whole {
			return err
		}
		size = min(size*4, whole)
	}
}

func (r *reader) deliverPage(ctx context.Context, page page) error {
	for records := range slices.Chunk(page.records, max(r.Batch, 1)) {
		batch := make([]*sarama.ConsumerMessage, len(records))
		for i, record := range records {
			batch[i] = Message(record)
			for _, interceptor := range r.config.Consumer.Interceptors {
				_ = jobs.Guard(r.Log, "consumer interceptor", func() { interceptor.OnConsume(batch[i]) })
			}
		}
		if err := r.deliver(ctx, batch); err != nil {
			return err
		}
	}
	if page.next > r.Offset {
		if err := r.advance(ctx, page.next, noWork); err != nil {
			return err
		}
	}
	r.recovered(r.Position)
	return nil
}

// returnToRange is for a partition that no longer has the reader's offset.
func (r *reader) returnToRange(ctx context.Context) error {
	oldest, err := r.queries.offset(ctx, r.Topic, r.Partition, sarama.OffsetOldest)
	if err != nil {
		return err
	}
	switch err := r.checkTopic(ctx); {
	case err != nil:
		return err
	case oldest > r.Offset && r.handled > r.Offset: // these were only being read again
		return r.advance(ctx, min(oldest, r.handled), noWork)
	case oldest > r.Offset:
		return r.skip(ctx, pollerror.Removed, oldest)
	case oldest == r.Offset:
		return sarama.ErrOffsetOutOfRange
	}
	return errStartOver // it was cut back
}

// findDamageEnd returns the first offset after the unreadable data. It tries every one, since a
// damaged batch's length cannot be trusted, and a jump could clear a healthy batch between two damaged ones.
func (r *reader) findDamageEnd(ctx context.Context) (end int64, _ error) {
	p, err := newProbe(ctx, r.Config, r.Topic, r.Partition)
	if err != nil {
		return 0, err
	}
	defer p.close()
	var previous string
	for end = r.Offset; ; end++ {
		_, err := p.read(end, 1)
		if skippable(err) && err.Error() != previous {
			_, err = p.read(end, 1) // it may have been damaged only on its way
		}
		if err == nil || !skippable(err) && end > r.Offset {
			return end, r.checkTopic(ctx)
		} else if !skippable(err) {
			return 0, err
		}
		previous = err.Error()
	}
}
