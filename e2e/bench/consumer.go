package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ehs/ehs/consumer"
)

const (
	healthyMessages, failingMessages, synchronousMessages = 600_000, 150_000, 20_000
	// healthyPasses over the topic make one run, since a single pass is too short to measure a difference of 5 percent.
	healthyPasses = 3
	// warmUps are not counted. The broker needs that long to compile its code for small writes.
	warmUps = 2
)

// service is consumer.Run, or what it is compared with.
type service func(context.Context, consumer.Config, consumer.Handler) error

// backlog is a topic with the same number of messages in each partition.
type backlog struct {
	topic    string
	messages int
	// distance delays each request of its consumers.
	distance time.Duration
}

func measureConsumer(ctx context.Context, r *rig) error {
	return errors.Join(measureHappyPath(ctx, r), measureAllFailing(ctx, r, 0), measureAllFailing(ctx, r, time.Millisecond))
}

func measureHappyPath(ctx context.Context, r *rig) error {
	b, err := r.newBacklog(ctx, healthyMessages)
	if err != nil {
		return err
	}
	defer func() { _, _ = r.admin.DeleteTopics(ctx, b.topic) }()
	var ours, bare series
	for _, passes := range append([]int{1}, slices.Repeat([]int{healthyPasses}, r.runs)...) {
		var sumOurs, sumBare time.Duration
		for range passes {
			tookOurs, errOurs := r.consume(ctx, b, consumer.Run, false)
			tookBare, errBare := r.consume(ctx, b, runBare, false)
			if err := errors.Join(errOurs, errBare); err != nil {
				return err
			}
			sumOurs, sumBare = sumOurs+tookOurs, sumBare+tookBare
		}
		ours, bare = append(ours, rate(passes*b.messages, sumOurs)), append(bare, rate(passes*b.messages, sumBare))
	}
	ours, bare = ours[1:], bare[1:] // the first has only warmed the broker up
	r.logf("happy path: consumer %.0f, bare %.0f", ours, bare)
	r.note("Bare sarama group, messages/s", median(bare))
	r.note("`consumer`, happy path, messages/s", median(ours))
	r.note("`consumer`, happy path ÷ bare group", median(ours)/median(bare))
	return nil
}

// measureAllFailing can put the broker at a distance, since waiting for it costs next to nothing on loopback.
func measureAllFailing(ctx context.Context, r *rig, distance time.Duration) error {
	where, synchronous := "on loopback", synchronousMessages
	if distance > 0 {
		where, synchronous = "broker "+distance.String()+" away", synchronous/4
	}
	many, errMany := r.newBacklog(ctx, failingMessages)
	few, errFew := r.newBacklog(ctx, synchronous)
	many.distance, few.distance = distance, distance
	if err := errors.Join(errMany, errFew); err != nil {
		return err
	}
	defer func() { _, _ = r.admin.DeleteTopics(ctx, many.topic, few.topic) }()
	var ours, bare series
	for range warmUps + r.runs {
		tookOurs, errOurs := r.consume(ctx, many, consumer.Run, true)
		tookBare, errBare := r.consume(ctx, few, runBare, true)
		if err := errors.Join(ours.add(rate(many.messages, tookOurs), errOurs),
			bare.add(rate(few.messages, tookBare), errBare)); err != nil {
			return err
		}
	}
	ours, bare = ours[warmUps:], bare[warmUps:]
	r.logf("all failing: consumer %.0f, bare %.0f", ours, bare)
	r.note("One synchronous report per message, "+where+", messages/s", median(bare))
	r.note("`consumer`, all failing, "+where+", messages/s", median(ours))
	r.note("`consumer`, all failing ÷ synchronous reports, "+where, median(ours)/median(bare))
	return nil
}

func (r *rig) newBacklog(ctx context.Context, messages int) (b backlog, err error) {
	b.messages = max(r.size(messages)/partitions, 1) * partitions
	b.topic, err = r.newTopic(ctx, "orders")
	if err != nil {
		return b, err
	}
	written := kgo.AbortingFirstErrPromise(r.client)
	for i := range b.messages {
		value := make([]byte, payloadBytes)
		_, _ = rand.Read(value)
		r.client.Produce(ctx, &kgo.Record{Topic: b.topic, Partition: int32(i % partitions),
			Key: fmt.Append(nil, "order-", i), Value: value}, written.Promise())
	}
	return b, written.Err()
}

