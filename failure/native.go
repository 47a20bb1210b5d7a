package failure

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

const (
	headerID            = "ehs-id"
	headerTopic         = "ehs-topic"
	headerPartition     = "ehs-partition"
	headerOffset        = "ehs-offset"
	headerTimestamp     = "ehs-timestamp"
	headerService       = "ehs-service"
	headerGroup         = "ehs-group"
	headerTemporality   = "ehs-temporality"
	headerCode          = "ehs-code"
	headerMessage       = "ehs-message"
	headerDescription   = "ehs-description"
	headerStackTrace    = "ehs-stack-trace"
	headerStackHash     = "ehs-stack-hash"
	headerFailedAt      = "ehs-failed-at"
	headerMessageType   = "ehs-message-type"
	headerMessageID     = "ehs-message-id"
	headerReferenceOnly = "ehs-reference-only"
	headerOrder         = "ehs-order"
)

// reportHeader returns the report header that key names, or "". Case and outer spaces are ignored, and _ counts as -.
func reportHeader(key string) string {
	switch name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "_", "-"); name {
	case headerID, headerTopic, headerPartition, headerOffset, headerTimestamp, headerService, headerGroup,
		headerTemporality, headerCode, headerMessage, headerDescription, headerStackTrace, headerStackHash,
		headerFailedAt, headerMessageType, headerMessageID, headerReferenceOnly, headerOrder:
		return name
	}
	return ""
}

// The sizes to which the message, the description and the stack trace are each cut, in turn.
const (
	fullText  = 256 << 10
	shortText = 8 << 10
	tinyText  = 512
)

// Records yields the report as a record for the error topic, in the native
// format. If the broker refuses one as too large, send the next: first the
// texts get shorter, then the original is replaced by a reference. Stop at the
// first that is accepted. Partition is -1: any will do.
func (e MessageProcessingFailedEvent) Records(errorTopic string) iter.Seq[errorstate.Record] {
	return func(yield func(errorstate.Record) bool) {
		lastSize := -1
		for _, referenceOnly := range []bool{e.ReferenceOnly, true} {
			for _, textLimit := range []int{fullText, shortText, tinyText} {
				record := e.encode(errorTopic, referenceOnly, textLimit)
				if record.Size() != lastSize && !yield(record) {
					return
				}
				lastSize = record.Size()
			}
		}
	}
}

func (e MessageProcessingFailedEvent) encode(topic string, referenceOnly bool, textLimit int) errorstate.Record {
	original, failure := e.Original, e.Failure
	record := errorstate.Record{Topic: topic, Partition: -1, Offset: -1}
	add := func(key, value string) {
		if value != "" {
			value = text.CutMiddle(text.Clean(value), textLimit)
			record.Headers = append(record.Headers, errorstate.Header{Key: key, Value: []byte(value)})
		}
	}
	if referenceOnly {
		add(headerReferenceOnly, "true")
	} else {
		record.Key, record.Value, record.Headers = original.Key, original.Value, withoutReportHeaders(original.Headers)
	}
	add(headerID, e.ID)
	add(headerTopic, original.Topic)
	add(headerPartition, formatPosition(int64(original.Partition)))
	add(headerOffset, formatPosition(original.Offset))
	add(headerTimestamp, formatTime(original.Timestamp))
	add(headerService, failure.Service)
	add(headerGroup, failure.ConsumerGroup)
	add(headerTemporality, string(failure.Temporality))
	add(headerCode, failure.Code)
	add(headerMessage, failure.Message)
	add(headerDescription, failure.Description)
	add(headerStackTrace, failure.StackTrace)
	add(headerStackHash, failure.StackHash)
	add(headerFailedAt, formatTime(failure.FailedAt))
	add(headerMessageType, original.Type)
	add(headerMessageID, original.ID)
	add(headerOrder, failure.Order)
	return record
}

func withoutReportHeaders(headers []errorstate.Header) []errorstate.Header {
	return slices.DeleteFunc(slices.Clone(headers), func(h errorstate.Header) bool { return reportHeader(h.Key) != "" })
}

func formatPosition(n int64) string {
	if n < 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strconv.FormatInt(t.UnixMilli(), 10)
}

func decodeNative(record errorstate.Record) (MessageProcessingFailedEvent, error) {
	h := headerReader{values: make(map[string]string, 16)}
	original := errorstate.Record{Key: record.Key, Value: record.Value, Headers: record.Headers[:0:0]}
	for _, header := range record.Headers {
		if name := reportHeader(header.Key); name != "" {
			h.values[name] = string(header.Value)
		} else {
			original.Headers = append(original.Headers, header)
		}
	}
	if h.trimmed(headerTopic) == "" {
		return MessageProcessingFailedEvent{}, errNoTopic
	}
	h.readOrigin(&original, "ehs-")
	original.Timestamp = h.time(headerTimestamp)
	event := MessageProcessingFailedEvent{
		ID: h.trimmed(headerID), Format: FormatNative, Targeted: true,
		Original: errorstate.CausingEvent{Record: original, Type: h.trimmed(headerMessageType), ID: h.trimmed(headerMessageID)},
		Failure: errorstate.Failure{
			Service:       h.trimmed(headerService),
			ConsumerGroup: h.trimmed(headerGroup),
			Temporality:   h.temporality(),
			Code:          h.trimmed(headerCode),
			Message:       h.values[headerMessage],
			Description:   h.values[headerDescription],
			StackTrace:    h.values[headerStackTrace],
			StackHash:     h.trimmed(headerStackHash),
			FailedAt:      h.failedAt(),
			Order:         h.trimmed(headerOrder),
		},
		ReferenceOnly: h.referenceOnly(record),
	}
	event.Warnings = h.warnings
	return event, nil
}

func (h *headerReader) temporality() errorstate.Temporality {
	switch t := errorstate.Temporality(strings.ToUpper(h.trimmed(headerTemporality))); t {
	case errorstate.TemporalityTemporary, errorstate.TemporalityPermanent, errorstate.TemporalityUnknown:
		return t
	case "":
	default:
		h.ignore(headerTemporality, "TEMPORARY, PERMANENT or UNKNOWN")
	}
	return errorstate.TemporalityUnknown
}

func (h *headerReader) failedAt() time.Time {
	t := h.time(headerFailedAt)
	if !t.IsZero() && t.Year() < 2000 { // epoch seconds, most likely
		h.ignore(headerFailedAt, wantTime)
		return time.Time{}
	}
	return t
}

func (h *headerReader) referenceOnly(record errorstate.Record) bool {
	only, err := text.Bool(cmp.Or(h.trimmed(headerReferenceOnly), "false"))
	if err != nil {
		h.ignore(headerReferenceOnly, "true or false")
		// An empty value may then be a reference, which must not be resent as a tombstone.
		return len(record.Value) == 0
	}
	return only
}
