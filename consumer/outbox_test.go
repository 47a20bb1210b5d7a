package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/internal/jobs"
)

// service consumes one partition of an in-process broker. It fails a message whose value starts with "bad", and hangs on "slow".
type service struct {
	*testing.T
	ctx     context.Context
	broker  *kfake.Cluster
	client  *kgo.Client
	logs    *observer.ObservedLogs
	handled atomic.Int64
	// stop shuts the service down and waits for that. cancel does not wait.
	stop, cancel func()
}

// bothWays runs a test with Run and with Wrap.
func bothWays(t *testing.T, test func(s *service, start func(values ...string))) {
	type runner = func(context.Context, consumer.Config, consumer.Handler) error
	for name, run := range map[string]runner{"Run": consumer.Run, "Wrap": runWrapped} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newService(t)
			test(s, func(values ...string) {
				s.write(values...)
				s.start(run)
			})
		})
	}
}

func runWrapped(ctx context.Context, config consumer.Config, handler consumer.Handler) error {
	wrapped, errWrap := consumer.Wrap(config, handler)
	settings, errSettings := config.Kafka.Sarama()
	group, errGroup := sarama.NewConsumerGroup(config.Kafka.Brokers, config.Group, settings)
	if err := errors.Join(errWrap, errSettings, errGroup); err != nil {
		return err
	}
	defer wrapped.Close()
	return errors.Join(group.Consume(ctx, config.Topics, wrapped), group.Close())
}

func newService(t *testing.T) *service {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	s := &service{T: t, ctx: ctx}
	var err error
	s.broker, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.SleepOutOfOrder(), kfake.SeedTopics(1, "orders", "failed"))
	s.ok(err)
	t.Cleanup(s.broker.Close)
	s.client, err = kgo.NewClient(kgo.SeedBrokers(s.broker.ListenAddrs()...), kgo.ConsumeTopics("failed"), kgo.ProducerBatchMaxBytes(4<<20))
	s.ok(err)
	t.Cleanup(s.client.Close)
	return s
}

func (s *service) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *service) write(values ...string) {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: "orders", Key: []byte("key"), Value: []byte(value)})
	}
	s.ok(s.client.ProduceSync(s.ctx, records...).FirstErr())
}

func (s *service) start(run func(context.Context, consumer.Config, consumer.Handler) error) {
	core, logs := observer.New(zap.InfoLevel)
	config := consumer.Config{Group: "billing", Topics: []string{"orders"}, ErrorTopic: "failed", Logger: zap.New(core)}
	config.Kafka = consumer.Kafka{Brokers: s.broker.ListenAddrs(), Configure: func(c *sarama.Config) {
		c.Consumer.MaxWaitTime, c.Consumer.Offsets.AutoCommit.Interval = 50*time.Millisecond, 5*time.Millisecond
	}}
	ctx, cancel := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx, config, s.handle); err != nil {
			s.Error(err)
		}
	})
	s.logs, s.cancel, s.stop = logs, cancel, func() {
		cancel()
		running.Wait()
	}
	s.Cleanup(s.stop)
}

func (s *service) handle(ctx context.Context, m *sarama.ConsumerMessage) error {
	value := string(m.Value)
	// None of this may reach a report, a commit or the next message.
	clear(m.Value)
	m.Value, m.Offset = append(m.Value, make([]byte, 30)...), 1000000
	s.handled.Add(1)
	switch value[:3] {
	case "bad":
		return errors.New("no")
	case "slo":
		<-ctx.Done()
		return ctx.Err()
	}
	return nil
}

func (s *service) await(what string, done func() bool) {
	s.Helper()
	for !done() {
		if !jobs.Sleep(s.ctx, 5*time.Millisecond) {
			s.Fatalf("gave up waiting for %s, with %d handled and %d committed", what, s.handled.Load(), s.committed())
		}
	}
}

func (s *service) committed() int64 {
	request := kmsg.OffsetFetchRequest{Group: "billing", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: []int32{0}}}}
	response, err := request.RequestWith(s.Context(), s.client)
	if err != nil || len(response.Topics) == 0 {
		return -1
	}
	return response.Topics[0].Partitions[0].Offset
}

func (s *service) awaitCommit(offset int64) {
	s.Helper()
	s.await(fmt.Sprint("a commit at ", offset), func() bool { return s.committed() == offset })
}

// onReports calls f for each write to the error topic, and answers with its error if there is one.
func (s *service) onReports(f func(records []byte) *kerr.Error) {
	s.broker.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
		s.broker.KeepControl()
		topic := r.(*kmsg.ProduceRequest).Topics[0]
		if topic.Topic != "failed" {
			return nil, nil, false
		}
		refusal := f(topic.Partitions[0].Records)
		if refusal == nil {
			return nil, nil, false
		}
		response := r.ResponseKind().(*kmsg.ProduceResponse)
		partitions := []kmsg.ProduceResponseTopicPartition{{ErrorCode: refusal.Code}}
		response.Topics = []kmsg.ProduceResponseTopic{{Topic: topic.Topic, Partitions: partitions}}
		return response, nil, true
	})
}

