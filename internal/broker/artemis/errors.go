package artemis

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/Azure/go-amqp"

	"github.com/ehs/ehs/internal/broker"
)

// refusal is a broker.ErrRefused in our own words, and also of its kind.
type refusal struct {
	words string
	kind  error
}

func (r refusal) Error() string   { return r.words }
func (r refusal) Unwrap() []error { return []error{broker.ErrRefused, r.kind} }

func refuse(kind error, format string, args ...any) error {
	return refusal{fmt.Sprintf(format, args...), kind}
}

// classify makes a refusal of what the broker answered on a link. right is the permission that the link needs on the address.
func classify(err error, right, address string) error {
	answer, answered := errors.AsType[*amqp.Error](err)
	if _, lost := errors.AsType[*amqp.ConnError](err); !answered || lost {
		return err
	}
	// A message that is rejected for a missing right has no condition of its own.
	if answer.Condition == amqp.ErrCondUnauthorizedAccess || strings.Contains(answer.Description, "does not have permission") {
		return refuse(broker.ErrForbidden, "the JMS user needs the permission %s on %s (%s)", right, address, answer.Description)
	}
	return refuse(broker.ErrRefused, "the broker refuses %s: %s (%s)", address, answer.Description, answer.Condition)
}

// Diagnose implements broker.Inspector.
func (b *Broker) Diagnose(err error) broker.Diagnosis {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, broker.ErrNoTopic):
		return broker.Diagnosis{Cause: "topic-missing", Advice: "An error queue is missing. Create it, or correct EHS_JMS_ERROR_QUEUES."}
	case broker.Forbidden(err):
		return broker.Diagnosis{Cause: "topic-denied", Advice: "The JMS user lacks a permission. Grant it the one that the error names."}
	case broker.Refused(err):
		return b.Fallbacks.Diagnose(err)
	case untrusted:
		return broker.Diagnosis{Cause: "tls", Advice: "The JMS broker's TLS certificate is not trusted. " +
			"Set EHS_JMS_CA_FILE to its issuer's certificate, and use a name in EHS_JMS_URL that it is made out to."}
	case strings.Contains(err.Error(), "SASL") || strings.Contains(err.Error(), "auth mechanism"): // go-amqp exports no type
		return broker.Diagnosis{Cause: "authentication", Advice: "The JMS broker turns the sign-in down. " +
			"Check EHS_JMS_USER and EHS_JMS_PASSWORD."}
	}
	return broker.Diagnosis{Cause: "unreachable", Advice: "The JMS broker does not answer. Check that it runs, that the port in " +
		"EHS_JMS_URL accepts AMQP, and that the URL starts with amqps only if that port has TLS."}
}
