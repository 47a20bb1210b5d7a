package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer/kafkaconfig"
)

const (
	// idleTime is how long a topic's client outlives its last use.
	idleTime = 5 * time.Minute
	// readTimeout leaves a send the time to try another broker.
	readTimeout = 15 * time.Second
	// maxClients is how many are kept. There are more only while calls use them all.
	maxClients = 200
	// lookups names the session that asks whether a topic exists. No topic can have that name.
	lookups = "?"
	// lookupTimeout is how long a topic waits for that session, whose broker may hang, before it asks with a client of its own.
	lookupTimeout = time.Second
)

// Cluster implements broker.Cluster. Each topic has a client of its
// own, since a connection carries one request at a time. It connects on first
// use, and again after it has lost the connection, which also picks up rotated credentials.
type Cluster struct {
	// MaxRecord is the most bytes that a record which is read may inflate to. Zero means any number.
	MaxRecord int

	config      kafkaconfig.Config
	idle        time.Duration
	lookupTime  time.Duration
	maxClients  int
	life        context.Context // connections outlive the calls that open them
	end         context.CancelFunc
	calls       sync.WaitGroup
	unreachable atomic.Bool

	mu       sync.Mutex
	sessions map[string]*session
}

// session is one topic's client with its producer.
type session struct {
	*client
	topic          string
	producer       topicProducer
	topicInfoCache topicInfoCache
	maxRecord      int
	expiry         *time.Timer
	// users and lastUse are guarded by the Cluster's mutex.
	users   int
	lastUse time.Time
	// located means that the client knows the topic's leaders, and turn picks the next of them.
	located atomic.Bool
	turn    atomic.Uint64
}

// NewCluster connects to nothing yet. Close it when done.
func NewCluster(config kafkaconfig.Config) *Cluster {
	life, end := context.WithCancel(context.Background())
	return &Cluster{
		config: config, idle: idleTime, lookupTime: lookupTimeout, maxClients: maxClients,
		life: life, end: end, sessions: map[string]*session{},
	}
}

// Close breaks off what is in flight and waits for it to end.
func (c *Cluster) Close() {
	c.end()
	c.mu.Lock()
	for _, s := range c.sessions {
		c.retire(s)
	}
	c.mu.Unlock()
	c.calls.Wait()
}

// Unreachable reports whether the last call reached no broker.
func (c *Cluster) Unreachable() bool { return c.unreachable.Load() }

// call runs f on the topic's session, and stops waiting for it when ctx ends.
func call[T any](ctx context.Context, c *Cluster, topic string, f func(*session) (T, error)) (T, error) {
	var result T
	if err := c.lookUp(ctx, topic); err != nil {
		return result, err
	}
	done := make(chan error, 1)
	c.calls.Go(func() {
		s, err := c.use(topic)
		if err == nil {
			result, err = f(s)
			c.unreachable.Store(connectionLost(err))
			c.release(s, connectionLost(err) || refused(err))
		}
		done <- classify(c.explainHangUp(err))
	})
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return *new(T), fmt.Errorf("no answer from Kafka: %w", ctx.Err())
	}
}

// lookUp returns Kafka's refusal of a topic that has no client. A report can name any, and a client is costly to make.
func (c *Cluster) lookUp(ctx context.Context, topic string) error {
	c.mu.Lock()
	known := c.sessions[topic] != nil
	c.mu.Unlock()
	if known || topic == anyTopic || topic == lookups {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("no answer from Kafka: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, c.lookupTime)
	defer cancel()
	verdict, _ := call(ctx, c, lookups, func(s *session) (sarama.KError, error) {
		found, err := s.metadata(s.LeastLoadedBroker(), topic)
		if err != nil {
			return sarama.ErrNoError, errors.Join(sarama.ErrOutOfBrokers, err) // a new client tries another
		}
		return found.Err, nil
	})
	if refused(verdict) {
		return classify(fmt.Errorf("topic %s: %w", topic, verdict))
	}
	return nil
}

func connectionLost(err error) bool {
	return errors.Is(err, sarama.ErrOutOfBrokers) || errors.Is(err, sarama.ErrSASLAuthenticationFailed)
}

func (c *Cluster) use(topic string) (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.life.Err(); err != nil {
		return nil, err
	}
	s := c.sessions[topic]
	if s == nil {
		config, err := c.config.Sarama()
		if err != nil {
			return nil, err
		}
		// This client joins no group, so no answer takes longer than a write's replication.
		config.Net.ReadTimeout = max(readTimeout, config.Producer.Timeout+5*time.Second)
		client, err := connect(c.life, c.config.Brokers, config, sealFetches)
		if err != nil {
			return nil, err
		}
		s = &session{client: client, topic: topic, maxRecord: c.MaxRecord}
		s.expiry = time.AfterFunc(c.idle, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.retire(s)
		})
		c.makeRoom()
		c.sessions[topic] = s
	}
	s.expiry.Reset(c.idle)
	s.users, s.lastUse = s.users+1, time.Now()
	return s, nil
}

// makeRoom retires the clients that have been idle longest, until there is room for one more.
func (c *Cluster) makeRoom() {
	for len(c.sessions) >= c.maxClients {
		var oldest *session
		for _, s := range c.sessions {
			if s.users == 0 && (oldest == nil || s.lastUse.Before(oldest.lastUse)) {
				oldest = s
			}
		}
		if oldest == nil {
			return
		}
		c.retire(oldest)
	}
}

// release ends a call's use of the session, and with retire all further use.
func (c *Cluster) release(s *session, retire bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if retire {
		c.retire(s)
	}
	s.users--
	c.closeIfDone(s)
}

// retire gives s no further calls, and closes it once those that it has have returned. It needs the mutex.
func (c *Cluster) retire(s *session) {
	if c.sessions[s.topic] == s {
		delete(c.sessions, s.topic)
		s.expiry.Stop()
		c.closeIfDone(s)
	}
}

func (c *Cluster) closeIfDone(s *session) {
	if s.users == 0 && c.sessions[s.topic] != s {
		c.calls.Go(func() {
			s.abort()
			s.producer.close()
			s.close()
		})
	}
}
