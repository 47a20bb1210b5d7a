package resending

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/metrics"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
)

// watcherBench watches the group billing on the topic orders of the cluster home.
type watcherBench struct {
	*testing.T
	*Watcher
	store  p.Store
	now    time.Time
	broker *kfake.Cluster
	admin  sarama.ClusterAdmin
}

func newWatcherBench(t *testing.T) *watcherBench {
	store, err := sqlite.Open(p.Config{URL: "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")})
	b := &watcherBench{T: t, store: store, now: time.Unix(1_800_000_000, 0)}
	b.ok(err)
	t.Cleanup(func() { _ = store.Close() })
	b.ok(store.Migrate(t.Context()))
	b.Watcher = &Watcher{
		Store: store, Clusters: broker.Clusters{}, ErrorTopics: map[string]broker.Selection{}, Router: Router{SettleTime: time.Minute},
		Intake: intake.SharedState{Store: store, Group: "ehs"}, Now: func() time.Time { return b.now }, Metrics: metrics.New(),
	}
	b.broker = b.cluster("home")
	config, err := kafkaconfig.Config{Brokers: b.broker.ListenAddrs()}.Sarama()
	b.ok(err)
	b.admin, err = sarama.NewClusterAdmin(b.broker.ListenAddrs(), config)
	b.ok(err)
	t.Cleanup(func() { _ = b.admin.Close() })
	return b
}

func (b *watcherBench) ok(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *watcherBench) cluster(name string) *kfake.Cluster {
	server, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders", "errors"))
	b.ok(err)
	b.Cleanup(server.Close)
	cluster := kafka.NewCluster(kafkaconfig.Config{
		Brokers: server.ListenAddrs(), Configure: func(c *sarama.Config) { c.Metadata.Retry.Max = 0 },
	})
	b.Cleanup(cluster.Close)
	b.Clusters[name] = cluster
	b.ErrorTopics[name] = broker.Selection{Patterns: []string{"errors"}}
	return server
}

func (b *watcherBench) send(topic string) int64 {
	sent := b.Clusters["home"].Send(b.Context(), topic, []es.Record{{Topic: topic, Value: []byte("v")}})[0]
	b.ok(sent.Err)
	return sent.Offset
}

// waiting stores a resend that is at the offset.
func (b *watcherBench) waiting(offset int64) uuid.UUID {
	e := es.Error{ID: uuid.New(), GroupID: uuid.New(), State: es.TemporaryRetried, CreatedAt: b.now, ResolvedAt: b.now}
	e.Keys.Report, e.Event.Cluster, e.Failure.FailedAt = e.ID, "home", b.now
	e.Resend = es.Resend{SentAt: b.now, Topic: "orders", Offset: offset, ConsumerGroup: "billing", Outcome: es.OutcomeWaiting}
	_, err := b.store.Add(b.Context(), p.Batch{Errors: []es.Error{e}, Groups: []es.Group{{ID: e.GroupID, CreatedAt: b.now}}})
	b.ok(err)
	return e.ID
}

func (b *watcherBench) commit(offset int64) { b.commitAs("billing", "orders", offset, "") }

func (b *watcherBench) commitAs(group, topic string, offset int64, metadata string) {
	coordinator, err := b.admin.Coordinator(group)
	b.ok(err)
	request := &sarama.OffsetCommitRequest{Version: 2, ConsumerGroup: group, ConsumerGroupGeneration: -1}
	request.AddBlock(topic, 0, offset, 0, metadata)
	_, err = coordinator.CommitOffset(request)
	b.ok(err)
}

// want looks before and after a settle time.
func (b *watcherBench) want(id uuid.UUID, outcome es.Outcome, reason string) {
	b.Helper()
	_ = b.Watcher.Run(b.Context())
	b.now = b.now.Add(time.Minute)
	problems := b.Watcher.Run(b.Context())
	errs, err := b.store.Find(b.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, id)}})
	b.ok(err)
	watch, err := LoadWatchState(b.Context(), b.store)
	b.ok(err)
	if got, why := errs[0].Resend.Outcome, errs[0].Resend.Note+watch.Reason(errs[0]); got != outcome || !strings.Contains(why, reason) {
		b.Errorf("%s (%s), want %s (%s); problems: %v", got, why, outcome, reason, problems)
	}
}

func TestAResendThatExpiredUnreadIsNotConsumed(t *testing.T) {
	b := newWatcherBench(t)
	read, expired, kept := b.waiting(b.send("orders")), b.waiting(b.send("orders")), b.waiting(b.send("orders"))
	b.commit(1)
	b.ok(b.admin.DeleteRecords("orders", map[int32]int64{0: 2}))
	b.want(read, es.OutcomeConsumed, "")
	b.commit(3)
	b.want(expired, es.OutcomeUnknown, "left its topic")
	b.want(kept, es.OutcomeConsumed, "")
}

func TestACommitThatIsTakenBackCountsNoMore(t *testing.T) {
	b := newWatcherBench(t)
	first := b.waiting(b.send("orders"))
	second := b.waiting(b.send("orders"))
	b.commit(2)
	b.ok(b.Watcher.Run(t.Context()))
	b.now = b.now.Add(time.Minute)
	b.commit(1)
	b.want(first, es.OutcomeConsumed, "")
	b.want(second, es.OutcomeWaiting, "")
}

