package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/broker"
)

var errNoMatch = errors.New("no topic that may be described matches")

// CheckTopics implements broker.Inspector.
func (c *Cluster) CheckTopics(ctx context.Context, selection broker.Selection) (map[string]error, error) {
	return call(ctx, c, anyTopic, func(s *session) (map[string]error, error) {
		faults := map[string]error{}
		names, _ := selection.Names()
		for _, name := range names {
			_, err := s.describe(s.LeastLoadedBroker(), name)
			if refused(err) {
				faults[name] = classify(err)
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
			matched := func(topic string) bool { return faults[topic] == nil && broker.MatchAnyTopic([]string{pattern}, topic) }
			if strings.Contains(pattern, "*") && !slices.ContainsFunc(slices.Concat(names, matches), matched) {
				faults[pattern] = errNoMatch
			}
		}
		return faults, nil
	})
}

var unreachable = broker.Diagnosis{Cause: "unreachable", Advice: "The brokers do not answer. " +
	"Check that they run, and that EHS_KAFKA_BROKERS and the addresses which they advertise can be reached from here."}

// Diagnose implements broker.Inspector.
func (c *Cluster) Diagnose(err error) broker.Diagnosis {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, errNoMatch):
		return broker.Diagnosis{Cause: "no-match", Advice: "A pattern matches no topic that the Kafka user may describe. " +
			"Correct it in EHS_ERROR_TOPICS or take it out, or grant READ on its topics."}
	case errors.Is(err, broker.ErrSilent):
		return unreachable
	case errors.Is(err, sarama.ErrGroupAuthorizationFailed):
		return broker.Diagnosis{Cause: "group-denied", Advice: "The Kafka user may not use the consumer group. " +
			"Grant it READ on the group, whose name is EHS_SERVICE_NAME."}
	case errors.Is(err, sarama.ErrTopicAuthorizationFailed):
		return broker.Diagnosis{Cause: "topic-denied", Advice: "The Kafka user may not read an error topic. " +
			"Grant it READ on the topic."}
	case isAny(err, sarama.ErrSASLAuthenticationFailed, sarama.ErrUnsupportedSASLMechanism, sarama.ErrIllegalSASLState):
		return broker.Diagnosis{Cause: "authentication", Advice: "Kafka turns the sign-in down. " +
			"Check EHS_KAFKA_USERNAME, EHS_KAFKA_PASSWORD and EHS_KAFKA_SASL_MECHANISM."}
	case untrusted:
		return broker.Diagnosis{Cause: "tls", Advice: "The broker's TLS certificate is not trusted. " +
			"Set EHS_KAFKA_CA_FILE to its issuer's certificate, and use a name in EHS_KAFKA_BROKERS that it is made out to."}
	case strings.Contains(err.Error(), "remote error: tls:"): // package tls does not export an alert's type
		return broker.Diagnosis{Cause: "tls", Advice: "The broker refuses the TLS connection. " +
			"Set EHS_KAFKA_CERT_FILE and EHS_KAFKA_KEY_FILE to a client certificate that it trusts."}
	case errors.Is(err, sarama.ErrUnknownTopicOrPartition) && !connectionLost(err):
		return broker.Diagnosis{Cause: "topic-missing", Advice: "An error topic does not exist. " +
			"Create it, or correct EHS_ERROR_TOPICS."}
	case !connectionLost(err):
		return broker.Diagnosis{Cause: "poll-error", Advice: "Fetching from Kafka fails. The log has each attempt."}
	case !hungUp(err):
		return unreachable
	case c.usesTLS():
		return broker.Diagnosis{Cause: "handshake", Advice: "The broker ends the connection, which uses TLS. " +
			"If its port has no TLS, unset EHS_KAFKA_TLS and the certificate files, or correct the port in EHS_KAFKA_BROKERS. " +
			"Otherwise check EHS_KAFKA_SASL_MECHANISM, EHS_KAFKA_PASSWORD and EHS_KAFKA_CERT_FILE."}
	}
	return broker.Diagnosis{Cause: "handshake", Advice: "The broker ends the connection, which uses no TLS. " +
		"If its port expects TLS, set EHS_KAFKA_TLS=true. Otherwise check EHS_KAFKA_SASL_MECHANISM, EHS_KAFKA_PASSWORD and the port."}
}
