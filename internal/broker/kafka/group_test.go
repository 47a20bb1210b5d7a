package kafka

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/jobs"
)

// events is a Handler that passes on each message's value, poll error and gap.
type events chan any

func (e events) tell(ctx context.Context, event any) error {
	select {
	case e <- event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (e events) Claim(context.Context, broker.Claim) (HandleBatch, string, error) {
	return func(ctx context.Context, messages []*sarama.ConsumerMessage, _ func(int64)) error {
		return e.tell(ctx, string(messages[0].Value))
	}, "", nil
}

func (e events) FetchFailed(ctx context.Context, _ string, _ int32, _ bool, err error) {
	_ = e.tell(ctx, err)
}

func (events) Assigned(map[string][]int32) {}

func (events) FetchRecovered(string, int32) {}

func (events) Report(context.Context, string, *pollerror.Error) error { return nil }

func (e events) Skip(ctx context.Context, _ string, gap pollerror.Gap) error { return e.tell(ctx, gap) }

// join runs the group until leave is called or the test ends.
func join(t *testing.T, g Group) (next func() any, leave func()) {
	return joinWith(t, g, func(seen events) Handler { return seen })
}

func joinWith(t *testing.T, g Group, handler func(events) Handler) (next func() any, leave func()) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	seen := make(events)
	g.ID, g.Handler, g.Strategy, g.Grace, g.Log = "billing", handler(seen), pollerror.Discard{}, time.Minute, zap.NewNop()
	g.Batch = max(g.Batch, 1)
	go func() {
		defer close(seen)
		if err := g.Run(ctx); err != nil {
			t.Error(err)
		}
	}()
	leave = func() {
		cancel()
		for event := range seen {
			t.Log("while leaving:", event)
		}
	}
	t.Cleanup(leave)
	return func() any { return <-seen }, leave
}

// wideZstd states a window of 256 MiB, twice that of zstd's highest level. It compresses trailing zeros only.
type wideZstd struct{}

func (wideZstd) Compress(_ *bytes.Buffer, src []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	const lastRun = 0b011
	block := func(size, kind int) string {
		return string([]byte{byte(size<<3 | kind), byte(size >> 5), byte(size >> 13)})
	}
	head := bytes.TrimRight(src, "\x00")
	return []byte("\x28\xb5\x2f\xfd\x00\x90" + block(len(head), 0) + string(head) + block(len(src)-len(head), lastRun) + "\x00"),
		kgo.CodecZstd
}

func TestASoundBatchWithAWindowPastTheLimitIsNotSkipped(t *testing.T) {
	c, server := start(t, 1)
	producer, err := kgo.NewClient(kgo.SeedBrokers(server.ListenAddrs()...), kgo.WithCompressor(wideZstd{}))
	ok(t, err)
	defer producer.Close()
	value := make([]byte, 1000)
	ok(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "good", Value: value}).FirstErr())

	next, leave := join(t, Group{Config: c.config, Topics: []string{"good"}, Memory: jobs.NewBudget(160 << 20)})
	for range 2 {
		event := next()
		if err, failed := event.(*pollerror.Error); !failed || err.Unreadable {
			t.Errorf("want a poll error that skips nothing, got %#v", event)
		}
	}
	leave()

	next, _ = join(t, Group{Config: c.config, Topics: []string{"good"}, Memory: jobs.NewBudget(768 << 20)})
	if next() != string(value) {
		t.Error("the record does not come once the limit is raised")
	}
}

// starts is a Handler that tells when a reader has found its start.
type starts struct {
	events
	claims chan broker.Claim
}

func (s starts) Claim(ctx context.Context, claim broker.Claim) (HandleBatch, string, error) {
	s.claims <- claim
	return s.events.Claim(ctx, claim)
}

func TestAGroupThatBeganAtTheNewestOffsetMissesNothingAfterThat(t *testing.T) {
	t.Parallel()
	c, _ := start(t, 1)
	config, started := c.config, make(chan broker.Claim, 10)
	handler := func(seen events) Handler { return starts{seen, started} }
	config.Configure = func(c *sarama.Config) { c.Consumer.Offsets.Initial = sarama.OffsetNewest }
	ok(t, c.Send(t.Context(), "good", one)[0].Err)
	g := Group{Config: config, Topics: []string{"good"}}
	_, leave := joinWith(t, g, handler)
	first := <-started
	leave()
	ok(t, c.Send(t.Context(), "good", one)[0].Err)
	joinWith(t, g, handler)
	if second := <-started; first.Start != 1 || second.Start != 1 {
		t.Errorf("the first member began at %d, and the second at %d", first.Start, second.Start)
	}
}

