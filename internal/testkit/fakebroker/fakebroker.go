// Package fakebroker is a broker.Cluster in memory, for quick tests of the packages above the broker seam.
// It has no network and no goroutines, and each topic has one partition.
package fakebroker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
)

// Errors for Broker.Fail and Topic.Fault.
var (
	ErrDown   = errors.New("the fake broker is down")
	ErrDenied = fmt.Errorf("%w: %w", broker.ErrRefused, broker.ErrForbidden)
)

// Broker is safe for concurrent use.
type Broker struct {
	broker.Fallbacks
	mu     sync.Mutex
	topics map[string]*topic
	groups map[string]broker.GroupInfo
	fault  error
}

// Topic is a topic's settings.
type Topic struct {
	Compacted bool
	SizeLimit int
	// Fault, if set, is the answer to every call about the topic.
	Fault error
}

type topic struct {
	Topic
	id      string
	oldest  int64
	records []errorstate.Record
	commits map[string]commit
}

type commit struct {
	offset int64
	stamp  *broker.Stamp
}

// New returns a broker with these empty topics.
func New(topics ...string) *Broker {
	b := &Broker{topics: map[string]*topic{}, groups: map[string]broker.GroupInfo{}}
	for _, name := range topics {
		b.Create(name, Topic{})
	}
	return b
}

// Clusters returns the broker as the main cluster, under this name.
func (b *Broker) Clusters(name string) broker.Clusters { return broker.Clusters{"": b, name: b} }

// Create makes a topic, in place of any other of its name.
func (b *Broker) Create(name string, settings Topic) {
	defer b.lock()()
	b.topics[name] = &topic{Topic: settings, id: uuid.NewString(), commits: map[string]commit{}}
}

// Fail makes every call return err, until it is called with nil.
func (b *Broker) Fail(err error) {
	defer b.lock()()
	b.fault = err
}

// Expire removes the records before an offset, as retention does.
func (b *Broker) Expire(name string, before int64) {
	defer b.lock()()
	b.topics[name].oldest = before
}

// Commit makes a running group stand at the offset. The stamp may be nil.
func (b *Broker) Commit(group, name string, offset int64, stamp *broker.Stamp) {
	defer b.lock()()
	b.groups[group] = broker.GroupInfo{Running: true}
	b.topics[name].commits[group] = commit{offset, stamp}
}

// Stop leaves a group without members.
func (b *Broker) Stop(group string) {
	defer b.lock()()
	b.groups[group] = broker.GroupInfo{}
}

// Records returns what the topic holds.
func (b *Broker) Records(name string) []errorstate.Record {
	defer b.lock()()
	return slices.Clone(b.topics[name].records[b.topics[name].oldest:])
}

func (b *Broker) lock() (unlock func()) {
	b.mu.Lock()
	return b.mu.Unlock
}

// with calls use on a topic that answers.
func with[T any](b *Broker, name string, use func(*topic) T) (none T, _ error) {
	defer b.lock()()
	t := b.topics[name]
	switch {
	case b.fault != nil:
		return none, b.fault
	case t == nil:
		return none, fmt.Errorf("%w: %w", broker.ErrRefused, broker.ErrNoTopic)
	case t.Fault != nil:
		return none, t.Fault
	}
	return use(t), nil
}

func (t *topic) end() int64 { return int64(len(t.records)) }

// Send implements broker.Target.
func (b *Broker) Send(_ context.Context, to string, records []errorstate.Record) (receipts []broker.Receipt) {
	for _, record := range records {
		receipt, err := with(b, to, func(t *topic) broker.Receipt {
			if t.SizeLimit > 0 && record.Size() > t.SizeLimit {
				return broker.Receipt{Err: fmt.Errorf("%w: %w", broker.ErrRefused, broker.ErrTooLarge)}
			}
			record = record.Clone()
			record.Topic, record.Partition, record.Offset, record.Timestamp = to, 0, t.end(), time.Now().Truncate(time.Millisecond)
			t.records = append(t.records, record)
			return broker.Receipt{Offset: record.Offset, TopicID: t.id, Timestamp: record.Timestamp}
		})
		if err != nil {
			receipt.Err = err
		}
		receipts = append(receipts, receipt)
	}
	return receipts
}

// ReadFrom implements broker.Reader.
func (b *Broker) ReadFrom(_ context.Context, name string, _ int32, offset int64) (_ []errorstate.Record, next int64, _ error) {
	records, err := with(b, name, func(t *topic) []errorstate.Record {
		next = max(t.end(), offset)
		return slices.Clone(t.records[min(max(offset, t.oldest), t.end()):])
	})
	return records, next, err
}

