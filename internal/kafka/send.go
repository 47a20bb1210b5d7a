package kafka

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/errorstate"
)

// SendTimeout is the longest that Send waits. A record may still arrive after it.
const SendTimeout = 30 * time.Second

// batchBytes keeps healthy records from overflowing Kafka's default limit together.
const batchBytes = 900_000

// Result is what became of one record. An error that is not Refused does not prove that it was not stored.
type Result struct {
	Partition int32
	Offset    int64
	Err       error
}

// Send writes records to one topic and returns a result for each. A record
// goes to its own partition if the topic has it, else where Java would put it.
// A partition's records keep their order: one that is refused takes no other
// with it, and one that fails otherwise takes all that follow.
func (c *Cluster) Send(ctx context.Context, topic string, records []errorstate.Record) []Result {
	ctx, cancel := context.WithTimeout(ctx, SendTimeout)
	defer cancel()
	var mu sync.Mutex
	known := map[int]Result{} // filled as partitions answer, so that one that hangs does not hide the others
	_, err := call(ctx, c, topic, func(s *session) (struct{}, error) {
		return struct{}{}, s.send(ctx, records, func(i int, r Result) {
			mu.Lock()
			defer mu.Unlock()
			known[i] = r
		})
	})
	mu.Lock()
	defer mu.Unlock()
	results := make([]Result, len(records))
	for i := range results {
		var answered bool
		if results[i], answered = known[i]; !answered {
			results[i].Err = err
		}
	}
	return results
}

// SendFirstFitting sends the first of the records that is not too large for its topic.
func (c *Cluster) SendFirstFitting(ctx context.Context, records iter.Seq[errorstate.Record]) (err error) {
	for record := range records {
		if err = c.Send(ctx, record.Topic, []errorstate.Record{record})[0].Err; !TooLarge(err) {
			break
		}
	}
	return err
}

func (s *session) send(ctx context.Context, records []errorstate.Record, report func(int, Result)) error {
	// Sending to a missing topic would block for each record, and then hide the cause.
	partitions, err := s.partitions()
	if err != nil {
		return err
	}
	if err := s.producer.start(s); err != nil {
		return err
	}
	byPartition := map[int32][]outgoing{}
	for i, record := range records {
		if record.Topic = s.topic; record.Partition < 0 || record.Partition >= partitions {
			if record.Partition, err = sarama.NewMurmur2Partitioner(s.topic).Partition(producerMessage(record), partitions); err != nil {
				return err
			}
		}
		byPartition[record.Partition] = append(byPartition[record.Partition], outgoing{record, func(r Result) { report(i, r) }})
	}
	var lanes sync.WaitGroup
	for partition, batch := range byPartition {
		lanes.Go(func() { s.producer.sendInOrder(ctx, partition, batch) })
	}
	lanes.Wait()
	return nil
}

type outgoing struct {
	record errorstate.Record
	report func(Result)
}

// topicProducer serves one topic, since within a sarama producer a stuck partition can hold up the rest.
type topicProducer struct {
	mu    sync.Mutex
	inner sarama.SyncProducerContext
	lanes sync.Map // of partition to *sync.Mutex
}

func (p *topicProducer) start(s *session) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inner == nil {
		inner, err := sarama.NewSyncProducerFromClient(s)
		if err != nil {
			return fmt.Errorf("start a producer, which needs the right to write to %s: %w", s.topic, err)
		}
		p.inner = inner.(sarama.SyncProducerContext)
	}
	return nil
}

func (p *topicProducer) close() {
	if p.inner != nil {
		_ = p.inner.Close()
	}
}

func (p *topicProducer) sendInOrder(ctx context.Context, partition int32, all []outgoing) {
	// Kafka refuses a batch as a whole, so no other caller's record may join ours.
	lane, _ := p.lanes.LoadOrStore(partition, &sync.Mutex{})
	lane.(*sync.Mutex).Lock()
	defer lane.(*sync.Mutex).Unlock()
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

// sendBatch halves a refused batch until the records to blame stand alone.
// It returns the partition's first fault that is no refusal. After one it sends
// nothing, as that would overtake the records that are to be tried again.
func (p *topicProducer) sendBatch(ctx context.Context, batch []outgoing, fault error) error {
	if fault != nil {
		for _, o := range batch {
			o.report(Result{Err: fault})
		}
		return fault
	}
	messages := make([]*sarama.ProducerMessage, len(batch))
	for i, o := range batch {
		messages[i] = producerMessage(o.record)
	}
	failures, _ := errors.AsType[sarama.ProducerErrors](p.inner.SendMessagesContext(ctx, messages))
	failed := map[*sarama.ProducerMessage]error{}
	for _, f := range failures {
		failed[f.Msg] = f.Err
		if _, overOwnLimit := errors.AsType[sarama.ConfigurationError](f.Err); overOwnLimit {
			failed[f.Msg] = errors.Join(sarama.ErrMessageSizeTooLarge, f.Err)
		}
	}
	var suspects []outgoing
	for i, m := range messages {
		switch err := failed[m]; {
		case err == nil:
			batch[i].report(Result{Partition: m.Partition, Offset: m.Offset})
		case len(batch) > 1 && (refusedRecord(err) || outOfSequence(err)):
			suspects = append(suspects, batch[i])
		default:
			batch[i].report(Result{Err: err})
			if fault == nil && !Refused(err) {
				fault = err
			}
		}
	}
	for _, half := range [][]outgoing{suspects[:len(suspects)/2], suspects[len(suspects)/2:]} {
		if len(half) > 0 {
			fault = p.sendBatch(ctx, half, fault)
		}
	}
	return fault
}
