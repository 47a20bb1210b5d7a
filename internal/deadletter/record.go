// Package deadletter holds the format of the dead letter topic.
package deadletter

import (
	"slices"
	"strconv"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

const (
	headerReason        = "ehs-dead-letter-reason"
	headerTopic         = "ehs-dead-letter-topic"
	headerPartition     = "ehs-dead-letter-partition"
	headerOffset        = "ehs-dead-letter-offset"
	headerTimestamp     = "ehs-dead-letter-timestamp"
	headerReferenceOnly = "ehs-dead-letter-reference-only"
)

// Whole returns the record unchanged, followed by headers for the reason and for where it lay.
func Whole(record errorstate.Record, reason string) errorstate.Record {
	headers := slices.Clip(record.Headers)
	for _, h := range [][2]string{
		{headerReason, text.Cut(text.Clean(reason), 500)},
		{headerTopic, record.Topic},
		{headerPartition, strconv.Itoa(int(record.Partition))},
		{headerOffset, strconv.FormatInt(record.Offset, 10)},
		{headerTimestamp, strconv.FormatInt(record.Timestamp.UnixMilli(), 10)},
	} {
		headers = append(headers, errorstate.Header{Key: h[0], Value: []byte(h[1])})
	}
	return errorstate.Record{Partition: -1, Key: record.Key, Value: record.Value, Headers: headers}
}

// Reference is Whole without the record's content, for one that is too large.
func Reference(record errorstate.Record, reason string) errorstate.Record {
	record.Key, record.Value, record.Headers = nil, nil, []errorstate.Header{{Key: headerReferenceOnly, Value: []byte("true")}}
	return Whole(record, reason)
}
