package broker

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ehs/ehs/errorstate"
)

// Cluster is one broker, or several that serve the same topics. It is safe for concurrent use.
type Cluster interface {
	Target
	Reader
	Inspector
}

// Reader reads records by their position, as intake does with the original of a report.
type Reader interface {
	// Read returns the record at a position. An error that is neither ErrGone nor Refused may pass.
	Read(ctx context.Context, topic string, partition int32, offset int64) (errorstate.Record, error)
	// ReadAt returns the records from an offset on: a few, or about 1 MB if many are wanted. Next is the offset to go on from.
	// Where the offset is out of range it reads nothing, and next is the first offset that may still be there.
	ReadAt(ctx context.Context, topic string, partition int32, offset int64, many bool) (_ []errorstate.Record, next int64, _ error)
	// ReadFrom returns about 1 MB of the committed records at or after the offset. They share their memory.
	// Next is greater than the offset unless the partition's end is reached, even if there are no records.
	ReadFrom(ctx context.Context, topic string, partition int32, offset int64) (_ []errorstate.Record, next int64, _ error)
	// ScanAll is Scan, but does not stop at an open transaction. The records from its start on are not committed yet.
	ScanAll(ctx context.Context, topic string, partition int32, from, until int64, visit ScanVisitor) error
	// Bounds returns the topic's bounds, indexed by partition.
	Bounds(ctx context.Context, topic string) ([]Bounds, error)
	// TopicID returns what tells a topic from an earlier one of its name, or "".
	TopicID(ctx context.Context, topic string) (string, error)
}

// Bounds are a partition's first offset, and the one that its next record will get.
type Bounds struct{ Oldest, End int64 }

// Inspector answers questions about topics and consumer groups: to check a resend, to watch its outcome, and to explain a fault.
type Inspector interface {
	// Topics returns the selection's names, and the topics that match its patterns now.
	Topics(ctx context.Context, selection Selection) ([]string, error)
	// CheckTopic returns nil if the topic exists and may be described.
	CheckTopic(ctx context.Context, topic string) error
	// CheckWrite returns an ErrForbidden if the right to write to the topic is known to be missing. It writes nothing.
	CheckWrite(ctx context.Context, topic string) error
	// CheckProducer returns an ErrRefused, which says what to change, if the cluster takes no send at all. It writes nothing.
	CheckProducer(ctx context.Context) error
	// CheckTopics returns the faults of the selection's names and patterns. Its error is for the cluster as a whole.
	CheckTopics(ctx context.Context, selection Selection) (map[string]error, error)
	// Compacted reports whether a record on the topic replaces the earlier ones with its key.
	Compacted(ctx context.Context, topic string) (bool, error)
	// SizeLimit returns the most bytes in a record on the topic, or 0 if there is no limit.
	SizeLimit(ctx context.Context, topic string) (int, error)
	// SendSettings returns what else decides whether a record fits.
	SendSettings() SendSettings
	// Groups returns the consumer groups that may be described.
	Groups(ctx context.Context) (map[string]GroupInfo, error)
	// Subscribers returns, by topic, the groups that may be described and have committed an offset on it or subscribe to it.
	Subscribers(ctx context.Context) (map[string][]Subscriber, error)
	// Positions returns where a group stands on each of the topics.
	Positions(ctx context.Context, group string, topics ...string) (map[string]GroupPosition, error)
	// Diagnose names the likely cause of one of this cluster's errors.
	Diagnose(err error) Diagnosis
	// Unreachable reports whether the last call reached no broker.
	Unreachable() bool
}

// SendSettings are the client's own, and hold for every topic.
type SendSettings struct {
	// RequestLimit is the most bytes in a record before compression, or 0 if there is no limit.
	RequestLimit int
	// Compressed means that a topic's SizeLimit applies after compression.
	Compressed bool
}

// Diagnosis has one word for programs, and tells people what to change.
type Diagnosis struct{ Cause, Advice string }

// Clusters holds each cluster by its name, and the main one under "" too.
type Clusters map[string]Cluster

// Named returns a cluster. No other may stand in for one that is not set up, since a topic's name means nothing there.
func (c Clusters) Named(name string) (Cluster, error) {
	if cluster := c[name]; cluster != nil {
		return cluster, nil
	}
	return nil, fmt.Errorf("its cluster %q is none of %q", name, slices.Sorted(maps.Keys(c))[1:])
}

// Unreachable reports whether the last call to some cluster reached no broker.
func (c Clusters) Unreachable() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c)), Cluster.Unreachable)
}

// ReadOriginal returns the record that a reference stands for.
// The error wraps ErrGone if the position is unknown, is empty or holds another record.
func ReadOriginal(ctx context.Context, r Reader, reference errorstate.Record) (errorstate.Record, error) {
	if !reference.HasPosition() {
		return errorstate.Record{}, fmt.Errorf("%w: the report names no partition and offset", ErrGone)
	}
	original, err := r.Read(ctx, reference.Topic, reference.Partition, reference.Offset)
	if err == nil && !reference.Timestamp.IsZero() && original.Timestamp.UnixMilli() != reference.Timestamp.UnixMilli() {
		return errorstate.Record{}, fmt.Errorf("%w: another, with another timestamp, is at that offset now", ErrGone)
	}
	return original, err
}

// Scan visits the committed records from one offset until before another, or the end, for as long as visit returns true.
func Scan(ctx context.Context, r Reader, topic string, partition int32, from, until int64, visit func(errorstate.Record) bool) error {
	for from < until {
		records, next, err := r.ReadFrom(ctx, topic, partition, from)
		for _, record := range records {
			if record.Offset >= until || !visit(record) {
				return nil
			}
		}
		if err != nil || next <= from {
			return err
		}
		from = next
	}
	return nil
}

// ScanVisitor gets a record, and whether it is committed. It returns false to end the scan.
type ScanVisitor func(r errorstate.Record, committed bool) bool
