package kafka

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/jobs"
)

// errMoved means that a partition's leader has to be looked up again.
var errMoved = errors.New("the partition has another leader")

// leaders are the brokers that a session's readers pull from. They have a client of their own, so no heartbeat waits behind a fetch.
type leaders struct {
	*client
	ctx      context.Context // the session's, which outlives each reader
	byBroker sync.Map        // of an address to its *leader
	watchers sync.WaitGroup
}

func (all *leaders) of(at topicPartition) (*leader, error) {
	broker, err := all.Leader(at.topic, at.partition)
	if err != nil {
		return nil, err
	}
	l, known := all.byBroker.Load(broker.Addr())
	if !known {
		l, known = all.byBroker.LoadOrStore(broker.Addr(), &leader{
			leaders: all, addr: broker.Addr(), turn: make(chan struct{}, 1), wake: make(chan struct{}, 1),
			watched: map[topicPartition]watch{},
		})
	}
	if !known {
		all.watchers.Go(l.(*leader).poll)
	}
	return l.(*leader), nil
}

// close is for when the session and its readers have ended.
func (all *leaders) close() {
	all.abort()
	all.watchers.Wait()
	all.client.close()
}

// leader is one broker. Its partitions take turns to fetch, and those that are idle share one long poll on a second connection.
type leader struct {
	*leaders
	addr       string
	turn, wake chan struct{}

	mu      sync.Mutex
	watched map[topicPartition]watch
}

// watch is a wish to be told once a partition has records from an offset on, or has a fault.
type watch struct {
	offset int64
	news   chan<- struct{}
}

// fetch takes its memory only when it is its turn, so a broker that hangs holds that of one fetch and no more.
func (l *leader) fetch(ctx context.Context, at topicPartition, offset int64, options fetchOptions) (fetched, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return fetched{}, ctx.Err()
	}
	if now, err := l.of(at); now != l {
		return fetched{}, cmp.Or(err, errMoved)
	}
	if err := jobs.Hold(ctx, memoryFor(int(options.maxBytes), pageBytes)); err != nil {
		return fetched{}, err
	}
	f, err := l.client.fetch(at, offset, options)
	opening := errors.Is(err, sarama.ErrNotConnected) // sarama says so while another reader is about to connect
	if opening || isAny(f.err, sarama.ErrNotLeaderForPartition, sarama.ErrLeaderNotAvailable, sarama.ErrReplicaNotAvailable,
		sarama.ErrUnknownTopicOrPartition) {
		_, err = l.of(at) // the fetch has refreshed what is known
		err = cmp.Or(err, errMoved)
	}
	return f, err
}

func (l *leader) watch(at topicPartition, offset int64, news chan<- struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watched[at] = watch{offset, news}
	signal(l.wake)
}

func signal(c chan<- struct{}) (wasFree bool) {
	select {
	case c <- struct{}{}:
		return true
	default:
		return false
	}
}

// poll asks where the watched partitions end. A broker sends at most one batch with its answer, which is dropped.
func (l *leader) poll() {
	broker := sarama.NewBroker(l.addr)
	defer func() { _ = broker.Close() }()
	for pause := time.Duration(0); jobs.Sleep(l.ctx, pause); {
		l.mu.Lock()
		asked := maps.Clone(l.watched)
		l.mu.Unlock()
		if len(asked) == 0 {
			select {
			case <-l.wake:
			case <-l.ctx.Done():
			}
			continue
		}
		request := l.fetchRequest(fetchOptions{isolation: sarama.ReadCommitted, wait: l.Config().Consumer.MaxWaitTime})
		request.MaxBytes = 1
		for at, w := range asked {
			request.AddBlock(at.topic, at.partition, w.offset, 1, -1)
		}
		_ = broker.Open(l.Config()) // it is open already, or else the fetch fails
		answers, err := fetchPartitions(broker, request)
		pause = 5 * time.Millisecond // lets a busy topic gather some records
		if err != nil {
			_ = broker.Close()
			for at := range asked {
				answers = append(answers, fetched{topicPartition: at, err: sarama.ErrBrokerNotAvailable})
			}
		}
		if l.tell(answers) {
			pause = shortestDelay
		}
	}
}

// tell passes the news on, and reports whether it had a fault. A partition stays watched from its new end on,
// so that its next record need not wait for the running poll, unless its reader is too busy to listen.
func (l *leader) tell(answers []fetched) (faults bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range answers {
		w, watched := l.watched[f.topicPartition]
		failed := !errors.Is(f.err, sarama.ErrNoError)
		if !watched || !failed && f.stable <= w.offset {
			continue
		}
		l.watched[f.topicPartition], faults = watch{f.stable, w.news}, faults || failed
		if !signal(w.news) || failed {
			delete(l.watched, f.topicPartition)
		}
	}
	return faults
}
