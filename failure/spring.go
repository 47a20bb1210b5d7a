package failure

import (
	"slices"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
)

const reserialized = "The framework may have serialized its key and value again, " +
	"which can drop fields, and change numbers, encodings and type headers."

// springKafka writes under kafka_dlt-, and under kafka_ on the way through retry topics.
var springKafka = format{
	name:    FormatSpringKafka,
	markers: []string{"kafka_dlt-original-topic", "kafka_original-topic"},
	ownHeaders: []string{
		"kafka_dlt-*", "kafka_original-*", "kafka_exception-*", "kafka_key-exception-*", "retry_topic-*",
		"springDeserializerException*", "kafka_deliveryAttempt", "kafka_listenerInfo",
	},
	read: func(e *MessageProcessingFailedEvent, h *headerReader, record errorstate.Record, marker string) {
		prefix := strings.TrimSuffix(marker, "original-topic")
		h.springOrigin(&e.Original.Record, prefix+"original-")
		// After a failure of the key alone, the value's headers are those of an earlier failure.
		thrown := prefix + "exception-"
		for _, header := range slices.Backward(record.Headers) {
			if header.Key == prefix+"exception-fqcn" || header.Key == prefix+"key-exception-fqcn" {
				thrown = strings.TrimSuffix(header.Key, "fqcn")
				break
			}
		}
		wrapper, cause := h.exception(thrown+"fqcn", thrown+"message"), h.exception(prefix+"exception-cause-fqcn", "")
		if _, inner, joined := strings.Cut(wrapper.Message, "; "); joined {
			cause.Message = inner
		} else if cause.Class != "" {
			cause.Message = wrapper.Message
		}
		e.Failure = javaFailure(h.values[thrown+"stacktrace"], wrapper, cause)
		e.Failure.ConsumerGroup = h.trimmed("kafka_dlt-original-consumer-group")
		e.Original.Record, e.Copy.Caveat = identity.UnwrapBytes(e.Original.Record), reserialized
	},
}

func (h *headerReader) springOrigin(original *errorstate.Record, prefix string) {
	for _, name := range []string{"partition", "offset", "timestamp"} {
		h.decodeBinary(prefix + name)
	}
	h.readOrigin(original, prefix)
	original.Timestamp = h.time(prefix + "timestamp")
}
