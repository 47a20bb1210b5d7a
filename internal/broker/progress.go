package broker

import (
	"context"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
)

// Progress is what a Source that reads partitions by offset keeps in the database, and tells operators.
// A broker that forgets what is acknowledged, such as a queue, needs none. Partitions call it side by side.
// The methods with an error fail only if ctx ends first.
type Progress interface {
	Bookmarks
	Listener
	// Claim prepares for a partition. Its note is kept in the bookmark and the commits.
	Claim(ctx context.Context, claim Claim) (_ Admit, note string, _ error)
	// ReportUnreadable stores an error about damaged data.
	ReportUnreadable(ctx context.Context, report failure.MessageProcessingFailedEvent) error
	// Skip records a gap. The Source moves past it only after nil.
	Skip(ctx context.Context, gap Gap) error
}

// Listener is told how reading goes.
type Listener interface {
	// Assigned is told of this instance's partitions after each rebalance.
	Assigned(partitions map[string][]int32)
	// FetchFailed is told of each failed fetch, and FetchRecovered when reading there works again.
	// A fault of the whole client has no topic, and partition -1.
	FetchFailed(ctx context.Context, topic string, partition int32, unreadable bool, err error)
	FetchRecovered(topic string, partition int32)
}

// Admit makes a Delivery of one of a claim's records, or reports false if the record is to be passed over.
type Admit func(errorstate.Record) (Delivery, bool)

// Claim is a partition that a member begins to read.
type Claim struct {
	Topic string
	// Partitions is how many the topic has.
	Partition, Partitions int32
	// Start is the offset to read first, and End the one that the next record will get.
	Start, End int64
	// Reached is how far the partition has been read before, also by a predecessor in the group, or -1.
	Reached int64
	// NewFrom is an offset from which on all records came after the group began on the topic's name, or math.MaxInt64.
	// Positions from there on that were noted earlier stand for other records.
	NewFrom int64
	// Note is what the handler returned for the partition last time, if the bookmark or the commit has kept it.
	Note string
	// Restored means that only the commit knows of the partition, though it was made with Bookmarks.
	Restored bool
}

// Bookmark says how far a partition has been handled.
type Bookmark struct {
	// TopicID is empty before Kafka 2.8.
	TopicID string `json:"topicId"`
	// All offsets from First until before Next are handled, or were skipped as a gap.
	First int64 `json:"first,omitempty"`
	Next  int64 `json:"next"`
	// Anchors tell whether a log is the one that was read.
	Anchors string `json:"anchors,omitempty"`
	// Note is what Progress.Claim returned.
	Note string `json:"note,omitempty"`
}

// Bookmarks are in the database that the handler writes to, so that a restore takes both back to the same moment.
// They are the truth: a commit can make a group read again, but never move it ahead.
type Bookmarks interface {
	// Load returns nil for a partition that was never read.
	Load(ctx context.Context, topic string, partition int32) (*Bookmark, error)
	// Change saves what change makes of the stored bookmark, unless that is nil. It may call change again.
	Change(ctx context.Context, topic string, partition int32, change func(stored *Bookmark) *Bookmark) error
	// Track returns a context for a Sink, and a check that the database still has what was written with it.
	Track(ctx context.Context) (_ context.Context, kept func(context.Context) (bool, error))
}

// Gap is a run of offsets that will never be delivered. To is the first offset after it.
type Gap struct {
	Cause          GapCause
	Topic, TopicID string
	Partition      int32
	From, To       int64
}

// GapCause says why there is a Gap. The words are stored, and are those of package pollerror.
type GapCause string

// The causes: damaged data, retention, and a topic that was deleted and recreated.
const (
	Unreadable GapCause = "unreadable"
	Removed    GapCause = "removed"
	Recreated  GapCause = "recreated"
)
