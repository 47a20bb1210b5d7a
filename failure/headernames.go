package failure

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ehs/ehs/errorstate"
)

// HeaderNames names the headers in which dead letters describe their failure. Each is optional, and letter case does not matter.
type HeaderNames struct {
	// Topic, Partition and Offset hold the original's position. Numbers are decimal text, or big-endian in 4 or 8 bytes.
	Topic, Partition, Offset string
	// Service and ConsumerGroup hold the consumer that failed.
	Service, ConsumerGroup string
	// Code, Message and StackTrace hold the failure.
	Code, Message, StackTrace string
}

// All returns the names that are set.
func (n HeaderNames) All() []string {
	if n == (HeaderNames{}) { // as for most records
		return nil
	}
	all := []string{n.Topic, n.Partition, n.Offset, n.Service, n.ConsumerGroup, n.Code, n.Message, n.StackTrace}
	return slices.DeleteFunc(all, func(name string) bool { return strings.TrimSpace(name) == "" })
}

func sameName(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }

// reader holds the last header of each name, under the name as n spells it.
func (n HeaderNames) reader(headers []errorstate.Header) *headerReader {
	h := &headerReader{values: map[string]string{}}
	for _, name := range n.All() {
		for _, header := range headers {
			if sameName(header.Key, name) {
				h.values[name] = string(header.Value)
			}
		}
	}
	return h
}

// identify reports whether the origin is in n.Topic. It is not if a later report has only copied that header from its message.
func (n HeaderNames) identify(headers []errorstate.Header) bool {
	if strings.TrimSpace(n.Topic) == "" {
		return false
	}
	for _, header := range slices.Backward(headers) {
		if sameName(header.Key, n.Topic) {
			return strings.TrimSpace(string(header.Value)) != ""
		}
		isMarker := func(f format) bool { return slices.Contains(f.markers, header.Key) }
		if reportHeader(header.Key) == headerTopic || slices.ContainsFunc(formats, isMarker) {
			return false
		}
	}
	return false
}

// read sets the origin and the failure, as far as the headers hold them.
func (n HeaderNames) read(e *MessageProcessingFailedEvent, h *headerReader) {
	if e.Format == FormatHeaders {
		e.Original.Topic = h.trimmed(n.Topic)
	}
	h.decodePosition(n.Partition, n.Offset)
	if partition := h.position(n.Partition, 32); partition >= 0 {
		e.Original.Partition = int32(partition) //nolint:gosec // parsed as 32 bits
	}
	if offset := h.position(n.Offset, 64); offset >= 0 {
		e.Original.Offset = offset
	}
	f, traced := &e.Failure, javaFailure(h.values[n.StackTrace])
	f.Code = cmp.Or(h.trimmed(n.Code), traced.Code, f.Code)
	f.Message = cmp.Or(h.trimmed(n.Message), traced.Message, f.Message)
	f.StackTrace = cmp.Or(traced.StackTrace, f.StackTrace)
	e.Warnings = append(e.Warnings, h.warnings...)
}
