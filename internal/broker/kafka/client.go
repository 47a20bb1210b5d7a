// Package kafka is the adapter for Apache Kafka. It wraps sarama so that faults are waited out and nothing hangs at shutdown.
// Package consumer uses its Group too.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer/kafkaconfig"
)

// client is a sarama client whose calls, which take no context, can be made to fail at once.
type client struct {
	sarama.Client
	// cut breaks every connection, now and from now on. The end of connect's context does so too.
	cut context.CancelFunc
}

func connect(ctx context.Context, brokers []string, c *sarama.Config) (*client, error) {
	ctx, cut := context.WithCancel(ctx)
	dial := (&net.Dialer{Timeout: c.Net.DialTimeout, KeepAlive: c.Net.KeepAlive, LocalAddr: c.Net.LocalAddr}).DialContext
	if proxy := c.Net.Proxy; proxy.Enable {
		dial = func(_ context.Context, network, address string) (net.Conn, error) {
			return proxy.Dialer.Dial(network, address)
		}
	}
	c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, cuttableDialer{ctx, dial}
	c.Producer.Retry.BackoffFunc = unlessDone(ctx, c.Producer.Retry.Backoff, c.Producer.Retry.BackoffFunc)
	c.Metadata.Retry.BackoffFunc = unlessDone(ctx, c.Metadata.Retry.Backoff, c.Metadata.Retry.BackoffFunc)
	inner, err := sarama.NewClient(brokers, c)
	if err != nil {
		cut()
		return nil, fmt.Errorf("connect to Kafka at %v: %w", brokers, err)
	}
	return &client{inner, cut}, nil
}

func (c *client) close() {
	c.cut()
	_ = c.Close()
}

func unlessDone(ctx context.Context, fixed time.Duration, backoff func(int, int) time.Duration) func(int, int) time.Duration {
	return func(retries, maxRetries int) time.Duration {
		switch {
		case ctx.Err() != nil:
			return 0
		case backoff != nil:
			return backoff(retries, maxRetries)
		}
		return fixed
	}
}

type cuttableDialer struct {
	ctx  context.Context // sarama's Dialer takes none
	dial func(ctx context.Context, network, address string) (net.Conn, error)
}

func (d cuttableDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := d.dial(d.ctx, network, address)
	if err != nil {
		return nil, err
	}
	return cuttableConn{conn, context.AfterFunc(d.ctx, func() { _ = conn.Close() })}, nil
}

type cuttableConn struct {
	net.Conn
	forget func() bool
}

func (c cuttableConn) Close() error {
	c.forget()
	return c.Conn.Close()
}

const (
	// idleTime is how long a topic's client outlives its last use.
	idleTime = 5 * time.Minute
	// readTimeout leaves a send the time to try another broker.
	readTimeout = 15 * time.Second
)

// Cluster sends to and reads from one cluster. Each topic has a client of its
// own, since a connection carries one request at a time. It connects on first
// use, and again after it lost touch, which also picks up rotated credentials.
type Cluster struct {
	config kafkaconfig.Config
	idle   time.Duration
	life   context.Context // connections outlive the calls that open them
	end    context.CancelFunc
	calls  sync.WaitGroup
	cutOff atomic.Bool

	mu       sync.Mutex
	sessions map[string]*session
}

// session is one topic's client with its producer.
type session struct {
	*client
	topic    string
	producer topicProducer
	census   census
	users    sync.WaitGroup
	expiry   *time.Timer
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
		c.retire(s)
	}
	c.calls.Wait()
}

// Unreachable reports whether the last call reached no broker.
func (c *Cluster) Unreachable() bool { return c.cutOff.Load() }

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
			if c.cutOff.Store(lostTouch(err)); lostTouch(err) || refused(err) {
				c.retire(s)
			}
		}
		done <- classify(err)
	})
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return *new(T), fmt.Errorf("no answer from Kafka: %w", ctx.Err())
	}
}

func lostTouch(err error) bool {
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
		client, err := connect(c.life, c.config.Brokers, config)
		if err != nil {
			return nil, err
		}
		s = &session{client: client, topic: topic}
		s.expiry = time.AfterFunc(c.idle, func() { c.retire(s) })
		c.sessions[topic] = s
	}
	s.expiry.Reset(c.idle)
	s.users.Add(1)
	return s, nil
}

// retire closes s once its calls have returned.
func (c *Cluster) retire(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sessions[s.topic] != s {
		return
	}
	delete(c.sessions, s.topic)
	s.expiry.Stop()
	c.calls.Go(func() {
		s.users.Wait()
		s.cut()
		s.producer.close()
		s.close()
	})
}
