package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/topics"
)

var errNoMatch = errors.New("no topic that may be described matches")

// ErrSilent stands for a call that has had no answer so far.
var ErrSilent = errors.New("no answer from Kafka so far")

// Survey returns the faults of the selection's names and patterns. Its error is for the cluster as a whole.
func (c *Cluster) Survey(ctx context.Context, selection topics.Selection) (map[string]error, error) {
	return call(ctx, c, anyTopic, func(s *session) (map[string]error, error) {
		faults := map[string]error{}
		names, _ := selection.Names()
		for _, name := range names {
			_, err := s.countPartitions(s.LeastLoadedBroker(), name)
			if Refused(err) {
				faults[name] = err
			} else if err != nil {
				return nil, err
			}
		}
		matches, err := s.matching(selection)
		if err != nil {
			// Unlike a listing, this tries every broker, and says why none would do.
			return nil, errors.Join(s.RefreshMetadata(probeName), err)
		}
		for _, pattern := range selection.Patterns {
			matched := func(topic string) bool { return faults[topic] == nil && topics.MatchAny([]string{pattern}, topic) }
			if strings.Contains(pattern, "*") && !slices.ContainsFunc(slices.Concat(names, matches), matched) {
				faults[pattern] = errNoMatch
			}
		}
		return faults, nil
	})
}

// Fault is the likely cause of an error, in terms of what has to be changed.
type Fault int

// The faults.
const (
	OtherFault Fault = iota
	Unreachable
	// UntrustedBroker means that the broker's certificate was turned down, and UntrustedClient that ours was, or is missing.
	UntrustedBroker
	UntrustedClient
	// HangsUpOnTLS and HangsUpOnPlaintext mean that a broker takes the connection, and then ends it or speaks another protocol.
	HangsUpOnTLS
	HangsUpOnPlaintext
	BadCredentials
	GroupDenied
	TopicDenied
	TopicMissing
	NoMatch
)

// Diagnose names the likely cause of an error from this cluster.
func (c *Cluster) Diagnose(err error) Fault {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, notKafka := errors.AsType[sarama.PacketDecodingError](err)
	switch {
	case errors.Is(err, errNoMatch):
		return NoMatch
	case errors.Is(err, ErrSilent):
		return Unreachable
	case errors.Is(err, sarama.ErrGroupAuthorizationFailed):
		return GroupDenied
	case errors.Is(err, sarama.ErrTopicAuthorizationFailed):
		return TopicDenied
	case isAny(err, sarama.ErrSASLAuthenticationFailed, sarama.ErrUnsupportedSASLMechanism, sarama.ErrIllegalSASLState):
		return BadCredentials
	case untrusted:
		return UntrustedBroker
	case strings.Contains(err.Error(), "remote error: tls:"): // package tls does not export an alert's type
		return UntrustedClient
	case errors.Is(err, sarama.ErrUnknownTopicOrPartition) && !lostTouch(err):
		return TopicMissing
	case !lostTouch(err):
		return OtherFault
	case !notTLS && !notKafka && !isAny(err, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE):
		return Unreachable
	}
	config, _ := c.config.Sarama()
	if config != nil && config.Net.TLS.Enable {
		return HangsUpOnTLS
	}
	return HangsUpOnPlaintext
}
