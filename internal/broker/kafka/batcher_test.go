package kafka

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/IBM/sarama"
)

// readAhead is a partition that ends at an offset, and whose first messages have been fetched.
type readAhead struct {
	sarama.PartitionConsumer
	messages chan *sarama.ConsumerMessage
	end      int64
}

func (f readAhead) Messages() <-chan *sarama.ConsumerMessage { return f.messages }
func (f readAhead) HighWaterMarkOffset() int64               { return f.end }

func fetch(count, size int, end int64) readAhead {
	f, value := readAhead{messages: make(chan *sarama.ConsumerMessage, count), end: end}, make([]byte, size)
	for offset := range int64(count) {
		f.messages <- &sarama.ConsumerMessage{Offset: offset, Value: value}
	}
	return f
}

func TestWhatIsGatheredAndWhen(t *testing.T) {
	for name, c := range map[string]struct {
		count, size  int
		end          int64
		batch, ahead int
		after        time.Duration
	}{
		"a backlog fills the count":           {100, 1, 1000, 10, 10, 0},
		"large records fill the bytes":        {100, 1 << 20, 1000, 2, 2, 0},
		"the last record does not wait":       {1, 1, 1, 1, 0, 0},
		"nor does one before a marker":        {1, 1, 2, 1, 0, 0},
		"the rest of a backlog is waited for": {3, 1, 1000, 3, 0, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				partition := fetch(c.count, c.size, c.end)
				g, batches, start := &batcher{partition: partition, limit: 10, maxBytes: 2 << 20, linger: time.Second},
					make(chan []*sarama.ConsumerMessage), time.Now()
				go func() { _ = g.run(t.Context(), batches) }()
				batch := len(<-batches)
				synctest.Wait()
				if ahead := c.count - len(partition.messages) - batch; batch != c.batch || ahead != c.ahead ||
					time.Since(start) != c.after {
					t.Errorf("got %d records after %v, and %d more were gathered", batch, time.Since(start), ahead)
				}
			})
		})
	}
}

func TestWhatCameBeforeAFaultIsOfferedFirst(t *testing.T) {
	faults, batches := make(chan error, 1), make(chan []*sarama.ConsumerMessage, 25)
	faults <- errDamaged
	g := &batcher{partition: fetch(25, 1, 1000), faults: faults, limit: 10, maxBytes: 2 << 20, linger: time.Hour}
	if err := g.run(t.Context(), batches); !errors.Is(err, errDamaged) || len(batches) != 3 ||
		len(<-batches)+len(<-batches)+len(<-batches) != 25 {
		t.Errorf("it ended with %v", err)
	}
}
