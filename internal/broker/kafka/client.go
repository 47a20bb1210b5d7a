// Package kafka is the adapter for Apache Kafka. It wraps sarama so that faults are waited out and nothing hangs at shutdown.
// Package consumer uses its Group too.
package kafka

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/IBM/sarama"
)

// client is a sarama client whose calls, which take no context, can be made to fail at once.
type client struct {
	sarama.Client
	// abort breaks every connection, now and from now on. The end of connect's context does so too.
	abort context.CancelFunc
}

// connect calls then once the configuration has its dialer.
func connect(ctx context.Context, brokers []string, c *sarama.Config, then ...func(*sarama.Config)) (*client, error) {
	ctx, abort := context.WithCancel(ctx)
	dial := (&net.Dialer{Timeout: c.Net.DialTimeout, KeepAlive: c.Net.KeepAlive, LocalAddr: c.Net.LocalAddr}).DialContext
	if proxy := c.Net.Proxy; proxy.Enable {
		dial = func(_ context.Context, network, address string) (net.Conn, error) {
			return proxy.Dialer.Dial(network, address)
		}
	}
	c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, cancelDialer{ctx, dial}
	c.Producer.Retry.BackoffFunc = unlessDone(ctx, c.Producer.Retry.Backoff, c.Producer.Retry.BackoffFunc)
	c.Metadata.Retry.BackoffFunc = unlessDone(ctx, c.Metadata.Retry.Backoff, c.Metadata.Retry.BackoffFunc)
	for _, change := range then {
		change(c)
	}
	inner, err := sarama.NewClient(brokers, c)
	if err != nil {
		abort()
		return nil, fmt.Errorf("connect to Kafka at %v: %w", brokers, err)
	}
	return &client{inner, abort}, nil
}

func (c *client) close() {
	c.abort()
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

type cancelDialer struct {
	ctx  context.Context // sarama's Dialer takes none
	dial func(ctx context.Context, network, address string) (net.Conn, error)
}

func (d cancelDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := d.dial(d.ctx, network, address)
	if err != nil {
		return nil, err
	}
	return cancelConn{conn, context.AfterFunc(d.ctx, func() { _ = conn.Close() })}, nil
}

type cancelConn struct {
	net.Conn
	forget func() bool
}

func (c cancelConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
