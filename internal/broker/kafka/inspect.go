package kafka

import (
	"context"
	"errors"
	"slices"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/internal/jobs"
)

// inspect reads a fetch's worth of the partition alone. If that holds damage, it delivers every batch before the damaged one.
func (r *reader) inspect(ctx context.Context) error {
	p, err := r.newProbe(ctx)
	if err != nil {
		return err
	}
	defer p.close()
	ctx, release := r.Memory.Intake.Begin(ctx)
	defer release()
	size := r.config.Consumer.Fetch.Default
	if r.leaders != nil {
		size = 1 // all partitions may be here at once, and pull itself gets as far as the damage
	}
	for {
		f, err := p.fetch(r.Offset, size)
		switch needed := memoryFor(len(f.batches), pageBytes); {
		case errors.Is(err, errOutOfRange):
			err = r.returnToRange(ctx)
		case err != nil || len(f.batches) == 0:
			return err
		case !jobs.TryHold(ctx, needed):
			err = jobs.Hold(ctx, needed) // without the batch, which is fetched again
		default:
			if err := r.deliverFetched(ctx, f); !errors.Is(err, errOldFormat) { // that is left to the stream
				return err
			}
			return nil
		}
		if err != nil {
			return err
		}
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
		if err := r.passTo(ctx, page.next); err != nil {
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
		return r.passTo(ctx, min(oldest, r.handled))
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
	p, err := r.newProbe(ctx)
	if err != nil {
		return 0, err
	}
	defer p.close()
	var previous string
	for end = r.Offset; ; end++ {
		_, err := p.read(end)
		if damaged(err) && err.Error() != previous {
			_, err = p.read(end) // it may have been damaged only on its way
		}
		if err == nil || !damaged(err) && end > r.Offset {
			return end, r.checkTopic(ctx)
		} else if !damaged(err) {
			return 0, err
		}
		previous = err.Error()
	}
}
