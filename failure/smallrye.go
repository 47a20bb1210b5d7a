package failure

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ehs/ehs/errorstate"
)

// smallRyeTopic is followed by the channel in a dead letter topic's default name.
const smallRyeTopic = "dead-letter-topic-"

var smallRye = format{
	name:       FormatSmallRye,
	markers:    []string{"dead-letter-topic", "delayed-retry-topic", "deserialization-failure-topic"},
	ownHeaders: []string{"dead-letter-*", "delayed-retry-*", "deserialization-failure-*"},
	read: func(e *MessageProcessingFailedEvent, h *headerReader, record errorstate.Record, _ string) {
		// SmallRye puts its headers before the others, so the first of a name is the latest.
		reversed := slices.Clone(record.Headers)
		slices.Reverse(reversed)
		earliest, prefix := maps.Clone(h.values), "dead-letter-"
		h.values = lastOf(reversed).values
		first := slices.IndexFunc(record.Headers, func(h errorstate.Header) bool {
			return h.Key == "dead-letter-topic" || h.Key == "delayed-retry-topic"
		})
		if first >= 0 && record.Headers[first].Key == "delayed-retry-topic" {
			prefix = "delayed-retry-"
			for _, name := range []string{"topic", "partition", "offset"} {
				h.values[prefix+name] = earliest[prefix+name] // the later ones name retry topics
			}
			e.Original.Timestamp = h.time(prefix + "original-timestamp")
		}
		h.readOrigin(&e.Original.Record, prefix)
		e.Original.Topic = cmp.Or(e.Original.Topic, h.trimmed("deserialization-failure-topic"))
		thrown := h.exception(prefix+"exception-class-name", prefix+"reason")
		thrown.Message = cmp.Or(h.trimmed("deserialization-failure-cause"), thrown.Message, h.trimmed("deserialization-failure-reason"))
		e.Failure = javaFailure("", thrown, h.exception(prefix+"cause-class-name", prefix+"cause"))
		if cause := h.trimmed("deserialization-failure-cause"); !strings.Contains(e.Failure.Message, cause) {
			e.Failure.Description = "It could not be deserialized: " + cause
		}
		if channel, named := strings.CutPrefix(record.Topic, smallRyeTopic); named {
			e.Failure.Service = channel
		}
		e.Copy.Caveat = reserialized
		_, valueFailed := h.values["deserialization-failure-value-data"]
		if h.trimmed("deserialization-failure-key") == "true" && !valueFailed {
			e.Original.Value = nil // it holds the key's bytes
		}
	},
}
