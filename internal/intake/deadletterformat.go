package intake

import (
	"slices"
	"strconv"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

const (
	headerReason        = "ehs-dead-letter-reason"
	headerCluster       = "ehs-dead-letter-cluster"
	headerTopic         = "ehs-dead-letter-topic"
	headerPartition     = "ehs-dead-letter-partition"
	headerOffset        = "ehs-dead-letter-offset"
	headerTimestamp     = "ehs-dead-letter-timestamp"
	headerReferenceOnly = "ehs-dead-letter-reference-only"
)

// NewDeadLetter returns the record unchanged, followed by headers for the reason and for where it was.
func NewDeadLetter(record errorstate.Record, cluster, reason string) errorstate.Record {
	headers := slices.Clip(record.Headers)
	for _, h := range [][2]string{
		{headerReason, text.Cut(text.Clean(reason), 500)},
		{headerCluster, cluster},
		{headerTopic, record.Topic},
		{headerPartition, strconv.Itoa(int(record.Partition))},
		{headerOffset, strconv.FormatInt(record.Offset, 10)},
		{headerTimestamp, strconv.FormatInt(record.Timestamp.UnixMilli(), 10)},
	} {
		headers = append(headers, errorstate.Header{Key: h[0], Value: []byte(h[1])})
	}
	return errorstate.Record{Partition: -1, Key: record.Key, Value: record.Value, Headers: headers}
}

// NewDeadLetterReference is NewDeadLetter without the record's content, for one that is too large.
func NewDeadLetterReference(record errorstate.Record, cluster, reason string) errorstate.Record {
	record.Key, record.Value, record.Headers = nil, nil, []errorstate.Header{{Key: headerReferenceOnly, Value: []byte("true")}}
	return NewDeadLetter(record, cluster, reason)
}

// DeadLetter is a dead letter, read back.
type DeadLetter struct {
	// Record is what was on the error topic, with its position there.
	errorstate.Record
	Cluster       string
	Reason        string
	ReferenceOnly bool
}

// ReadDeadLetter undoes NewDeadLetter and NewDeadLetterReference. A record that someone else wrote has no reason and no position.
func ReadDeadLetter(record errorstate.Record) DeadLetter {
	headers := slices.Clone(record.Headers)
	// Only the last of a name is ours: the record may have been a dead letter before.
	take := func(name string) string {
		for i, h := range slices.Backward(headers) {
			if h.Key == name {
				headers = slices.Delete(headers, i, i+1)
				return string(h.Value)
			}
		}
		return ""
	}
	number := func(name string, bits int) int64 {
		if n, err := strconv.ParseInt(take(name), 10, bits); err == nil && n >= 0 {
			return n
		}
		return -1
	}
	letter := DeadLetter{Cluster: take(headerCluster), Reason: take(headerReason), Record: errorstate.Record{
		Partition: int32(number(headerPartition, 32)), //nolint:gosec // parsed as 32 bits
		Topic:     take(headerTopic), Offset: number(headerOffset, 64),
		Timestamp: time.UnixMilli(number(headerTimestamp, 64)), Key: record.Key, Value: record.Value,
	}}
	letter.ReferenceOnly = record.Key == nil && record.Value == nil && len(headers) == 1 && take(headerReferenceOnly) != ""
	letter.Headers = headers
	return letter
}
