package kafka

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/sync/semaphore"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
)

// slowProducer answers a batch when it is told to, and refuses one that holds the value "bad".
type slowProducer struct {
	sarama.SyncProducerContext
	answer            chan struct{}
	batches, messages atomic.Int32
}

func (p *slowProducer) SendMessagesContext(ctx context.Context, messages []*sarama.ProducerMessage) error {
	p.batches.Add(1)
	var problem error
	select {
	case <-p.answer:
	case <-ctx.Done():
		problem = ctx.Err()
	}
	for _, m := range messages {
		if value, _ := m.Value.Encode(); string(value) == "bad" {
			problem = sarama.ErrInvalidRecord
		}
	}
	if problem == nil {
		p.messages.Add(int32(len(messages)))
		return nil
	}
	var failures sarama.ProducerErrors
	for _, m := range messages {
		failures = append(failures, &sarama.ProducerError{Msg: m, Err: problem})
	}
	return failures
}

func TestCallersThatWaitForAPartitionShareABatchButNoFate(t *testing.T) {
	for name, c := range map[string]struct {
		value            string
		leaveAfter       int // answers
		want             error
		batches, written int32
	}{
		"all is well":                    {"good", -1, nil, 2, 4},
		"one is refused":                 {"bad", -1, sarama.ErrInvalidRecord, 4, 3},
		"one gives up before their turn": {"good", 0, context.Canceled, 2, 3},
		"one gives up during their turn": {"good", 1, nil, 2, 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				inner := &slowProducer{answer: make(chan struct{})}
				producer := &topicProducer{inner: inner, inFlight: semaphore.NewWeighted(batchBytes), requestBytes: batchBytes}
				results := make([]error, 4)
				impatient, leave := context.WithCancel(t.Context())
				defer leave()
				var callers sync.WaitGroup
				for i := range results {
					o := outgoing{
						ctx: t.Context(), record: errorstate.Record{Value: []byte("good")},
						report: func(r broker.Receipt) { results[i] = r.Err },
					}
					if i == 1 { // the first to wait, who sends for the rest
						o.ctx, o.record.Value = impatient, []byte(c.value)
					}
					callers.Go(func() { producer.enqueue(0, []outgoing{o}) })
					synctest.Wait()
				}
				for answers := range c.leaveAfter + 1 {
					if answers > 0 {
						inner.answer <- struct{}{}
					}
					synctest.Wait()
					if answers == c.leaveAfter {
						leave()
						synctest.Wait()
					}
				}
				close(inner.answer)
				callers.Wait()
				if others := errors.Join(results[0], results[2], results[3]); others != nil || !errors.Is(results[1], c.want) {
					t.Errorf("got %v, want %v for the second only", results, c.want)
				}
				if inner.batches.Load() != c.batches || inner.messages.Load() != c.written {
					t.Errorf("%d records were written with %d batches", inner.messages.Load(), inner.batches.Load())
				}
			})
		})
	}
}

func TestOnlySendsThatOverlapShareACountOfPartitions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c topicInfoCache
		var asked int32
		enter := func(when string, want int32) {
			if got, err := c.enter(func() (topicInfo, error) {
				asked++
				return topicInfo{partitions: asked},
					nil
			}); got.partitions != want || err != nil {
				t.Errorf("%s: got answer %d, %v", when, got.partitions, err)
			}
		}
		enter("first", 1)
		c.leave()
		enter("alone", 2)
		enter("beside another", 2)
		time.Sleep(topicInfoTime)
		enter("later", 3)
	})
}