// withholdAnswers leaves reports unanswered until answer is called.
func (s *service) withholdAnswers() (answer func()) {
	ctx, answer := context.WithCancel(s.ctx)
	s.onReports(func([]byte) *kerr.Error {
		if ctx.Err() == nil {
			s.broker.SleepControl(func() { <-ctx.Done() })
		}
		return nil
	})
	return answer
}

// wantReports reads the error topic. It formats each report as its original's offset and the start of its value.
func (s *service) wantReports(want ...string) {
	s.Helper()
	var got []string
	for len(got) < len(want) && s.ctx.Err() == nil {
		for _, r := range s.client.PollFetches(s.ctx).Records() {
			offset := r.Headers[slices.IndexFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == "ehs-offset" })]
			got = append(got, fmt.Sprintf("%s %.4s", offset.Value, r.Value))
		}
	}
	if !slices.Equal(got, want) {
		s.Errorf("the reports are %q, want %q", got, want)
	}
}

func TestTheHandlerGoesOnButTheCommitStaysBehindAnUnansweredReport(t *testing.T) {
	bothWays(t, func(s *service, start func(...string)) {
		s.withholdAnswers()
		s.broker.ControlKey(int16(kmsg.OffsetCommit), func(r kmsg.Request) (kmsg.Response, error, bool) {
			if offset := r.(*kmsg.OffsetCommitRequest).Topics[0].Partitions[0].Offset; offset > 1 {
				s.Errorf("it commits offset %d", offset)
			}
			return nil, nil, false
		})
		start("good", "bad1", "good", "bad2", "good")
		s.await("all messages", func() bool { return s.handled.Load() == 5 })
		s.stop() // which waits for the answer in vain, and commits whatever is marked
		if committed := s.committed(); committed != 1 {
			s.Errorf("it committed offset %d", committed)
		}
	})
}

func TestAShutdownWaitsForReportsOnTheirWay(t *testing.T) {
	bothWays(t, func(s *service, start func(...string)) {
		answer := s.withholdAnswers()
		start("bad1", "good", "bad2", "slow")
		s.await("all messages", func() bool { return s.handled.Load() == 4 })
		s.cancel()
		answer()
		s.stop()
		if s.committed() != 3 {
			s.Errorf("it committed offset %d", s.committed())
		}
		s.wantReports("0 bad1", "2 bad2")
	})
}

func TestASlowMessageKeepsNoEarlierOneUncommitted(t *testing.T) {
	for _, last := range []string{"good", "bad"} {
		bothWays(t, func(s *service, start func(...string)) {
			start("good", last, "slow", "good")
			s.awaitCommit(2)
		})
	}
}

func TestUnansweredReportsAreBounded(t *testing.T) {
	for _, c := range []struct{ messages, size, bound int }{{600, 0, 500}, {10, 900_000, 5}} {
		bothWays(t, func(s *service, start func(...string)) {
			answer := s.withholdAnswers()
			start(slices.Repeat([]string{"bad" + string(make([]byte, c.size))}, c.messages)...)
			s.await("the bound", func() bool { return s.handled.Load() >= int64(c.bound) })
			s.committed() // a round trip, in which a handler without a bound would run on
			unanswered := s.handled.Load()
			answer()
			s.awaitCommit(int64(c.messages))
			if unanswered != int64(c.bound) {
				s.Errorf("%d reports were unanswered", unanswered)
			}
			var want []string
			for offset := range c.messages {
				want = append(want, strconv.Itoa(offset)+" bad"+"\x00"[:min(c.size, 1)])
			}
			s.wantReports(want...)
		})
	}
}

func TestARefusedReportHoldsThePartitionUntilItIsTaken(t *testing.T) {
	bothWays(t, func(s *service, start func(...string)) {
		var allowed atomic.Bool
		s.onReports(func([]byte) *kerr.Error {
			if allowed.Load() {
				return nil
			}
			return kerr.TopicAuthorizationFailed
		})
		failuresLogged := func() int { return s.logs.FilterMessageSnippet("cannot report").Len() }
		start("good", "bad1")
		s.await("a logged failure", func() bool { return failuresLogged() > 0 })
		s.write("bad2", "good", "good")
		before := failuresLogged()
		s.await("more attempts", func() bool { return failuresLogged() > before+1 })
		// A handler that was waiting for a message takes one more.
		s.awaitCommit(1)
		if s.handled.Load() > 3 {
			s.Errorf("it went on to %d messages", s.handled.Load())
		}
		allowed.Store(true)
		s.awaitCommit(5)
		s.wantReports("1 bad1", "2 bad2")
	})
}

func TestAnOversizedReportGoesAsAReferenceInItsPlace(t *testing.T) {
	bothWays(t, func(s *service, start func(...string)) {
		noise := make([]byte, 950_000)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		s.onReports(func(records []byte) *kerr.Error {
			if len(records) > len(noise) {
				return kerr.MessageTooLarge
			}
			return nil
		})
		answer := s.withholdAnswers()
		start("bad1", "bad2", "bad"+string(noise), "bad3")
		s.await("all messages", func() bool { return s.handled.Load() == 4 })
		answer()
		s.awaitCommit(4)
		s.wantReports("0 bad1", "1 bad2", "2 ", "3 bad3")
	})
}
