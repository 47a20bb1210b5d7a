package kafka

import (
	"cmp"
	"context"
	"time"

	"github.com/IBM/sarama"
)

// gatherBytes is the size that ends a batch, whatever its count.
const gatherBytes = 4 << 20

// batcher collects a partition's next batch while the handler works on the last.
type batcher struct {
	partition       sarama.PartitionConsumer
	faults          <-chan error
	limit, maxBytes int
	// linger is how long a batch may wait for records that the partition is known to have.
	linger time.Duration

	batch []*sarama.ConsumerMessage
	bytes int
}

// run offers batches until ctx ends or a fetch fails.
// What came before the fault is offered first, since it may be gone from the topic by now.
func (b *batcher) run(ctx context.Context, batches chan<- []*sarama.ConsumerMessage) (fault error) {
	messages := b.partition.Messages()
	var lingering <-chan time.Time
	for {
		in, out := messages, batches
		switch ended := fault != nil && len(messages) == 0; {
		case ended && len(b.batch) == 0:
			return fault
		case ended || b.full():
			in = nil
		case len(b.batch) == 0 || lingering != nil && b.moreToCome():
			out = nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case fault = <-b.faults:
			b.faults = nil
		case <-lingering:
			lingering = nil
		case out <- b.batch:
			b.batch, b.bytes, lingering = make([]*sarama.ConsumerMessage, 0, len(b.batch)), 0, nil
		case message, open := <-in:
			if !open {
				fault = cmp.Or[error](fault, sarama.ErrOffsetOutOfRange) // or else sarama's retries ran out; an inspection tells
				continue
			}
			if len(b.batch) == 0 {
				lingering = time.After(b.linger)
			}
			for b.add(message); len(messages) > 0 && !b.full(); { // far cheaper than a select for each
				b.add(<-messages)
			}
		}
	}
}

func (b *batcher) add(m *sarama.ConsumerMessage) {
	b.batch = append(b.batch, m)
	b.bytes += len(m.Key) + len(m.Value)
	for _, h := range m.Headers {
		b.bytes += len(h.Key) + len(h.Value) + perHeader
	}
}

func (b *batcher) full() bool { return len(b.batch) >= max(b.limit, 1) || b.bytes >= b.maxBytes }

// moreToCome does not count one last offset, which may be a transaction's marker.
func (b *batcher) moreToCome() bool {
	return b.partition.HighWaterMarkOffset() > b.batch[len(b.batch)-1].Offset+2
}
