// Package kafka wraps sarama so that faults are waited out and nothing hangs at shutdown.
package kafka

import (
	"context"
	"errors"
	"fmt"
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

func connect(ctx context.Context, config kafkaconfig.Config) (*client, error) {
	c, err := config.Sarama()
	if err != nil {
		return nil, err
	}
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
	inner, err := sarama.NewClient(config.Brokers, c)
	if err != nil {
		cut()
		return nil, fmt.Errorf("connect to Kafka at %v: %w", config.Brokers, err)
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

// Cluster sends to and reads from one cluster. It connects on first use, and
// again after it lost touch, which also picks up rotated credentials.
type Cluster struct {
	config kafkaconfig.Config
	life   context.Context // connections outlive the calls that open them
	end    context.CancelFunc
	calls  sync.WaitGroup
	cutOff atomic.Bool

	mu      sync.Mutex
	session *session
}

// session is one client with its producers.
type session struct {
	*client
	users sync.WaitGroup

	mu     sync.Mutex
	topics map[string]*topicProducer
}

// NewCluster connects to nothing yet. Close it when done.
func NewCluster(config kafkaconfig.Config) *Cluster {
	life, end := context.WithCancel(context.Background())
	return &Cluster{config: config, life: life, end: end}
}

// Close breaks off what is in flight and waits for it to end.
func (c *Cluster) Close() {
	c.end()
	c.retire(nil)
	c.calls.Wait()
}

// CutOff reports whether the last call reached no broker.
func (c *Cluster) CutOff() bool { return c.cutOff.Load() }

// call runs f on a connected session, and stops waiting for it when ctx ends.
func call[T any](ctx context.Context, c *Cluster, f func(*session) (T, error)) (T, error) {
	var result T
	done := make(chan error, 1)
	c.calls.Go(func() {
		s, err := c.use()
		if err == nil {
			result, err = f(s)
			s.users.Done()
			if c.cutOff.Store(lostTouch(err)); lostTouch(err) {
				c.retire(s)
			}
		}
		done <- err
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

func (c *Cluster) use() (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.life.Err(); err != nil {
		return nil, err
	}
	if c.session == nil {
		client, err := connect(c.life, c.config)
		if err != nil {
			return nil, err
		}
		c.session = &session{client: client, topics: map[string]*topicProducer{}}
	}
	c.session.users.Add(1)
	return c.session, nil
}

// retire closes s, or with nil any session, once its calls have returned.
func (c *Cluster) retire(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == nil || s != nil && s != c.session {
		return
	}
	s, c.session = c.session, nil
	c.calls.Go(func() {
		s.users.Wait()
		s.cut()
		for _, topic := range s.topics {
			topic.close()
		}
		s.close()
	})
}
