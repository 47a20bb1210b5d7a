package intake

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/metrics"
)

// storeTimeout keeps a database that hangs from holding up a measurement or a fetch.
const storeTimeout = time.Second

// lagPatience is how long the last lag still counts while Kafka does not answer.
const lagPatience = 3 * time.Second

// Monitor watches intake's committed offsets from outside, and so sees a stall whatever its cause.
// Instances share what they see through the Store, and go on alone while that is down.
type Monitor struct {
	SharedState
	Clusters broker.Clusters
	// Topics are the error topics, by cluster.
	Topics    map[string]broker.Selection
	StallTime time.Duration
	Obstacles *Obstacles
	Log       *zap.Logger

	behind []backlog
	// saveFailed means that the Store has something older than behind.
	saveFailed bool
	lag        atomic.Pointer[int64]
}

// Stall is a partition that has unread records and does not move.
type Stall struct {
	TopicPartition
	// Offset is the next to read, and Unread counts the offsets from there on.
	Offset int64     `json:"offset"`
	Unread int64     `json:"unread"`
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
}

// backlog is a partition that has unread records.
type backlog struct {
	Stall
	// Committed tells whether it moves. Offset would not, since retention moves that too.
	Committed int64 `json:"committed"`
	Stalled   bool  `json:"stalled"`
}

func (s SharedState) backlogsName() string { return "backlogs " + s.Group }

// Stalls returns the partitions that stood still at the last measurement.
func (s SharedState) Stalls(ctx context.Context) ([]Stall, error) {
	behind, err := database.LoadDocument[[]backlog](ctx, s.Store, s.backlogsName())
	stalls := []Stall{}
	for _, b := range behind {
		if b.Stalled {
			b.Reason = cmp.Or(b.Reason, s.recentFault(ctx, b.TopicPartition),
				"No fetch has failed. If no obstacle is listed above, look for an instance that hangs.")
			stalls = append(stalls, b.Stall)
		}
	}
	return stalls, err
}

// Lag returns the uncommitted offsets of all error topics, or nil if they could not be measured.
func (m *Monitor) Lag() *int64 { return m.lag.Load() }

// Measure asks Kafka where intake stands. Call it from one goroutine.
func (m *Monitor) Measure(ctx context.Context) (measured []metrics.TopicLag, problems error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	outdate := time.AfterFunc(lagPatience, func() { m.lag.Store(nil) })
	before, total := m.loadBacklogs(ctx), new(int64)
	m.behind = nil
	for _, cluster := range slices.Sorted(maps.Keys(m.Topics)) {
		selected, errTopics := m.Clusters[cluster].Topics(ctx, m.Topics[cluster])
		positions, err := m.Clusters[cluster].Positions(ctx, m.Group, selected...)
		problems = errors.Join(problems, errTopics, err)
		if err != nil && !errors.Is(err, broker.ErrNoLeader) {
			// A fault of Kafka ends no stall.
			m.behind = append(m.behind, slices.DeleteFunc(slices.Clone(before), func(b backlog) bool { return b.Cluster != cluster })...)
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(positions)) {
			position := positions[name]
			problems = errors.Join(problems, position.Err)
			if position.Err == nil {
				measured = append(measured, m.measureTopic(before, cluster, name, position))
				*total += position.Lag()
			}
		}
	}
	if problems != nil {
		total = nil
	}
	outdate.Stop()
	m.lag.Store(total)
	m.saveBacklogs(ctx)
	return measured, problems
}

func (m *Monitor) measureTopic(before []backlog, cluster, name string, position broker.GroupPosition) metrics.TopicLag {
	topic := metrics.TopicLag{Cluster: cluster, Topic: name, Lag: position.Lag()}
	for _, partition := range slices.Concat(slices.Sorted(maps.Keys(position.Ends)), position.Leaderless) {
		offset := position.Next(partition)
		at := TopicPartition{cluster, name, partition}
		b := backlog{
			Stall:     Stall{TopicPartition: at, Offset: offset, Unread: position.Ends[partition] - offset, Since: m.Now()},
			Committed: position.Committed[partition],
		}
		switch {
		case slices.Contains(position.Leaderless, partition):
			b.Reason = "It has no leader that answers, so its offsets are unknown."
		case b.Unread <= 0:
			continue
		case position.Stable[partition] <= offset:
			b.Reason = "A producer's transaction is still open, and nothing after its start can be read."
		}
		if i := slices.IndexFunc(before, func(old backlog) bool {
			return old.TopicPartition == at &&
				old.Committed == b.Committed
		}); i >= 0 {
			b.Since = before[i].Since
		}
		b.Stalled = m.Now().Sub(b.Since) >= m.StallTime
		if b.Stalled {
			topic.Stalled++
		}
		m.behind = append(m.behind, b)
	}
	return topic
}

func (m *Monitor) loadBacklogs(ctx context.Context) []backlog {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if shared, err := database.LoadDocument[[]backlog](ctx, m.Store, m.backlogsName()); err == nil && !m.saveFailed {
		return shared
	}
	return m.behind
}

func (m *Monitor) saveBacklogs(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_, err := database.ChangeDocument(ctx, m.Store, m.backlogsName(), func(shared *[]backlog) (bool, error) {
		changed := len(*shared)+len(m.behind) > 0
		*shared = m.behind
		return changed, nil
	})
	m.saveFailed = err != nil
}
