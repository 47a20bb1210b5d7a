package failure

import (
	"cmp"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

// connect keeps the record's bytes, and its timestamp too.
var connect = format{
	name:        FormatConnect,
	marks:       []string{"__connect.errors.topic"},
	bookkeeping: []string{"__connect.errors.*"},
	read: func(e *MessageProcessingFailedEvent, h *headerReader, record errorstate.Record, _ string) {
		const prefix = "__connect.errors."
		h.locate(&e.Original.Record, prefix)
		e.Original.Timestamp = record.Timestamp
		e.Failure = javaFailure(h.values[prefix+"exception.stacktrace"], h.exception(prefix+"exception.class.name", prefix+"exception.message"))
		if connector := h.word(prefix + "connector.name"); connector != "" {
			e.Failure.Service, e.Failure.ConsumerGroup = connector, "connect-"+connector
		}
		if stage := h.word(prefix + "stage"); stage != "" {
			where := strings.TrimSuffix("Stage "+stage+", in "+h.word(prefix+"class.name"), ", in ")
			e.Failure.Description = strings.TrimSpace(where + ". " + e.Failure.Description)
		}
	},
}

var streams = format{
	name:        FormatStreams,
	marks:       []string{"__streams.errors.topic", "__streams.errors.exception"},
	bookkeeping: []string{"__streams.errors.*"},
	read: func(e *MessageProcessingFailedEvent, h *headerReader, record errorstate.Record, _ string) {
		const prefix = "__streams.errors."
		h.locate(&e.Original.Record, prefix)
		thrown := text.Thrown(h.word(prefix + "exception")) // early builds add the message
		thrown.Message = cmp.Or(h.word(prefix+"message"), thrown.Message)
		e.Failure = javaFailure(h.values[prefix+"stacktrace"], thrown)
		e.Copy = rawIfPresent(record, "The application may have changed its headers.")
	},
}

var shareGroup = format{
	name:        FormatShareGroup,
	marks:       []string{"__dlq.errors.topic"},
	bookkeeping: []string{"__dlq.errors.*"},
	read: func(e *MessageProcessingFailedEvent, h *headerReader, record errorstate.Record, _ string) {
		const prefix = "__dlq.errors."
		h.locate(&e.Original.Record, prefix)
		e.Failure.ConsumerGroup, e.Failure.Message = h.word(prefix+"group"), cmp.Or(h.word(prefix+"message"), "The share group gave the record up.")
		if count := h.word(prefix + "delivery.count"); count != "" {
			e.Failure.Description = "Deliveries: " + count + "."
		}
		e.Copy = rawIfPresent(record, "Its headers are missing.")
	},
}

// rawIfPresent is for frameworks that copy the bytes, but write null where they no longer have them.
func rawIfPresent(record errorstate.Record, caveat string) Copy {
	return Copy{Caveat: caveat, ExactKey: record.Key != nil, ExactValue: record.Value != nil}
}
