package failure

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ehs/ehs/errorstate"
)

// Source states what the records of an error topic do not say themselves.
type Source struct {
	// ErrorTopic is a name, with * for any characters.
	ErrorTopic string
	// Topic is the origin of the records that name none, such as those without any header.
	// A * in it, in Service or in ConsumerGroup stands for what ErrorTopic's first * matched.
	Topic string
	// Service and ConsumerGroup name the consumer that failed. They override what a framework's headers suggest.
	Service, ConsumerGroup string
	// Targeted addresses resends to Service. Set it once the topic's consumers skip the resends of others.
	Targeted bool
	// Headers names the headers of a format that is not bundled. Where a record has one, it overrides the fields above.
	Headers HeaderNames
	// DropHeaders are left out of a resend, as are those in Headers, but stay with the stored error. A * stands for any characters.
	DropHeaders []string
}

const (
	// FormatStated is the format of a record whose origin is a Source's Topic.
	FormatStated = "stated"
	// FormatHeaders is the format of a record whose origin is in the header that a Source names.
	FormatHeaders = "headers"
)

// Decode reads a record by the Source's rules. It passes a record without the Source's topic header to other.
func (s Source) Decode(
	record errorstate.Record, other func(errorstate.Record) (MessageProcessingFailedEvent, error),
) (e MessageProcessingFailedEvent, err error) {
	h := s.Headers.reader(record.Headers)
	if s.Headers.identify(record.Headers) {
		e = plainCopy(record, FormatHeaders)
	} else if e, err = other(record); errors.Is(err, ErrNoReport) && s.Topic != "" {
		e = plainCopy(record, FormatStated)
	} else if errors.Is(err, ErrNoReport) && s.Headers.Topic != "" {
		return e, fmt.Errorf("%w: add the header %s, or a topic to its rule in EHS_SOURCES", ErrNoReport, s.Headers.Topic)
	} else if err != nil {
		return e, err
	}
	e.Original.Topic = cmp.Or(e.Original.Topic, s.Topic)
	e.DropHeaders = slices.Concat(e.DropHeaders, s.Headers.All(), s.DropHeaders)
	f := &e.Failure
	if e.Targeted && f.Service != "" { // the service has named itself
		return e, nil
	}
	s.Headers.read(&e, h)
	service := cmp.Or(h.trimmed(s.Headers.Service), s.Service)
	f.Service, f.ConsumerGroup = cmp.Or(service, f.Service), cmp.Or(h.trimmed(s.Headers.ConsumerGroup), s.ConsumerGroup, f.ConsumerGroup)
	if !e.Targeted {
		f.Service = cmp.Or(f.Service, f.ConsumerGroup, record.Topic) // a dead letter topic mostly has one consumer
	}
	// A guessed name would make the failing service skip its own resend.
	e.Targeted = s.Targeted && service != "" || f.Service == ""
	return e, nil
}

// plainCopy takes a record for a copy of the original.
func plainCopy(record errorstate.Record, format string) MessageProcessingFailedEvent {
	e := MessageProcessingFailedEvent{
		Format: format,
		Original: errorstate.CausingEvent{
			Record: errorstate.Record{Partition: -1, Offset: -1, Key: record.Key, Value: record.Value, Headers: record.Headers},
		},
		Failure: errorstate.Failure{Temporality: errorstate.TemporalityUnknown, Message: "A dead letter that does not say why it failed."},
		Copy:    Copy{Caveat: "Whoever wrote it may have changed or dropped its key and headers.", ExactValue: true},
	}
	if format == FormatHeaders {
		e.Copy = Copy{Caveat: "Whoever wrote it may have changed its key, value and headers."}
	}
	return e
}
