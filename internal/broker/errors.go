package broker

import "errors"

// The kinds of error. An adapter's errors match them with errors.Is, and one can match several.
var (
	// ErrRefused means that the broker answered no, as opposed to being out of reach.
	ErrRefused = errors.New("the broker refuses")
	// ErrForbidden means that a right is missing.
	ErrForbidden = errors.New("a right is missing")
	// ErrTooLarge and ErrNoTopic are refusals too.
	ErrTooLarge = errors.New("the record is too large")
	ErrNoTopic  = errors.New("the topic is missing")
	// ErrGone means that a record is not at its position. Its words are part of stored warnings.
	ErrGone = errors.New("the record is not there")
	// ErrNoLeader comes with positions that are right but for their Leaderless partitions.
	ErrNoLeader = errors.New("a partition has no leader that answers")
	// ErrSilent stands for a call that has had no answer so far.
	ErrSilent = errors.New("no answer from Kafka so far")
)

// Refused reports whether err is an ErrRefused.
func Refused(err error) bool { return errors.Is(err, ErrRefused) }

// Forbidden reports whether err is an ErrForbidden.
func Forbidden(err error) bool { return errors.Is(err, ErrForbidden) }

// TooLarge reports whether err is an ErrTooLarge.
func TooLarge(err error) bool { return errors.Is(err, ErrTooLarge) }
