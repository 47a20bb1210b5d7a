package resending

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/database"
	p "github.com/ehs/ehs/persistence"
)

const watchDocument = "outcomes"

// WatchState is what is known of the consumers that resends wait for. All instances share it.
type WatchState struct {
	Consumers []ConsumerStatus `json:"consumers,omitempty"`
	Barrier   barrier          `json:"barrier,omitzero"`
}

// ConsumerKey names one service's resends to a topic.
type ConsumerKey struct {
	Cluster string `json:"cluster"`
	Group   string `json:"group"`
	Topic   string `json:"topic"`
	Service string `json:"service"`
}

// ConsumerFields are the fields to count errors by, for ConsumerKeyOf.
var ConsumerFields = []p.Field{p.Cluster, p.ResendGroup, p.ResendTopic, p.Service}

// ConsumerKeyOf reads a tally that starts with ConsumerFields.
func ConsumerKeyOf(t p.Tally) ConsumerKey {
	return ConsumerKey{t.Values[0], t.Values[1], t.Values[2], t.Values[3]}
}

func (k ConsumerKey) waiting() p.Filter {
	return p.Filter{
		p.Is(p.Outcome, errorstate.OutcomeWaiting), p.Is(p.Cluster, k.Cluster), p.Is(p.ResendGroup, k.Group),
		p.Is(p.ResendTopic, k.Topic), p.Is(p.Service, k.Service),
	}
}

// ConsumerStatus is a group as last seen on a topic.
type ConsumerStatus struct {
	ConsumerKey
	Down bool  `json:"down,omitempty"`
	Lag  int64 `json:"lag,omitempty"`
	// LoneCommits counts the commits that came while it seemed down. ActiveAt is when it last kept up or committed without members.
	LoneCommits int       `json:"loneCommits,omitempty"`
	ActiveAt    time.Time `json:"activeAt,omitzero"`
	// Trouble says why the last check failed.
	Trouble   string         `json:"trouble,omitempty"`
	Committed broker.Offsets `json:"committed,omitempty"`
	// TopicID names the topic that all offsets here belong to, and Ends are where its partitions ended.
	TopicID string         `json:"topicId,omitempty"`
	Ends    broker.Offsets `json:"ends,omitempty"`
	// Skipped are the first offsets of the partitions that have lost records which the group has not committed.
	Skipped broker.Offsets `json:"skipped,omitempty"`
	// Intake says why resends whose settle time has passed are not called consumed yet.
	Intake string `json:"intake,omitempty"`
	// Unstored is broker.QueueStatus's.
	Unstored bool `json:"unstored,omitempty"`
	// Checkpoints are earlier commits whose settle time is running, oldest first.
	Checkpoints []checkpoint `json:"checkpoints,omitempty"`
}

// checkpoint says that the group had committed these offsets by then.
type checkpoint struct {
	At        time.Time      `json:"at"`
	Committed broker.Offsets `json:"committed"`
	// OtherNames are, by partition, the names that it committed under in place of the service's.
	OtherNames map[int32]string `json:"otherNames,omitempty"`
}

// LoadWatchState returns what the Watcher saved last.
func LoadWatchState(ctx context.Context, store p.Documents) (WatchState, error) {
	return database.LoadDocument[WatchState](ctx, store, watchDocument)
}

// Consumer returns what is known of one, which is nothing before the first check.
func (w WatchState) Consumer(key ConsumerKey) ConsumerStatus {
	if i := slices.IndexFunc(w.Consumers, func(c ConsumerStatus) bool { return c.ConsumerKey == key }); i >= 0 {
		return w.Consumers[i]
	}
	return ConsumerStatus{ConsumerKey: key}
}

// Reason says why an error's resend is still waiting.
func (w WatchState) Reason(e errorstate.Error) string {
	c := w.Consumer(ConsumerKey{e.Event.Cluster, e.Resend.ConsumerGroup, e.Resend.Topic, e.Failure.Service})
	if c.Trouble+c.Intake == "" && c.Committed != nil && c.Committed[e.Resend.Partition] > e.Resend.Offset {
		return fmt.Sprintf("Group %s has passed it. It counts as consumed once its settle time has gone by without a failure.", c.Group)
	}
	return c.Reason()
}

// Reason says why resends are waiting for the consumer.
func (c ConsumerStatus) Reason() string {
	switch {
	case c.Cluster == broker.JMS:
		return c.queueReason()
	case c.Trouble != "":
		return fmt.Sprintf("Kafka does not say where group %s stands: %s", c.Group, c.Trouble)
	case c.Intake != "":
		return c.Intake
	case c.Down:
		return fmt.Sprintf("Group %s is down.", c.Group)
	case c.Lag > 0:
		return fmt.Sprintf("Group %s is lagging by %d on %s.", c.Group, c.Lag, c.Topic)
	case c.Committed == nil:
		return fmt.Sprintf("Group %s has not been seen to commit on %s yet.", c.Group, c.Topic)
	}
	return fmt.Sprintf("Group %s has caught up. Its settle time is running, in case a failure follows.", c.Group)
}
