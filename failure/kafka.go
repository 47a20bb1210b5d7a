package failure

import (
	"cmp"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

// connect keeps the record's bytes, and its timestamp too.
var connect = format{
	name:       FormatConnect,
	markers:    []string{"__connect.errors.topic"},
	ownHeaders: []string{"__connect.errors.*"},
	read: func(e *MessageProcessingFailedEvent, h *headerReader, record errorstate.Record, _ string) {
		const prefix = "__connect.errors."
		h.readOrigin(&e.Original.Record, prefix)
		e.Original.Timestamp = record.Timestamp
		thrown := h.exception(prefix+"exception.class.name", prefix+"exception.message")
		e.Failure = javaFailure(h.values[prefix+"exception.stacktrace"], thrown)
		if connector := h.trimmed(prefix + "connector.name"); connector != "" {
			e.Failure.Service, e.Failure.ConsumerGroup = connector, "connect-"+connector
		}
		if stage := h.trimmed(prefix + "stage"); stage != "" {
			where := strings.TrimSuffix("Stage "+stage+", in "+h.trimmed(prefix+"class.name"), ", in ")
			e.Failure.Description = strings.TrimSpace(where + ". " + e.Failure.Description)
		}
	},
}

var streams = format{
	name:       FormatStreams,
	markers:    []string{"__streams.errors.topic", "__streams.errors.exception"},
	ownHeaders: []string{"__streams.errors.*"},
	read: func(e *MessageProcessingFailedEvent, h *headerReader, record errorstate.Record, _ string) {
		const prefix = "__streams.errors."
		h.readOrigin(&e.Original.Record, prefix)
		thrown := text.Thrown(h.trimmed(prefix + "exception")) // early builds add the message
		thrown.Message = cmp.Or(h.trimmed(prefix+"message"), thrown.Message)
		e.Failure = javaFailure(h.values[prefix+"stacktrace"], thrown)
		e.Copy = rawIfPresent(record, "The application may have changed its headers.")
	},
}

var shareGroup = format{
	name:       FormatShareGroup,
	markers:    []string{"__dlq.errors.topic"},
	ownHeaders: []string{"__dlq.errors.*"},
	read: func(e *MessageProcessingFailedEvent, h *headerReader, record errorstate.Record, _ string) {
		const prefix = "__dlq.errors."
		h.readOrigin(&e.Original.Record, prefix)
		e.Failure.ConsumerGroup = h.trimmed(prefix + "group")
		e.Failure.Message = cmp.Or(h.trimmed(prefix+"message"), "The share group gave the record up.")
		if count := h.trimmed(prefix + "delivery.count"); count != "" {
			e.Failure.Description = "Deliveries: " + count + "."
		}
		e.Copy = rawIfPresent(record, "Its headers are missing.")
	},
}

// rawIfPresent is for frameworks that copy the bytes, but write null where they no longer have them.
func rawIfPresent(record errorstate.Record, caveat string) Copy {
	return Copy{Caveat: caveat, ExactKey: record.Key != nil, ExactValue: record.Value != nil}
}