// consume times a new group from its first message to its last commit.
// It checks that each message was handled once, and each failure reported once.
func (r *rig) consume(ctx context.Context, b backlog, run service, failing bool) (took time.Duration, err error) {
	config := consumer.Config{Group: r.newName("billing"), Topics: []string{b.topic}, ErrorTopic: r.quietTopic}
	config.Kafka = consumer.Kafka{Brokers: []string{r.kafka.Addr}, Configure: func(c *sarama.Config) {
		// Or the last commit would wait for its second, and then behind a fetch that finds nothing.
		c.Consumer.Offsets.AutoCommit.Interval, c.Consumer.MaxWaitTime = 20*time.Millisecond, 25*time.Millisecond
		c.Net.Proxy.Enable, c.Net.Proxy.Dialer = b.distance > 0, delayedDialer{delay: b.distance}
	}}
	logs := zap.NewProductionConfig()
	logs.Sampling, logs.OutputPaths = nil, []string{filepath.Join(r.dir, "consumer.log")}
	config.Logger, err = logs.Build()
	if err != nil {
		return 0, err
	}
	reports := 0
	if failing {
		config.ErrorTopic, err = r.newTopic(ctx, "failed")
		if err != nil {
			return 0, err
		}
		reports = b.messages
		defer func() { _, _ = r.admin.DeleteTopics(ctx, config.ErrorTopic) }()
	}
	runtime.GC()
	if r.profiles != "" && failing {
		profile, err := os.Create(filepath.Join(r.profiles, fmt.Sprint("failing-", b.messages, "-", b.distance, ".cpu")))
		if err := errors.Join(err, pprof.StartCPUProfile(profile)); err != nil {
			return 0, err
		}
		defer func() { pprof.StopCPUProfile(); _ = profile.Close() }()
	}
	h := &tally{each: int64(b.messages / partitions), failing: failing, finished: make(chan error, partitions)}
	running, stop := context.WithTimeout(ctx, 10*time.Minute)
	defer stop()
	tasks, running := errgroup.WithContext(running)
	tasks.Go(func() error { return run(running, config, h.handle) })
	tasks.Go(func() error {
		defer stop()
		if err := h.await(running); err != nil {
			return err
		}
		err := awaitEvery(running, 2*time.Millisecond, "the last commit", func() (bool, error) {
			return r.checkCommits(running, config.Group, b.messages) == nil, nil
		})
		took = time.Since(h.start)
		return errors.Join(err, r.checkArrived(ctx, config.ErrorTopic, reports))
	})
	err = tasks.Wait()
	return took, err
}

// tally is a handler that does nothing but check that it gets each offset in turn.
type tally struct {
	each     int64
	failing  bool
	finished chan error

	first sync.Once
	start time.Time
	next  [partitions]struct {
		offset atomic.Int64
		_      [120]byte // keeps the partitions out of each other's cache lines
	}
}

func (t *tally) handle(ctx context.Context, m *sarama.ConsumerMessage) error {
	t.first.Do(func() { t.start = time.Now() })
	if next := t.next[m.Partition].offset.Add(1); next != m.Offset+1 {
		t.tell(ctx, fmt.Errorf("got offset %d of partition %d in place of %d", m.Offset, m.Partition, next-1))
	} else if next == t.each {
		t.tell(ctx, nil)
	}
	if t.failing {
		return consumer.Temporary(errors.New("the bank answers with status 503"), "BANK_UNAVAILABLE", "Check the bank's status page.")
	}
	return nil
}

func (t *tally) tell(ctx context.Context, err error) {
	select {
	case t.finished <- err:
	case <-ctx.Done():
	}
}

func (t *tally) await(ctx context.Context) error {
	for range partitions {
		select {
		case err := <-t.finished:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for the last message: %w", context.Cause(ctx))
		}
	}
	return nil
}
