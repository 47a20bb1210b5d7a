package failure

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
)

var cloudStream = format{
	name:    FormatCloudStream,
	markers: []string{"x-original-topic"},
	ownHeaders: []string{
		"x-original-topic", "x-original-partition", "x-original-offset", "x-original-timestamp", "x-original-timestamp-type",
		"x-exception-fqcn", "x-exception-message", "x-exception-stacktrace",
	},
	read: func(e *MessageProcessingFailedEvent, h *headerReader, record errorstate.Record, _ string) {
		h.springOrigin(&e.Original.Record, "x-original-")
		e.Failure = javaFailure(h.values["x-exception-stacktrace"], h.exception("x-exception-fqcn", "x-exception-message"))
		if group, named := strings.CutPrefix(record.Topic, "error."+e.Original.Topic+"."); named {
			e.Failure.ConsumerGroup = group
		}
		e.Original.Record, e.Copy.Caveat = identity.UnwrapBytes(e.Original.Record), reserialized
	},
}

// decodeEmbedded reads headerMode=embeddedHeaders: the value starts with FF and a
// count, and each header is a short name and a JSON value, each preceded by its length.
func decodeEmbedded(record errorstate.Record) (event MessageProcessingFailedEvent, found bool) {
	if len(record.Value) < 2 || record.Value[0] != 0xFF {
		return event, false
	}
	rest, value := record.Value[2:], []byte{0xFF, 0}
	record.Headers = slices.Clip(record.Headers)
	for range record.Value[1] {
		if len(rest) == 0 || len(rest) < int(rest[0])+5 {
			return event, false
		}
		start := int(rest[0]) + 5
		end := int64(start) + int64(binary.BigEndian.Uint32(rest[start-4:]))
		if end > int64(len(rest)) {
			return event, false
		}
		if name, content := string(rest[1:start-4]), rest[start:end]; slices.Contains(cloudStream.ownHeaders, name) {
			var quoted string
			if json.Unmarshal(content, &quoted) == nil {
				content = []byte(quoted)
			}
			record.Headers = append(record.Headers, errorstate.Header{Key: name, Value: content})
			found = found || name == cloudStream.markers[0]
		} else {
			value = append(value, rest[:end]...)
			value[1]++
		}
		rest = rest[end:]
	}
	record.Value = append(value, rest...)
	if value[1] == 0 {
		record.Value = rest
	}
	return cloudStream.decode(record, ""), found
}
