package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/IBM/sarama"
)

// CheckBroker signs in to one broker, and returns the addresses that the cluster advertises. Diagnose explains its error.
func (c *Cluster) CheckBroker(ctx context.Context, addr string) ([]string, error) {
	advertised, err := call(ctx, c, anyTopic, func(s *session) (advertised []string, _ error) {
		node := sarama.NewBroker(addr)
		if err := node.Open(s.Config()); err != nil {
			return nil, err
		}
		defer func() { _ = node.Close() }()
		response, err := node.GetMetadata(sarama.NewMetadataRequest(s.Config().Version, []string{probeName}))
		if err != nil {
			return nil, brokerError{err}
		}
		for _, other := range response.Brokers {
			advertised = append(advertised, other.Addr())
		}
		return advertised, nil
	})
	if bare, ok := errors.AsType[brokerError](err); ok {
		return nil, bare // without a hint, which would repeat Diagnose
	}
	return advertised, err
}

// brokerError is one broker's failure. It counts as a lost connection, without sarama's words about all brokers.
type brokerError struct{ error }

func (e brokerError) Unwrap() []error { return []error{e.error, sarama.ErrOutOfBrokers} }

// hungUp reports whether a broker took the connection and then ended it, or spoke another protocol.
// That is all that a client sees if it differs from the broker's port in TLS or SASL.
func hungUp(err error) bool {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, notKafka := errors.AsType[sarama.PacketDecodingError](err)
	return connectionLost(err) && (notTLS || notKafka || isAny(err, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE))
}

func (c *Cluster) usesTLS() bool {
	config, _ := c.config.Sarama()
	return config != nil && config.Net.TLS.Enable
}

// explainHangUp adds the likely cause to a bare EOF. It names no variable, since business services get these errors too.
func (c *Cluster) explainHangUp(err error) error {
	switch {
	case !hungUp(err):
		return err
	case c.usesTLS():
		return fmt.Errorf("the broker ends the connection: check that its port has TLS, and the SASL settings: %w", err)
	}
	return fmt.Errorf("the broker ends the connection: check whether its port expects TLS or SASL: %w", err)
}
