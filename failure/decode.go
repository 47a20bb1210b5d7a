package failure

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
)

// The formats that Decode reads.
const (
	// FormatNative is the original record followed by ehs- headers.
	FormatNative      = "native"
	FormatSpringKafka = "spring-kafka"
	FormatCloudStream = "spring-cloud-stream"
	FormatConnect     = "kafka-connect"
	FormatStreams     = "kafka-streams"
	FormatShareGroup  = "share-group"
	FormatSmallRye    = "smallrye"
	FormatWatermill   = "watermill"
	FormatKarafka     = "karafka"
)

// format is a framework's way to write a dead letter.
type format struct {
	name string
	// markers are the headers that identify the format. Any one of them is enough.
	markers []string
	// ownHeaders are the headers that the framework adds. A * at the end stands for any characters.
	ownHeaders []string
	// read fills in an event that holds the record's key, value and other headers, given the marker that was found.
	read func(e *MessageProcessingFailedEvent, h *headerReader, record errorstate.Record, marker string)
}

var formats = []format{springKafka, cloudStream, connect, streams, shareGroup, smallRye, watermill}

// Decode reads a record of an error topic in the native format or in a
// framework's. It fails, with ErrNoReport, only if no header identifies the format.
// A value that cannot be read is left out and named in the event's warnings.
func Decode(record errorstate.Record) (MessageProcessingFailedEvent, error) {
	for at, header := range slices.Backward(record.Headers) {
		if reportHeader(header.Key) == headerTopic {
			return decodeNative(record)
		}
		for _, f := range formats {
			if slices.Contains(f.markers, header.Key) {
				return f.decodeLatest(record, at), nil
			}
		}
	}
	if event, found := decodeEmbedded(record); found {
		return event, nil
	}
	// Karafka's names are so generic that an application may use them too.
	if event, found := decodeKarafka(record); found {
		return event, nil
	}
	return MessageProcessingFailedEvent{}, errNoTopic
}

var errNoTopic = fmt.Errorf("%w: add the header %s, with the topic that the message came from", ErrNoReport, headerTopic)

func (f format) decode(record errorstate.Record, marker string) MessageProcessingFailedEvent {
	e, h := MessageProcessingFailedEvent{Format: f.name}, lastOf(record.Headers)
	e.Original.Key, e.Original.Value, e.Original.Headers = record.Key, record.Value, f.strip(record.Headers)
	f.read(&e, h, record, marker)
	e.Failure.Temporality = errorstate.TemporalityUnknown
	e.Warnings = append(e.Warnings, h.warnings...)
	e.Failure.Service = cmp.Or(e.Failure.Service, e.Failure.ConsumerGroup)
	return e
}

func (f format) strip(headers []errorstate.Header) []errorstate.Header {
	return slices.DeleteFunc(slices.Clone(headers), f.owns)
}

func (f format) owns(h errorstate.Header) bool {
	return slices.ContainsFunc(f.ownHeaders, func(name string) bool {
		prefix, open := strings.CutSuffix(name, "*")
		return h.Key == name || open && strings.HasPrefix(h.Key, prefix)
	})
}

// Restore replaces the event's copy with the record that was read at its position,
// without the headers that an earlier failure in the same framework added. It keeps the copy's DropHeaders, for operators to see.
func (e *MessageProcessingFailedEvent) Restore(original errorstate.Record) {
	for _, f := range formats {
		if f.name == e.Format {
			original.Headers = f.strip(original.Headers)
		}
	}
	own := original.Headers
	original.Headers = slices.Clip(own)
	for _, h := range e.Original.Headers {
		same := func(o errorstate.Header) bool { return o.Key == h.Key && bytes.Equal(o.Value, h.Value) }
		if identity.IsDropped(h.Key, e.DropHeaders) && !slices.ContainsFunc(own, same) {
			original.Headers = append(original.Headers, h)
		}
	}
	e.Original.Record, e.ReferenceOnly, e.Copy = original, false, Copy{}
}
