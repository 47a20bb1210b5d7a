// Package identity says which message a record is: by the digests that are stored with an error, by the headers
// of a resend, and by comparing a report's copy with the original. The digests' recipes must never change.
package identity

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"strconv"
	"sync"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
)

// Report is a digest of the report's id. Without an id, it is a digest of the report's position and bytes.
// The position alone is not enough, since a topic that is created again reuses its offsets.
func Report(id, cluster string, report errorstate.Record) uuid.UUID {
	if id != "" {
		return newDigest("report id", id).sum()
	}
	d := newDigest("report", cluster, report.Topic).position(report).bytes(report.Key).bytes(report.Value)
	for _, h := range report.Headers {
		d.bytes([]byte(h.Key)).bytes(h.Value)
	}
	return d.sum()
}

// Keys returns the keys that follow from the error and from the resend, if any, that it failed on.
func Keys(e errorstate.Error, resendID string) errorstate.Keys {
	content := consumerDigest("content", e).bytes(e.Event.Key).bytes(e.Event.Value).sum()
	keys := errorstate.Keys{Content: content, RecordKey: RecordKey(e.Event.Key)}
	if e.Event.HasPosition() {
		keys.Original = newDigest("original", Consumer(e), resendID, string(keys.Content[:])).position(e.Event.Record).sum()
	}
	if e.Event.Incomplete {
		keys.Content = uuid.Nil
	}
	if e.Event.ID != "" {
		keys.Message = consumerDigest("message", e).bytes([]byte(e.Event.ID)).sum()
	}
	return keys
}

// OnResendForAnother is the Keys.Original of a failure on a resend that was meant for another consumer.
// It is the same for every resend of the message.
func OnResendForAnother(e errorstate.Error) uuid.UUID {
	return consumerDigest("bystander", e).bytes(e.Keys.Content[:]).number(int64(e.Event.Partition)).number(e.FirstOffset).sum()
}

// InGroup is the Keys.Original of the same failure in another consumer group of the service.
func InGroup(original uuid.UUID, group string) uuid.UUID {
	return newDigest("in group", group).bytes(original[:]).sum()
}

// Landing is a digest of the position that a resend was written to, whoever consumes it.
func Landing(cluster, topic string, partition int32, offset int64) uuid.UUID {
	if partition < 0 || offset < 0 {
		return uuid.Nil
	}
	return newDigest("landing", cluster, topic).number(int64(partition)).number(offset).sum()
}

// Group is the id of the group with these fields.
func Group(g errorstate.Group) uuid.UUID {
	return newDigest("group", g.Service, g.MessageType, g.Code, g.Fingerprint).sum()
}

// Site is a digest of a message type, and of the place where it failed.
func Site(messageType string, place uint64) uuid.UUID {
	return newDigest("site", messageType, strconv.FormatUint(place, 16)).sum()
}

// Bytes is a digest of a key and a value, without their topic or position.
func Bytes(key, value []byte) uuid.UUID { return newDigest("bytes").bytes(key).bytes(value).sum() }

// MessageID is a digest of a message id on a topic, whoever consumes it.
func MessageID(cluster, topic, id string) uuid.UUID {
	return newDigest("message id", cluster, topic, id).sum()
}

// RecordKey is a digest of a record's key alone. It is zero for an empty key.
func RecordKey(key []byte) uuid.UUID {
	if len(key) == 0 {
		return uuid.Nil
	}
	return newDigest().bytes(key).sum()
}

// Reopened is a digest of the reopening of the error with this id.
func Reopened(id uuid.UUID) uuid.UUID { return newDigest("reopened").bytes(id[:]).sum() }

// WaitingGroup is the id of the group of a service's messages that wait behind a failure.
func WaitingGroup(service string) uuid.UUID {
	return Group(errorstate.Group{Service: service, Code: errorstate.CodeWaiting, Fingerprint: errorstate.CodeWaiting})
}

// Task is the id of an error's own task.
func Task(errorID uuid.UUID) uuid.UUID { return uuid.NewSHA1(errorID, []byte("task")) }

// Consumer names who failed: the service or, if the report names none, its consumer group.
func Consumer(e errorstate.Error) string { return cmp.Or(e.Failure.Service, e.Failure.ConsumerGroup) }

// digest collects small parts before it hashes them. It is used again after its sum, since intake needs eight for each report.
type digest struct {
	hash    hash.Hash
	pending []byte
}

var digests = sync.Pool{New: func() any { return &digest{hash: sha256.New()} }}

func newDigest(parts ...string) *digest {
	d := digests.Get().(*digest)
	for _, part := range parts {
		d.number(int64(len(part)))
		d.pending = append(d.pending, part...)
	}
	return d
}

func consumerDigest(kind string, e errorstate.Error) *digest {
	return newDigest(kind, Consumer(e), e.Event.Cluster, e.Event.Topic)
}

func (d *digest) position(r errorstate.Record) *digest {
	return d.number(int64(r.Partition)).number(r.Offset).number(r.Timestamp.UnixMilli())
}

func (d *digest) bytes(b []byte) *digest {
	if b == nil {
		return d.number(-1)
	}
	d.number(int64(len(b))).flush()
	_, _ = d.hash.Write(b)
	return d
}

func (d *digest) number(n int64) *digest {
	d.pending = binary.AppendVarint(d.pending, n)
	return d
}

func (d *digest) flush() {
	_, _ = d.hash.Write(d.pending)
	d.pending = d.pending[:0]
}

func (d *digest) sum() uuid.UUID {
	defer digests.Put(d)
	defer d.hash.Reset()
	d.flush()
	return uuid.UUID(d.hash.Sum(d.pending)[:16])
}
