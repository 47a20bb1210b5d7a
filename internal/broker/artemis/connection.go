package artemis

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehs/ehs/internal/text"
)

const (
	// answerTimeout is how long the broker may take to accept a connection, or to answer a question.
	answerTimeout = 10 * time.Second
	closeTimeout  = 2 * time.Second
)

// connection has one session.
type connection struct {
	*amqp.Session
	conn   *amqp.Conn
	socket net.Conn
}

// dial reads the password and the certificates anew, so that they can be replaced. wrap may be nil.
func (b *Broker) dial(ctx context.Context, wrap func(net.Conn) net.Conn) (_ *connection, err error) {
	defer func() { b.unreachable.Store(err != nil) }()
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	endpoint, err := b.config.Endpoint()
	if err != nil {
		return nil, err
	}
	options := &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()}
	if endpoint.User != "" {
		options.SASLType = amqp.SASLTypePlain(endpoint.User, endpoint.Password)
	}
	dial := new(net.Dialer).DialContext
	if endpoint.TLS != nil {
		dial = (&tls.Dialer{Config: endpoint.TLS}).DialContext
	}
	c := &connection{}
	if c.socket, err = dial(ctx, "tcp", endpoint.Address); err != nil {
		return nil, err
	}
	if wrap != nil {
		c.socket = wrap(c.socket)
	}
	if c.conn, err = amqp.NewConn(ctx, c.socket, options); err == nil {
		c.Session, err = c.conn.NewSession(ctx, nil)
	}
	if err != nil {
		c.close()
		return nil, text.HideSecretsIn(fmt.Errorf("connect to %s: %w", endpoint.Address, err), endpoint.Password)
	}
	return c, nil
}

// close does not wait long for a broker that hangs.
func (c *connection) close() {
	cut := func() { _ = c.socket.Close() }
	defer cut()
	defer time.AfterFunc(closeTimeout, cut).Stop()
	if c.conn != nil {
		_ = c.conn.Close()
	}
}
