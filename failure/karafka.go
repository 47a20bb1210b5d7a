package failure

import (
	"slices"

	"github.com/ehs/ehs/errorstate"
)

// karafkaMarker is the one name of Karafka's that an application is unlikely to use.
const karafkaMarker = "source_attempts"

// decodeKarafka reads the header names of three generations of Karafka Pro. A piped message has the
// latest generation's topic, partition, offset and group headers too, but no count of attempts.
func decodeKarafka(record errorstate.Record) (event MessageProcessingFailedEvent, found bool) {
	for _, generation := range [][2]string{{"source_", "attempts"}, {"original_", "offset"}, {"original-", "offset"}} {
		prefix := generation[0]
		lacks := func(name string) bool { return !has(record.Headers, prefix+name) }
		if slices.ContainsFunc([]string{"topic", "partition", generation[1]}, lacks) {
			continue
		}
		f := format{name: FormatKarafka, read: readKarafka}
		for _, name := range []string{"topic", "partition", "offset", "consumer_group", "attempts", "trace_id", "key"} {
			f.ownHeaders = append(f.ownHeaders, prefix+name)
		}
		return f.decode(record, prefix), true
	}
	return event, false
}

func readKarafka(e *MessageProcessingFailedEvent, h *headerReader, _ errorstate.Record, prefix string) {
	h.readOrigin(&e.Original.Record, prefix)
	e.Failure.ConsumerGroup, e.Failure.Message = h.trimmed(prefix+"consumer_group"), "Karafka gave the message up, and does not say why."
	if count := h.trimmed(prefix + "attempts"); count != "" {
		e.Failure.Description = "Attempts: " + count + "."
	}
	e.Copy = Copy{Caveat: "Karafka may have merged its repeated headers.", ExactKey: true, ExactValue: true}
	if prefix != "source_" { // the older generations replace the key by the partition's number
		e.Copy, e.Original.Key = Copy{Caveat: "Its key may be missing, and its repeated headers merged.", ExactValue: true}, nil
		if key := h.values[prefix+"key"]; key != "" {
			e.Original.Key = []byte(key)
		}
	}
}
