// Package outcome finds out what became of resends, from the commits of the groups that are to process them.
package outcome

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/document"
	"github.com/ehs/ehs/internal/kafka"
	p "github.com/ehs/ehs/persistence"
)

const documentName = "outcomes"

// Watch is what is known of the consumers that resends wait for. All instances share it.
type Watch struct {
	Consumers []Consumer `json:"consumers,omitempty"`
	Barrier   barrier    `json:"barrier,omitzero"`
}

// Key names one service's resends to a topic.
type Key struct {
	Cluster string `json:"cluster"`
	Group   string `json:"group"`
	Topic   string `json:"topic"`
	Service string `json:"service"`
}

// KeyFields are the fields to count errors by, for KeyOf.
var KeyFields = []p.Field{p.Cluster, p.ResendGroup, p.ResendTopic, p.Service}

// KeyOf reads a tally that starts with KeyFields.
func KeyOf(t p.Tally) Key { return Key{t.Values[0], t.Values[1], t.Values[2], t.Values[3]} }

func (k Key) waiting() p.Filter {
	return p.Filter{
		p.Is(p.Outcome, errorstate.OutcomeWaiting), p.Is(p.Cluster, k.Cluster), p.Is(p.ResendGroup, k.Group), p.Is(p.ResendTopic, k.Topic), p.Is(p.Service, k.Service),
	}
}

// Consumer is a group as last seen on a topic.
type Consumer struct {
	Key
	Down bool  `json:"down,omitempty"`
	Lag  int64 `json:"lag,omitempty"`
	// Trouble says why the last look failed.
	Trouble   string        `json:"trouble,omitempty"`
	Committed kafka.Offsets `json:"committed,omitempty"`
	// TopicID names the topic that all offsets here belong to, and Ends are where its partitions ended.
	TopicID string        `json:"topicId,omitempty"`
	Ends    kafka.Offsets `json:"ends,omitempty"`
	// Skipped are the first offsets of the partitions that have lost records which the group has not committed.
	Skipped kafka.Offsets `json:"skipped,omitempty"`
	// Intake says why resends that have settled are not called consumed yet.
	Intake string `json:"intake,omitempty"`
	// Checkpoints are earlier commits whose settle time is running, oldest first.
	Checkpoints []checkpoint `json:"checkpoints,omitempty"`
}

// checkpoint says that the group had committed these offsets by then.
type checkpoint struct {
	At        time.Time     `json:"at"`
	Committed kafka.Offsets `json:"committed"`
	// OtherNames are, by partition, the names that it committed under in place of the service's.
	OtherNames map[int32]string `json:"otherNames,omitempty"`
}

// Load returns the latest Watch.
func Load(ctx context.Context, store p.Documents) (Watch, error) {
	return document.Load[Watch](ctx, store, documentName)
}

// Consumer returns what is known of one, which is nothing before the first look.
func (w Watch) Consumer(key Key) Consumer {
	if i := slices.IndexFunc(w.Consumers, func(c Consumer) bool { return c.Key == key }); i >= 0 {
		return w.Consumers[i]
	}
	return Consumer{Key: key}
}

// Reason says why an error's resend is still waiting.
func (w Watch) Reason(e errorstate.Error) string {
	c := w.Consumer(Key{e.Event.Cluster, e.Resend.ConsumerGroup, e.Resend.Topic, e.Failure.Service})
	if c.Trouble+c.Intake == "" && c.Committed[e.Resend.Partition] > e.Resend.Offset {
		return fmt.Sprintf("Group %s has passed it. It counts as consumed once its settle time has gone by without a failure.", c.Group)
	}
	return c.Reason()
}

// Reason says why resends are waiting for the consumer.
func (c Consumer) Reason() string {
	switch {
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