func TestATopicThatAppearsDuringAJoinIsNoPollError(t *testing.T) {
	t.Parallel()
	c, server := start(t, 1)
	config, joining := c.config, make(chan struct{})
	config.Configure = func(c *sarama.Config) { c.Consumer.Group.Rebalance.Retry.Backoff = time.Hour }
	server.ControlKey(int16(kmsg.JoinGroup), func(r kmsg.Request) (kmsg.Response, error, bool) {
		close(joining)
		response := r.ResponseKind().(*kmsg.JoinGroupResponse)
		response.ErrorCode = kerr.RebalanceInProgress.Code
		return response, nil, true
	})
	next, _ := join(t, Group{Config: config, Topics: []string{"go*"}})
	<-joining
	ok(t, errors.Join(server.CreateTopic("goods", 1, nil), c.Send(t.Context(), "goods", one)[0].Err))
	if event := next(); event != "v" {
		t.Errorf("got %v", event)
	}
}

func TestAPartitionThatEndsBeforeTheCommitIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	c, server := start(t, 1)
	ok(t, c.Send(t.Context(), "good", one)[0].Err)
	client, err := sarama.NewClient(server.ListenAddrs(), nil)
	ok(t, err)
	defer func() { _ = client.Close() }()
	coordinator, err := client.Coordinator("billing")
	ok(t, err)
	request := &sarama.OffsetCommitRequest{Version: 4, ConsumerGroup: "billing", ConsumerGroupGeneration: -1, RetentionTime: -1}
	request.AddBlock("good", 0, 5, 0, "")
	_, err = coordinator.CommitOffset(request)
	ok(t, err)
	committed := func() int64 {
		commit, err := c.commit(t.Context(), "billing", "good", 0)
		ok(t, err)
		return commit.Offset
	}
	before := committed()
	next, leave := join(t, Group{Config: c.config, Topics: []string{"good"}})
	event := next()
	leave()
	if before != 5 || event != "v" || committed() != 1 {
		t.Errorf("got %v, and the commit went from %d to %d", event, before, committed())
	}
}

// lingering is a Handler that stays in each Take until its channel is closed.
type lingering struct {
	events
	resume chan struct{}
}

func (l lingering) Claim(context.Context, broker.Claim) (HandleBatch, string, error) {
	return func(ctx context.Context, messages []*sarama.ConsumerMessage, _ func(int64)) error {
		err := l.tell(ctx, string(messages[0].Value))
		select {
		case <-l.resume:
		case <-ctx.Done():
		}
		return err
	}, "", nil
}

// No fetch sees the topic missing or too short, so only its id can tell.
func TestATopicThatIsMadeAnewBehindABusyReaderIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	const fetchWait = 250 * time.Millisecond
	c, server := start(t, 1)
	config, resume := c.config, make(chan struct{})
	config.Configure = func(c *sarama.Config) { c.Consumer.MaxWaitTime = fetchWait }
	ok(t, c.Send(t.Context(), "good", one)[0].Err)
	next, _ := joinWith(t, Group{Config: config, Topics: []string{"good"}}, func(seen events) Handler { return lingering{seen, resume} })
	next()
	checkIsStale := time.After(5 * fetchWait)

	held, refilled := make(chan struct{}), make(chan struct{})
	var once sync.Once
	server.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
		once.Do(func() {
			close(held)
			server.SleepControl(func() { <-refilled })
		})
		return nil, nil, false
	})
	select {
	case <-held:
	case <-time.After(time.Minute):
		t.Fatal("the reader does not fetch")
	}
	writer := NewCluster(c.config)
	defer writer.Close()
	ok(t, errors.Join(server.DeleteTopic("good"), server.CreateTopic("good", 1, nil)))
	ok(t, writer.Send(t.Context(), "good", []errorstate.Record{{Value: []byte("first")}, {Value: []byte("second")}})[1].Err)
	close(refilled)
	<-checkIsStale
	close(resume)

	for _, want := range []any{pollerror.Gap{Cause: pollerror.Recreated, Topic: "good"}, "first", "second"} {
		if got := next(); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
