package kafka

import (
	"errors"
	"slices"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/broker"
)

// classified lets one of sarama's errors match the kinds of package broker.
type classified struct{ error }

func classify(err error) error {
	if err == nil {
		return nil
	}
	return classified{err}
}

func (c classified) Unwrap() error { return c.error }

func (c classified) Is(kind error) bool {
	switch kind {
	case broker.ErrRefused:
		return refused(c.error)
	case broker.ErrForbidden:
		return forbidden(c.error)
	case broker.ErrTooLarge:
		return tooLarge(c.error)
	case errors.ErrUnsupported:
		return errors.Is(c.error, sarama.ErrUnsupportedVersion)
	case broker.ErrNoTopic:
		return errors.Is(c.error, sarama.ErrUnknownTopicOrPartition)
	}
	return false
}

func refused(err error) bool {
	return refusedRecord(err) || isAny(err, sarama.ErrUnknownTopicOrPartition, sarama.ErrInvalidTopic,
		sarama.ErrUnsupportedForMessageFormat, sarama.ErrUnsupportedCompressionType, sarama.ErrUnsupportedVersion, sarama.ErrInvalidRequest,
		sarama.ErrTopicAuthorizationFailed, sarama.ErrClusterAuthorizationFailed, sarama.ErrPolicyViolation)
}

func forbidden(err error) bool {
	return isAny(err, sarama.ErrTopicAuthorizationFailed, sarama.ErrGroupAuthorizationFailed, sarama.ErrClusterAuthorizationFailed)
}

func tooLarge(err error) bool {
	return isAny(err, sarama.ErrMessageSizeTooLarge, sarama.ErrMessageSetSizeTooLarge)
}

// outOfSequence reports whether a record was turned away because of another's
// failure, which starts a new producer epoch.
func outOfSequence(err error) bool {
	return isAny(err, sarama.ErrInvalidProducerEpoch, sarama.ErrOutOfOrderSequenceNumber)
}

// refusedRecord reports whether one record of a batch can be the cause of err.
func refusedRecord(err error) bool {
	return tooLarge(err) || isAny(err, sarama.ErrInvalidRecord, sarama.ErrInvalidMessage, sarama.ErrInvalidTimestamp)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
