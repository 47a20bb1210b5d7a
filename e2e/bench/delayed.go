package main

import (
	"context"
	"net"
	"time"

	"github.com/ehs/ehs/internal/jobs"
)

// delayedDialer dials connections on which each request arrives late.
type delayedDialer struct{ delay time.Duration }

func (d delayedDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(context.Background(), network, address)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &delayedConn{conn, d.delay, make(chan packet, 64), ctx.Done(), stop}
	go c.deliver(ctx)
	return c, nil
}

// delayedConn lets requests travel side by side, as a network does.
type delayedConn struct {
	net.Conn
	delay    time.Duration
	underWay chan packet
	closed   <-chan struct{}
	stop     context.CancelFunc
}

type packet struct {
	bytes []byte
	due   time.Time
}

func (c *delayedConn) Write(b []byte) (int, error) {
	select {
	case c.underWay <- packet{append([]byte(nil), b...), time.Now().Add(c.delay)}:
		return len(b), nil
	case <-c.closed:
		return 0, net.ErrClosed
	}
}

func (c *delayedConn) deliver(ctx context.Context) {
	defer c.stop()
	for {
		select {
		case <-c.closed:
			return
		case p := <-c.underWay:
			jobs.Sleep(ctx, time.Until(p.due))
			if _, err := c.Conn.Write(p.bytes); err != nil {
				return
			}
		}
	}
}

func (c *delayedConn) Close() error {
	c.stop()
	return c.Conn.Close()
}