// ReadAt implements broker.Reader.
func (b *Broker) ReadAt(ctx context.Context, name string, partition int32, offset int64, _ bool) ([]errorstate.Record, int64, error) {
	records, next, err := b.ReadFrom(ctx, name, partition, offset)
	if len(records) == 0 {
		next = math.MaxInt64
	}
	return records, next, err
}

// Read implements broker.Reader.
func (b *Broker) Read(ctx context.Context, name string, partition int32, offset int64) (errorstate.Record, error) {
	records, _, err := b.ReadFrom(ctx, name, partition, offset)
	if err != nil {
		return errorstate.Record{}, err
	}
	if len(records) == 0 || records[0].Offset != offset {
		return errorstate.Record{}, broker.ErrGone
	}
	return records[0], nil
}

// ScanAll implements broker.Reader. There are no transactions.
func (b *Broker) ScanAll(ctx context.Context, name string, partition int32, from, until int64, visit broker.ScanVisitor) error {
	return broker.Scan(ctx, b, name, partition, from, until, func(r errorstate.Record) bool { return visit(r, true) })
}

// Bounds implements broker.Reader.
func (b *Broker) Bounds(_ context.Context, name string) ([]broker.Bounds, error) {
	return with(b, name, func(t *topic) []broker.Bounds { return []broker.Bounds{{Oldest: t.oldest, End: t.end()}} })
}

// TopicID implements broker.Reader.
func (b *Broker) TopicID(_ context.Context, name string) (string, error) {
	return with(b, name, func(t *topic) string { return t.id })
}

// CheckTopic implements broker.Inspector.
func (b *Broker) CheckTopic(ctx context.Context, name string) error {
	_, err := b.TopicID(ctx, name)
	return err
}

// Compacted implements broker.Inspector.
func (b *Broker) Compacted(_ context.Context, name string) (bool, error) {
	return with(b, name, func(t *topic) bool { return t.Compacted })
}

// SizeLimit implements broker.Inspector.
func (b *Broker) SizeLimit(_ context.Context, name string) (int, error) {
	return with(b, name, func(t *topic) int { return t.SizeLimit })
}

// Groups implements broker.Inspector.
func (b *Broker) Groups(context.Context) (map[string]broker.GroupInfo, error) {
	defer b.lock()()
	return maps.Clone(b.groups), b.fault
}

// Subscribers implements broker.Inspector.
func (b *Broker) Subscribers(context.Context) (map[string][]broker.Subscriber, error) {
	defer b.lock()()
	byTopic := map[string][]broker.Subscriber{}
	for name, t := range b.topics {
		for _, group := range slices.Sorted(maps.Keys(t.commits)) {
			stamps := map[int32]*broker.Stamp{0: t.commits[group].stamp}
			byTopic[name] = append(byTopic[name], broker.Subscriber{Group: group, Stamps: stamps})
		}
	}
	return byTopic, b.fault
}

// Positions implements broker.Inspector.
func (b *Broker) Positions(_ context.Context, group string, names ...string) (map[string]broker.GroupPosition, error) {
	positions := map[string]broker.GroupPosition{}
	for _, name := range names {
		position, err := with(b, name, func(t *topic) broker.GroupPosition { return t.position(group) })
		if err != nil && !broker.Refused(err) {
			return nil, err
		}
		position.Err = err
		positions[name] = position
	}
	return positions, nil
}

func (t *topic) position(group string) broker.GroupPosition {
	ends := broker.Offsets{0: t.end()}
	position := broker.GroupPosition{TopicID: t.id, Oldest: broker.Offsets{0: t.oldest}, Stable: ends, Ends: ends}
	if c, committed := t.commits[group]; committed {
		position.Committed = broker.Offsets{0: c.offset}
		if c.stamp != nil {
			position.Stamps = map[int32]broker.Stamp{0: *c.stamp}
		}
	}
	return position
}

// SendOnly returns the broker as one that can do nothing optional.
func (b *Broker) SendOnly() broker.Cluster {
	return struct {
		broker.Target
		broker.Fallbacks
	}{Target: b}
}

// Topics implements broker.Inspector.
func (b *Broker) Topics(_ context.Context, selection broker.Selection) ([]string, error) {
	defer b.lock()()
	names, _ := selection.Names()
	for _, name := range slices.Sorted(maps.Keys(b.topics)) {
		if selection.Has(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}
