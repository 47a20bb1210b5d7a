package errorstate

import (
	"bytes"
	"slices"
	"time"
)

// CausingEvent is the message that a service failed on.
type CausingEvent struct {
	Record
	// Cluster names the Kafka cluster that holds the message.
	Cluster string
	// Type and ID say what the message is, if the report did.
	Type string
	ID   string
	// Publisher is the service that wrote the message, and PublishedAt is when, if the report said so.
	Publisher   string
	PublishedAt time.Time
	// Incomplete means that the key, value and headers could not be read, so
	// there is nothing to resend. The Error's warnings say why.
	Incomplete bool
}

// Record is a Kafka record, free of any client library. A nil key or value is
// null, which differs from empty. An unknown partition or offset is -1.
type Record struct {
	Topic     string
	Partition int32
	Offset    int64
	Timestamp time.Time
	Key       []byte
	Value     []byte
	Headers   []Header
}

// Header is a record header. Keys can repeat, and a nil value is null.
type Header struct {
	Key   string
	Value []byte
}

// HasPosition reports whether both partition and offset are known.
func (r Record) HasPosition() bool { return r.Partition >= 0 && r.Offset >= 0 }

// Header returns the value of the last header with this key.
func (r Record) Header(key string) (value string, found bool) {
	for _, h := range slices.Backward(r.Headers) {
		if h.Key == key {
			return string(h.Value), true
		}
	}
	return "", false
}

// Size returns the number of bytes in the key, the value and the headers.
func (r Record) Size() int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

// Clone returns a copy that shares no memory with r.
func (r Record) Clone() Record {
	r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
	for i, h := range r.Headers {
		r.Headers[i].Value = bytes.Clone(h.Value)
	}
	return r
}
