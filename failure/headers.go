package failure

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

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

// decodeBinary turns a big-endian number into a decimal one, and reports whether it was one. Printable bytes are text:
// as a number, 8 of them are beyond any real offset or time, and 4 beyond any partition.
func (h *headerReader) decodeBinary(name string) bool {
	isBinary := func(r rune) bool { return r > '~' || r < ' ' && !unicode.IsSpace(r) }
	return strings.ContainsFunc(h.values[name], isBinary) && h.decodeBigEndian(name)
}

func (h *headerReader) decodeBigEndian(name string) bool {
	switch raw := []byte(h.values[name]); len(raw) {
	case 4:
		h.values[name] = fmt.Sprint(int32(binary.BigEndian.Uint32(raw))) //nolint:gosec // signed on the wire
	case 8:
		h.values[name] = fmt.Sprint(int64(binary.BigEndian.Uint64(raw))) //nolint:gosec // signed on the wire
	default:
		return false
	}
	return true
}

// decodePosition is decodeBinary for a partition and an offset. An offset of 4 digits can be a real one
// in either form, so it is taken to have the partition's.
func (h *headerReader) decodePosition(partition, offset string) {
	if h.decodeBinary(partition) && len(h.values[offset]) == 4 {
		h.decodeBigEndian(offset)
	} else {
		h.decodeBinary(offset)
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
