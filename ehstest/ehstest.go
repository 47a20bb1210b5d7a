// Package ehstest runs an Error Handling Service inside a test, on SQLite and an
// in-process Kafka broker, with a clock that the test moves. It needs cgo.
package ehstest

import (
	"context"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/internal/app"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/persistence/sqlite"
)

// ErrorTopic is where services report to.
const ErrorTopic = "test-messageprocessing-failed"

const (
	deadLetterTopic = "test-messageprocessing-deadletter"
	orderTopic      = "test-order"
	serviceName     = "test-error-handling-service"
	tick            = 10 * time.Millisecond
)

// Instance is a running service with its broker. It stops when the test ends.
// Its methods fail the test, so call them from the test's goroutine.
type Instance struct {
	t        testing.TB
	log      *zap.Logger
	broker   *kfake.Cluster
	producer *kafka.Cluster
	store    ehs.Store
	server   *httptest.Server
	now      atomic.Pointer[time.Time]
	// watched holds the topics of each consumer group that Settle waits for.
	watched map[string][]string
	running sync.WaitGroup
}

// Start starts an instance. Options set its strategy, its hooks and its
// TaskManager; those for Kafka, storage and time are overruled. The settle time
// is zero, and there are no holds, so that each resend goes when it is due.
func Start(t testing.TB, options ...ehs.Option) *Instance {
	t.Helper()
	in := &Instance{t: t, log: zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel)), watched: map[string][]string{serviceName: {ErrorTopic}}}
	in.now.Store(new(time.Now().Truncate(time.Millisecond)))
	var err error
	in.broker, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, ErrorTopic, deadLetterTopic))
	in.check(err)
	t.Cleanup(in.broker.Close)
	in.producer = kafka.NewCluster(in.Kafka())
	t.Cleanup(in.producer.Close)
	in.store, err = sqlite.Open(ehs.Database{URL: "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")})
	in.check(err)
	t.Cleanup(func() { _ = in.store.Close() })
	in.check(in.store.Migrate(t.Context()))

	in.server = httptest.NewUnstartedServer(nil)
	t.Cleanup(in.server.Close)
	service, err := ehs.New(slices.Concat(
		[]ehs.Option{
			ehs.WithSystem("test"), ehs.WithoutAuthentication(), ehs.WithLogger(in.log), ehs.WithSettleTime(0),
			ehs.WithLockProvider(&jobs.Paced{}),
		},
		options,
		[]ehs.Option{
			// Unlike WithKafka and WithHTTP, this keeps nothing of the caller's options, such as TLS or a ProbeAddr.
			ehs.Option(app.Set(func(c *app.Config) { c.Kafka, c.HTTP = in.Kafka(), app.HTTP{PublicURL: in.URL()} })),
			ehs.WithServiceName(serviceName), ehs.WithErrorTopics(ErrorTopic), ehs.WithDeadLetterTopic(deadLetterTopic),
			ehs.WithoutHolds(), ehs.WithStore(in.store), ehs.WithClock(in.Now), ehs.WithoutHTTPServer(),
			// Shorter intervals make tests slower, since idle jobs then take most of the CPU.
			ehs.WithSchedules(ehs.Schedules{
				Resend: "25ms", Outcomes: "100ms", Tasks: "50ms", Operations: "50ms", Housekeeping: "250ms", Gauges: "250ms",
			}),
		})...)
	in.check(err)
	in.server.Config.Handler = service.Handler()
	in.server.Start()
	t.Cleanup(in.running.Wait)
	in.run(service.Run)
	in.await("the service to start", in.ready)
	return in
}

func (in *Instance) run(f func(context.Context) error) {
	in.running.Go(func() {
		if err := f(in.t.Context()); err != nil {
			in.t.Errorf("ehstest: %v", err)
		}
	})
}

func (in *Instance) check(err error) {
	in.t.Helper()
	if err != nil {
		in.t.Fatalf("ehstest: %v", err)
	}
}

// Kafka says how to reach the broker, with short waits.
func (in *Instance) Kafka() ehs.Kafka {
	return ehs.Kafka{Brokers: in.broker.ListenAddrs(), Configure: func(c *sarama.Config) {
		c.Consumer.MaxWaitTime, c.Consumer.Offsets.AutoCommit.Interval, c.Consumer.Group.Heartbeat.Interval = tick, tick, 10*tick
	}}
}

// URL is the address of the service's HTTP routes.
func (in *Instance) URL() string { return "http://" + in.server.Listener.Addr().String() }

// CreateTopic creates a topic unless it exists. Other methods create theirs with one partition.
func (in *Instance) CreateTopic(topic string, partitions int32) {
	in.t.Helper()
	if in.broker.TopicInfo(topic) == nil {
		in.check(in.broker.CreateTopic(topic, partitions, nil))
	}
}

// Consume runs the handler as the named service, until the test ends.
func (in *Instance) Consume(service, topic string, handler consumer.Handler) {
	in.t.Helper()
	in.consume(consumer.Config{Group: service, Topics: []string{topic}}, handler)
}

// ConsumeInOrder is Consume with a consumer.Config.OrderTopic.
func (in *Instance) ConsumeInOrder(service, topic string, handler consumer.Handler) {
	in.t.Helper()
	if in.broker.TopicInfo(orderTopic) == nil {
		in.check(in.broker.CreateTopic(orderTopic, 1, map[string]string{"cleanup.policy": "compact"}))
	}
	in.consume(consumer.Config{Group: service, Topics: []string{topic}, OrderTopic: orderTopic}, handler)
}

func (in *Instance) consume(config consumer.Config, handler consumer.Handler) {
	in.t.Helper()
	in.Watch(config.Group, config.Topics...)
	config.Kafka, config.ErrorTopic, config.Logger = in.Kafka(), ErrorTopic, in.log
	in.run(func(ctx context.Context) error { return consumer.Run(ctx, config, handler) })
}

// Watch makes Settle wait for a consumer group that the test runs itself.
func (in *Instance) Watch(group string, topics ...string) {
	in.t.Helper()
	for _, topic := range topics {
		in.CreateTopic(topic, 1)
	}
	in.watched[group] = append(in.watched[group], topics...)
}

// Produce writes a record to its topic and partition.
func (in *Instance) Produce(record consumer.Record) {
	in.t.Helper()
	in.CreateTopic(record.Topic, max(record.Partition+1, 1))
	in.check(in.producer.Send(in.t.Context(), record.Topic, []consumer.Record{record})[0].Err)
}
