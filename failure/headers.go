package failure

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

// headerReader reads a report's values, and adds a warning for each that it cannot parse.
type headerReader struct {
	values   map[string]string
	warnings []string
}

// lastOf reads the last header of each name.
func lastOf(headers []errorstate.Header) *headerReader {
	h := &headerReader{values: map[string]string{}}
	for _, header := range headers {
		h.values[header.Key] = string(header.Value)
	}
	return h
}

func (h *headerReader) trimmed(name string) string { return strings.TrimSpace(h.values[name]) }

func (h *headerReader) ignore(name, want string) {
	h.warnings = append(h.warnings, fmt.Sprintf("The header %s was ignored: %q is not %s.", name, text.Cut(h.trimmed(name), 64), want))
}

// decodeBinary turns big-endian numbers into decimal ones. No real position or time is all ASCII digits.
func (h *headerReader) decodeBinary(names ...string) {
	for _, name := range names {
		switch raw := h.values[name]; {
		case strings.Trim(raw, "0123456789") == "":
		case len(raw) == 4:
			h.values[name] = fmt.Sprint(int32(binary.BigEndian.Uint32([]byte(raw)))) //nolint:gosec // signed on the wire
		case len(raw) == 8:
			h.values[name] = fmt.Sprint(int64(binary.BigEndian.Uint64([]byte(raw)))) //nolint:gosec // signed on the wire
		}
	}
}

// readOrigin reads the headers <prefix>topic, <prefix>partition and <prefix>offset.
func (h *headerReader) readOrigin(original *errorstate.Record, prefix string) {
	original.Topic, original.Offset = h.trimmed(prefix+"topic"), h.position(prefix+"offset", 64)
	original.Partition = int32(h.position(prefix+"partition", 32)) //nolint:gosec // parsed as 32 bits
}

func (h *headerReader) position(name string, bits int) int64 {
	if h.trimmed(name) == "" {
		return -1
	}
	n, err := strconv.ParseInt(h.trimmed(name), 10, bits)
	if err != nil || n < -1 {
		h.ignore(name, "a decimal number in Kafka's range")
		return -1
	}
	return n
}

const wantTime = "epoch milliseconds or an RFC 3339 time with a zone, such as 2026-03-01T14:30:00Z"

func (h *headerReader) time(name string) time.Time {
	value := h.trimmed(name)
	if value == "" || value == "-1" { // -1 is Kafka's "no timestamp"
		return time.Time{}
	}
	t, known := text.Time(value)
	if !known {
		h.ignore(name, wantTime)
	}
	return t
}

func (h *headerReader) exception(class, message string) text.Cause {
	return text.Cause{Class: h.trimmed(class), Message: h.trimmed(message)}
}
