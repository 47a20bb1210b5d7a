package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/sync/semaphore"

	"github.com/ehs/ehs/internal/broker"
)

// topicProducer serves one topic, since within a sarama producer a stuck partition can hold up the rest.
type topicProducer struct {
	mu     sync.Mutex
	inner  sarama.SyncProducerContext
	queues sync.Map // of partition to *partitionQueue
	// inFlight holds at most requestBytes, since sarama joins the batches of all partitions into one request.
	inFlight     *semaphore.Weighted
	requestBytes int
}

func (p *topicProducer) start(s *session) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inner == nil {
		inner, err := sarama.NewSyncProducerFromClient(s)
		if err != nil {
			return fmt.Errorf("start a producer, which needs the right to write to %s: %w", s.topic, explainWrite(err))
		}
		p.inner, p.requestBytes = inner.(sarama.SyncProducerContext), s.Config().Producer.MaxMessageBytes
		p.inFlight = semaphore.NewWeighted(int64(p.requestBytes))
	}
	return nil
}

func (p *topicProducer) close() {
	if p.inner != nil {
		_ = p.inner.Close()
	}
}

// partitionQueue sends one batch at a time to a partition. Kafka refuses a batch as a whole, so we must know what each holds.
type partitionQueue struct {
	mu sync.Mutex
	// last is the latest batch, which others may add to while it is open.
	last *sharedBatch
}

// sharedBatch holds the records of all the callers that wait for the same round trip.
type sharedBatch struct {
	records []outgoing
	open    bool
	sent    chan struct{}
}

// enqueue lets callers share a batch, or a partition would take only one of them for each round trip.
func (p *topicProducer) enqueue(partition int32, records []outgoing) {
	found, _ := p.queues.LoadOrStore(partition, &partitionQueue{})
	l := found.(*partitionQueue)
	l.mu.Lock()
	ahead := l.last
	if ahead != nil && ahead.open {
		ahead.records = append(ahead.records, records...)
		l.mu.Unlock()
		<-ahead.sent
		return
	}
	own := &sharedBatch{records: records, open: true, sent: make(chan struct{})}
	l.last = own
	l.mu.Unlock()
	defer close(own.sent)
	if ahead != nil {
		<-ahead.sent
	}
	l.mu.Lock()
	records, own.records, own.open = own.records, nil, false
	l.mu.Unlock()
	p.sendInOrder(records)
}

// untilAllCancel returns a context that ends once every caller has given up.
func untilAllCancel(records []outgoing) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		for _, o := range records {
			select {
			case <-o.ctx.Done():
			case <-ctx.Done():
			}
		}
	}()
	return ctx, cancel
}

func (p *topicProducer) sendInOrder(all []outgoing) {
	ctx, cancel := untilAllCancel(all)
	defer cancel()
	var fault error
	for len(all) > 0 {
		n, size := 1, all[0].record.Size()
		for ; n < len(all) && size+all[n].record.Size() <= batchBytes; n++ {
			size += all[n].record.Size()
		}
		fault = p.sendBatch(ctx, all[:n], fault)
		all = all[n:]
	}
}

// sendBatch halves a refused batch until the records that cause the refusal are alone.
// It returns the partition's first fault that is no refusal. After one it sends
// nothing, as that would overtake the records that are to be tried again.
func (p *topicProducer) sendBatch(ctx context.Context, batch []outgoing, fault error) error {
	batch = slices.DeleteFunc(slices.Clone(batch), func(o outgoing) bool {
		err := cmp.Or(fault, o.ctx.Err())
		if err != nil {
			o.report(broker.Receipt{Err: err})
		}
		return err != nil
	})
	if len(batch) == 0 {
		return fault
	}
	messages := make([]*sarama.ProducerMessage, len(batch))
	now := time.Now().Truncate(time.Millisecond) // the original's timestamp could make the record expire early
	for i, o := range batch {
		messages[i] = producerMessage(o.record)
		messages[i].Timestamp = now
	}
	failed := p.produce(ctx, messages)
	var retry []outgoing
	for i, m := range messages {
		switch err := failed[m]; {
		case err == nil:
			batch[i].report(broker.Receipt{Partition: m.Partition, Offset: m.Offset, Timestamp: m.Timestamp})
		case len(batch) > 1 && (refusedRecord(err) || outOfSequence(err)):
			retry = append(retry, batch[i])
		case outOfSequence(err) && !batch[i].resequenced:
			batch[i].resequenced = true
			retry = append(retry, batch[i])
		default:
			batch[i].report(broker.Receipt{Err: err})
			if fault == nil && !refused(err) {
				fault = err
			}
		}
	}
	for _, half := range [][]outgoing{retry[:len(retry)/2], retry[len(retry)/2:]} {
		if len(half) > 0 {
			fault = p.sendBatch(ctx, half, fault)
		}
	}
	return fault
}

// batchOverhead is room for what a partition adds to a request besides its records.
const batchOverhead = 100

// produce sends one partition's messages once they fit a request, and returns the errors of those that failed.
func (p *topicProducer) produce(ctx context.Context, messages []*sarama.ProducerMessage) map[*sarama.ProducerMessage]error {
	size, failed := batchOverhead, map[*sarama.ProducerMessage]error{}
	for _, m := range messages {
		size += m.ByteSize(2)
	}
	room := int64(min(size, p.requestBytes)) // sarama splits or refuses what is larger
	if err := p.inFlight.Acquire(ctx, room); err != nil {
		for _, m := range messages {
			failed[m] = err
		}
		return failed
	}
	defer p.inFlight.Release(room)
	failures, _ := errors.AsType[sarama.ProducerErrors](p.inner.SendMessagesContext(ctx, messages))
	for _, f := range failures {
		failed[f.Msg] = explainWrite(f.Err)
	}
	return failed
}

// SendSettings implements broker.Inspector. Settings that have become invalid limit nothing here, since every call fails with them.
func (c *Cluster) SendSettings() broker.SendSettings {
	config, err := c.config.Sarama()
	if err != nil {
		return broker.SendSettings{}
	}
	producer := config.Producer
	return broker.SendSettings{RequestLimit: producer.MaxMessageBytes, Compressed: producer.Compression != sarama.CompressionNone}
}

// explainWrite adds what to change, where Kafka's own words do not tell.
func explainWrite(err error) error {
	_, overOwnLimit := errors.AsType[sarama.ConfigurationError](err)
	switch {
	case overOwnLimit:
		return fmt.Errorf("%w: it is above EHS_KAFKA_MAX_REQUEST_BYTES, or MaxRequestBytes in Go: %w", sarama.ErrMessageSizeTooLarge, err)
	case errors.Is(err, sarama.ErrClusterAuthorizationFailed):
		return fmt.Errorf("%w: a producer needs WRITE on some topic, and before Kafka 2.8 IDEMPOTENT_WRITE on the cluster; "+
			"on Amazon MSK with IAM, allow kafka-cluster:WriteDataIdempotently on the cluster", err)
	case isAny(err, sarama.ErrUnsupportedForMessageFormat, sarama.ErrUnsupportedCompressionType):
		return fmt.Errorf("%w: if the broker takes no gzip, set EHS_KAFKA_COMPRESSION, or Compression in Go, to none", err)
	}
	return err
}
