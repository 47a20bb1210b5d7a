package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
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
)

// Cluster implements broker.Cluster. Each topic has a client of its
// own, since a connection carries one request at a time. It connects on first
// use, and again after it has lost the connection, which also picks up rotated credentials.
type Cluster struct {
	config      kafkaconfig.Config
	idle        time.Duration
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
	emptyFetches   *emptyFetches
	users          sync.WaitGroup
	expiry         *time.Timer
	// located means that the client knows the topic's leaders, and turn picks the next of them.
	located atomic.Bool
	turn    atomic.Uint64
}

// NewCluster connects to nothing yet. Close it when done.
func NewCluster(config kafkaconfig.Config) *Cluster {
	life, end := context.WithCancel(context.Background())
	return &Cluster{config: config, idle: idleTime, life: life, end: end, sessions: map[string]*session{}}
}

// Close breaks off what is in flight and waits for it to end.
func (c *Cluster) Close() {
	c.end()
	c.mu.Lock()
	sessions := maps.Clone(c.sessions)
	c.mu.Unlock()
	for _, s := range sessions {
		c.closeSession(s)
	}
	c.calls.Wait()
}

// Unreachable reports whether the last call reached no broker.
func (c *Cluster) Unreachable() bool { return c.unreachable.Load() }

// call runs f on the topic's session, and stops waiting for it when ctx ends.
func call[T any](ctx context.Context, c *Cluster, topic string, f func(*session) (T, error)) (T, error) {
	var result T
	done := make(chan error, 1)
	c.calls.Go(func() {
		s, err := c.use(topic)
		if err == nil {
			result, err = f(s)
			s.users.Done()
			// A report can name any topic, so one that Kafka refuses must leave no client behind.
			c.unreachable.Store(connectionLost(err))
			if connectionLost(err) || refused(err) {
				c.closeSession(s)
			}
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
		empty := &emptyFetches{Registry: config.MetricRegistry}
		config.MetricRegistry = empty
		client, err := connect(c.life, c.config.Brokers, config)
		if err != nil {
			return nil, err
		}
		s = &session{client: client, topic: topic, emptyFetches: empty}
		s.expiry = time.AfterFunc(c.idle, func() { c.closeSession(s) })
		c.sessions[topic] = s
	}
	s.expiry.Reset(c.idle)
	s.users.Add(1)
	return s, nil
}

// closeSession closes s once its calls have returned.
func (c *Cluster) closeSession(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sessions[s.topic] != s {
		return
	}
	delete(c.sessions, s.topic)
	s.expiry.Stop()
	c.calls.Go(func() {
		s.users.Wait()
		s.abort()
		s.producer.close()
		s.close()
	})
}