func TestAClusterThatIsDownHoldsUpNoOther(t *testing.T) {
	b := newWatcherBench(t)
	b.cluster("away").Close()
	id := b.waiting(b.send("orders"))
	b.commit(1)
	b.want(id, es.OutcomeConsumed, "")
}

func TestTheReasonNamesAnIntakeThatIsBehind(t *testing.T) {
	b := newWatcherBench(t)
	id := b.waiting(b.send("orders"))
	b.commit(1)
	b.send("errors")
	b.want(id, es.OutcomeWaiting, "Intake")
	b.commitAs("ehs", "errors", 1, "") // as after a restore
	b.want(id, es.OutcomeWaiting, "Intake")
	b.ok(b.Intake.ChangeBookmark(t.Context(), intake.TopicPartition{Cluster: "home", Topic: "errors"},
		func(*broker.Bookmark) *broker.Bookmark {
			return &broker.Bookmark{Next: 1}
		}))
	b.want(id, es.OutcomeConsumed, "")
}

func TestNothingIsConsumedWhileAnErrorTopicIsForbidden(t *testing.T) {
	b := newWatcherBench(t)
	id := b.waiting(b.send("orders"))
	b.commit(1)
	b.broker.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.broker.KeepControl()
		asked, response := request.(*kmsg.MetadataRequest).Topics, request.ResponseKind().(*kmsg.MetadataResponse)
		if len(asked) != 1 || *asked[0].Topic != "errors" {
			return nil, nil, false
		}
		response.Topics = []kmsg.MetadataResponseTopic{{Topic: asked[0].Topic, ErrorCode: int16(sarama.ErrTopicAuthorizationFailed)}}
		return response, nil, true
	})
	b.want(id, es.OutcomeWaiting, "not authorized")
}

func TestACommitFromAnEarlierTopicCountsForNothing(t *testing.T) {
	b := newWatcherBench(t)
	id := b.waiting(b.send("orders"))
	b.commitAs("billing", "orders", 1, kafka.FormatStamp(broker.Stamp{TopicID: "earlier"}))
	b.want(id, es.OutcomeWaiting, "")
	b.commit(1)
	b.want(id, es.OutcomeConsumed, "")
}

func TestAResendWithoutATopicIDGoesWithTheTopicThatWasWatched(t *testing.T) {
	b := newWatcherBench(t)
	id := b.waiting(b.send("orders"))
	b.want(id, es.OutcomeWaiting, "")
	b.ok(b.admin.DeleteTopic("orders"))
	b.ok(b.broker.CreateTopic("orders", 1, nil))
	b.send("orders")
	b.commit(1)
	b.want(id, es.OutcomeUnknown, "recreated")
}

func TestAResendThatWasCutOffIsNotConsumed(t *testing.T) {
	b := newWatcherBench(t)
	kept, cut := b.waiting(0), b.waiting(1)
	c := &ConsumerStatus{ConsumerKey: ConsumerKey{Cluster: "home", Group: "billing", Topic: "orders"}, Ends: broker.Offsets{0: 2}}
	b.ok(b.update(t.Context(), c, broker.GroupPosition{Ends: broker.Offsets{0: 1}}))
	b.send("orders")
	b.send("orders")
	b.commit(2)
	b.want(kept, es.OutcomeConsumed, "")
	b.want(cut, es.OutcomeUnknown, "cut back")
}

func TestAGroupThatCommitsWithoutMembersIsDownOnlyOnceItsCommitsStop(t *testing.T) {
	b := newWatcherBench(t)
	for range 3 {
		b.send("orders")
	}
	id := b.waiting(b.send("orders"))
	b.commit(1)
	b.want(id, es.OutcomeWaiting, "lagging by 3")
	b.now = b.now.Add(maxCommitGap)
	b.want(id, es.OutcomeWaiting, "is down")
	b.commit(2)
	b.want(id, es.OutcomeWaiting, "lagging by 2")
}

func TestAGroupThatOnceHadMembersRunsIfItsCommitsKeepMoving(t *testing.T) {
	var c ConsumerStatus
	for offset, down := range []bool{true, true, false, false} {
		before := c
		c.Committed, c.Lag = broker.Offsets{0: int64(offset)}, 1
		c.noteNoMembers(before, false, time.Now())
		if c.Down != down {
			t.Errorf("at offset %d, down is %t", offset, c.Down)
		}
	}
}

func TestAResendToAReplacedTopicThatIsRecordedLateDoesNotWaitForItsOffset(t *testing.T) {
	b := newWatcherBench(t)
	b.commit(b.send("orders") + 1)
	current := b.waiting(b.send("orders"))
	b.want(current, es.OutcomeWaiting, "")

	late := b.waiting(600)
	errs, err := b.store.Find(t.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, late)}})
	b.ok(err)
	errs[0].Resend.TopicID = "of the deleted topic"
	_, err = b.store.Update(t.Context(), p.Batch{Errors: errs})
	b.ok(err)
	b.commit(2)
	b.want(current, es.OutcomeConsumed, "")
	b.want(late, es.OutcomeUnknown, "deleted and recreated")
}
