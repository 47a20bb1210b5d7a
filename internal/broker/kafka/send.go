package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/sync/singleflight"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
)

// batchBytes keeps healthy records from overflowing Kafka's default limit together.
const batchBytes = 900_000

// Send writes records to one topic and returns a result for each. A record
// goes to its own partition if the topic has it, else where Java would put it.
// A partition's records keep their order: one that is refused takes no other
// with it, and one that fails otherwise takes all that follow.
func (c *Cluster) Send(ctx context.Context, topic string, records []errorstate.Record) []broker.Receipt {
	return c.send(ctx, topic, records, false)
}

// SendUntilRefused is Send, but a refused record also takes all that follow on its partition, so that it can be replaced in its place.
func (c *Cluster) SendUntilRefused(ctx context.Context, topic string, records []errorstate.Record) []broker.Receipt {
	return c.send(ctx, topic, records, true)
}

func (c *Cluster) send(ctx context.Context, topic string, records []errorstate.Record, untilRefused bool) []broker.Receipt {
	ctx, cancel := context.WithTimeout(ctx, broker.SendTimeout)
	defer cancel()
	var mu sync.Mutex
	known := map[int]broker.Receipt{} // filled as partitions answer, so that one that hangs does not hide the others
	_, err := call(ctx, c, topic, func(s *session) (struct{}, error) {
		return struct{}{}, s.send(ctx, records, untilRefused, func(i int, r broker.Receipt) {
			mu.Lock()
			defer mu.Unlock()
			known[i] = r
		})
	})
	mu.Lock()
	defer mu.Unlock()
	results := make([]broker.Receipt, len(records))
	for i := range results {
		var answered bool
		if results[i], answered = known[i]; !answered {
			results[i].Err = err
		}
		results[i].Err = classify(results[i].Err)
	}
	return results
}

// SendFirstFitting sends the first of the records that is not too large for its topic.
func (c *Cluster) SendFirstFitting(ctx context.Context, records iter.Seq[errorstate.Record]) (err error) {
	for record := range records {
		if err = c.Send(ctx, record.Topic, []errorstate.Record{record})[0].Err; !tooLarge(err) {
			break
		}
	}
	return err
}

func (s *session) send(ctx context.Context, records []errorstate.Record, untilRefused bool, report func(int, broker.Receipt)) error {
	// Sending to a missing topic would block for each record, and then hide the cause.
	topic, err := s.census.enter(s.info)
	defer s.census.leave()
	if err != nil {
		return err
	}
	if err := s.producer.start(s); err != nil {
		return err
	}
	byPartition := map[int32][]outgoing{}
	partitioner := sync.OnceValue(func() sarama.Partitioner { return sarama.NewMurmur2Partitioner(s.topic) }) // seeding one is costly
	for i, record := range records {
		if record.Topic = s.topic; record.Partition < 0 || record.Partition >= topic.partitions {
			if record.Partition, err = partitioner().Partition(producerMessage(errorstate.Record{Key: record.Key}), topic.partitions); err != nil {
				return err
			}
		}
		byPartition[record.Partition] = append(byPartition[record.Partition], outgoing{ctx: ctx, record: record, report: func(r broker.Receipt) {
			r.TopicID = topic.id
			report(i, r)
		}})
	}
	var lanes sync.WaitGroup
	for partition, batch := range byPartition {
		lanes.Go(func() {
			if untilRefused {
				defer endAtFailure(ctx, batch)()
			}
			s.producer.sendInTurn(partition, batch)
		})
	}
	lanes.Wait()
	return nil
}

// endAtFailure withdraws the records that are still unsent once one has failed.
func endAtFailure(ctx context.Context, records []outgoing) context.CancelFunc {
	ctx, withdraw := context.WithCancel(ctx)
	for i, o := range records {
		records[i].ctx, records[i].report = ctx, func(r broker.Receipt) {
			if o.report(r); r.Err != nil {
				withdraw()
			}
		}
	}
	return withdraw
}

// censusTime is how long sends that overlap rely on one count of their topic's partitions.
const censusTime = time.Second

// census spares a busy topic a request before each send. A send that is alone always asks.
type census struct {
	sends   atomic.Int32
	latest  atomic.Pointer[count]
	pending singleflight.Group
}

type count struct {
	topicInfo
	at time.Time
}

func (c *census) enter(ask func() (topicInfo, error)) (topicInfo, error) {
	if alone, latest := c.sends.Add(1) == 1, c.latest.Load(); !alone && latest != nil && time.Since(latest.at) < censusTime {
		return latest.topicInfo, nil
	}
	info, err, _ := c.pending.Do("", func() (any, error) {
		c.latest.Store(nil)
		info, err := ask()
		if err == nil {
			c.latest.Store(&count{info, time.Now()})
		}
		return info, err
	})
	return info.(topicInfo), err
}

func (c *census) leave() { c.sends.Add(-1) }

type outgoing struct {
	ctx    context.Context // its caller's
	record errorstate.Record
	report func(broker.Receipt)
	// resequenced means that it was turned away alone for its sequence number, as the first record to a topic that was made anew can be.
	resequenced bool
}

// topicProducer serves one topic, since within a sarama producer a stuck partition can hold up the rest.
type topicProducer struct {
	mu    sync.Mutex
	inner sarama.SyncProducerContext
	lanes sync.Map // of partition to *lane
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

// lane sends one batch at a time to a partition. Kafka refuses a batch as a whole, so we must know what each holds.
type lane struct {
	mu sync.Mutex
	// last is the latest convoy, which others may join while it is boarding.
	last *convoy
}

// convoy is the records of all the callers that wait for the same turn.
type convoy struct {
	records  []outgoing
	boarding bool
	sent     chan struct{}
}

// sendInTurn lets callers share a batch, or a partition would take only one of them for each round trip.
func (p *topicProducer) sendInTurn(partition int32, records []outgoing) {
	found, _ := p.lanes.LoadOrStore(partition, &lane{})
	l := found.(*lane)
	l.mu.Lock()
	ahead := l.last
	if ahead != nil && ahead.boarding {
		ahead.records = append(ahead.records, records...)
		l.mu.Unlock()
		<-ahead.sent
		return
	}
	own := &convoy{records: records, boarding: true, sent: make(chan struct{})}
	l.last = own
	l.mu.Unlock()
	defer close(own.sent)
	if ahead != nil {
		<-ahead.sent
	}
	l.mu.Lock()
	records, own.records, own.boarding = own.records, nil, false
	l.mu.Unlock()
	p.sendInOrder(records)
}

// whileWanted returns a context that ends once every caller has given up.
func whileWanted(records []outgoing) (context.Context, context.CancelFunc) {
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
	ctx, cancel := whileWanted(all)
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

// sendBatch halves a refused batch until the records to blame stand alone.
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
			batch[i].report(broker.Receipt{Partition: m.Partition, Offset: m.Offset, Timestamp: m.Timestamp})
		case len(batch) > 1 && (refusedRecord(err) || outOfSequence(err)):
			suspects = append(suspects, batch[i])
		case outOfSequence(err) && !batch[i].resequenced:
			batch[i].resequenced = true
			suspects = append(suspects, batch[i])
		default:
			batch[i].report(broker.Receipt{Err: err})
			if fault == nil && !refused(err) {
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
