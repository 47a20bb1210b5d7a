package kafka

import (
	"context"
	"iter"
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
		receipt, answered := known[i]
		if !answered {
			receipt.Err = err
		}
		receipt.Err = classify(nameWriteRight(topic, receipt.Err))
		results[i] = receipt
	}
	return results
}

// SendFirstFitting sends the first of the records that is not too large for its topic.
func (c *Cluster) SendFirstFitting(ctx context.Context, records iter.Seq[errorstate.Record]) (err error) {
	for record := range records {
		err = c.Send(ctx, record.Topic, []errorstate.Record{record})[0].Err
		if !tooLarge(err) {
			break
		}
	}
	return err
}

func (s *session) send(ctx context.Context, records []errorstate.Record, untilRefused bool, report func(int, broker.Receipt)) error {
	// Sending to a missing topic would block for each record, and then hide the cause.
	topic, err := s.topicInfoCache.enter(s.info)
	defer s.topicInfoCache.leave()
	if err != nil {
		return err
	}
	if err := s.producer.start(s); err != nil {
		return err
	}
	byPartition := map[int32][]outgoing{}
	partitioner := sync.OnceValue(func() sarama.Partitioner { return sarama.NewMurmur2Partitioner(s.topic) }) // seeding one is costly
	for i, record := range records {
		record.Topic = s.topic
		if record.Partition < 0 || record.Partition >= topic.partitions {
			keyOnly := producerMessage(errorstate.Record{Key: record.Key})
			record.Partition, err = partitioner().Partition(keyOnly, topic.partitions)
			if err != nil {
				return err
			}
		}
		o := outgoing{ctx: ctx, record: record, report: func(r broker.Receipt) {
			r.TopicID = topic.id
			report(i, r)
		}}
		byPartition[record.Partition] = append(byPartition[record.Partition], o)
	}
	var queues sync.WaitGroup
	for partition, batch := range byPartition {
		queues.Go(func() {
			if untilRefused {
				defer cancelAfterFailure(ctx, batch)()
			}
			s.producer.enqueue(partition, batch)
		})
	}
	queues.Wait()
	return nil
}

// cancelAfterFailure withdraws the records that are still unsent once one has failed.
func cancelAfterFailure(ctx context.Context, records []outgoing) context.CancelFunc {
	ctx, withdraw := context.WithCancel(ctx)
	for i, o := range records {
		records[i].ctx, records[i].report = ctx, func(r broker.Receipt) {
			o.report(r)
			if r.Err != nil {
				withdraw()
			}
		}
	}
	return withdraw
}

// topicInfoTime is how long overlapping sends share one answer about their topic.
const topicInfoTime = time.Second

// topicInfoCache spares a busy topic a request before each send. A send that is alone always asks.
type topicInfoCache struct {
	sends   atomic.Int32
	latest  atomic.Pointer[datedTopicInfo]
	pending singleflight.Group
}

type datedTopicInfo struct {
	topicInfo
	at time.Time
}

// enter counts a send until leave is called, and returns the topic's info.
func (c *topicInfoCache) enter(ask func() (topicInfo, error)) (topicInfo, error) {
	alone := c.sends.Add(1) == 1
	if latest := c.latest.Load(); !alone && latest != nil && time.Since(latest.at) < topicInfoTime {
		return latest.topicInfo, nil
	}
	info, err, _ := c.pending.Do("", func() (any, error) {
		c.latest.Store(nil)
		info, err := ask()
		if err == nil {
			c.latest.Store(&datedTopicInfo{info, time.Now()})
		}
		return info, err
	})
	return info.(topicInfo), err
}

func (c *topicInfoCache) leave() { c.sends.Add(-1) }

type outgoing struct {
	ctx    context.Context // its caller's
	record errorstate.Record
	report func(broker.Receipt)
	// resequenced means that it was turned away alone for its sequence number, as the first record to a topic that was recreated can be.
	resequenced bool
}
