package scenario

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/google/uuid"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/resending"
	"github.com/ehs/ehs/internal/web"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
)

// secret is put into payloads and error texts, and must never reach a log.
const secret = "s3cr3t"

const awaitTimeout = 3 * time.Minute

// world is one scenario's system: its own topics, groups and database on the shared servers.
type world struct {
	*testing.T
	kafkaClients
	system, errorTopic, deadLetterTopic string

	many  int
	large bool

	db    Database
	store persistence.Store
	ahead atomic.Int64
	log   *zap.Logger
	logs  *observer.ObservedLogs
}

func newWorld(t *testing.T, env Environment) *world {
	system := "s" + uuid.NewString()[:8]
	w := &world{T: t, many: env.Many, large: env.Large, system: system}
	w.errorTopic, w.deadLetterTopic = system+"-messageprocessing-failed", system+"-messageprocessing-deadletter"
	core, logs := observer.New(zap.InfoLevel)
	w.log, w.logs = zap.New(core), logs
	t.Cleanup(w.checkLogs)
	w.connect(env.Brokers)
	w.db = env.Database(t)
	w.store = w.open()
	w.ok(w.store.Migrate(t.Context()))
	return w
}

func (w *world) checkLogs() {
	for i, entry := range w.logs.All() {
		line := fmt.Sprint(entry.Message, entry.ContextMap())
		if strings.Contains(line, secret) {
			w.Errorf("the log holds a payload: %s", line)
		}
		if w.Failed() && entry.Level >= zap.WarnLevel && i > w.logs.Len()-30 {
			w.Log(line)
		}
	}
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Errorf("%s:\n got %.2000s\nwant %.2000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func (w *world) contains(what, text, part string) {
	w.Helper()
	if !strings.Contains(text, part) {
		w.Errorf("%s: %q lacks %q", what, text, part)
	}
}

func (w *world) await(what string, done func() bool) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), awaitTimeout)
	defer cancel()
	for !done() {
		if !jobs.Sleep(ctx, 50*time.Millisecond) {
			w.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (w *world) awaitLog(snippet string) {
	w.Helper()
	w.await("the log to say "+snippet, func() bool { return w.logs.FilterMessageSnippet(snippet).Len() > 0 })
}

// size chooses by the Environment's Large.
func (w *world) size(small, large int) int {
	if w.large {
		return large
	}
	return small
}

func (w *world) now() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) }

func (w *world) advance(d time.Duration) { w.ahead.Add(int64(d)) }

func (w *world) open() persistence.Store {
	store, err := w.db.Open()
	w.ok(err)
	w.Cleanup(func() { _ = store.Close() })
	return store
}

func (w *world) kafka() ehs.Kafka {
	return ehs.Kafka{Brokers: w.brokers, Configure: func(c *sarama.Config) {
		c.Consumer.MaxWaitTime, c.Consumer.Offsets.AutoCommit.Interval = 100*time.Millisecond, 50*time.Millisecond
		c.Consumer.Group.Heartbeat.Interval = 200 * time.Millisecond
	}}
}

// background runs f until stop is called or the test ends.
func (w *world) background(f func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	running.Go(func() { w.equal("the end of a run", f(ctx), nil) })
	stop = func() {
		cancel()
		running.Wait()
	}
	w.Cleanup(stop)
	return stop
}

// retries is a strategy with a delay that only advance can skip, unless it is tiny.
func retries(n int, delay time.Duration) ehs.Option {
	return ehs.WithResendingStrategy(resend.Backoff{Policy: resend.Policy{Delay: delay, MaxDelay: delay, MaxRetries: n}})
}

// Options for a scenario that waits for many rounds of a job.
var (
	quickResends  = ehs.WithSchedules(ehs.Schedules{Resend: "50ms"})
	quickOutcomes = ehs.WithSchedules(ehs.Schedules{Outcomes: "125ms"})
)

// start creates the service's topics, and starts two instances.
func (w *world) start(options ...ehs.Option) {
	w.create(w.errorTopic, 2)
	w.create(w.deadLetterTopic, 1)
	w.instance(options...)
	w.instance(options...)
}

func (w *world) instance(options ...ehs.Option) http.Handler {
	handler, _ := w.stoppableInstance(options...)
	return handler
}

func (w *world) stoppableInstance(options ...ehs.Option) (handler http.Handler, stop func()) {
	store := w.open()
	service, err := ehs.New(append([]ehs.Option{
		ehs.WithSystem(w.system), ehs.WithKafka(w.kafka()), ehs.WithClock(w.now), ehs.WithLogger(w.log),
		ehs.WithStore(store), ehs.WithLockProvider(&jobs.Paced{Shared: store}),
		ehs.WithoutAuthentication(), ehs.WithoutHTTPServer(), retries(3, time.Hour), ehs.WithBacklogUntil(time.Unix(1, 0)),
		// Idle jobs take most of a scenario's CPU. One that waits for many rounds of a job shortens that job's interval.
		ehs.WithSchedules(ehs.Schedules{
			Resend: "125ms", Outcomes: "500ms", Tasks: "500ms", Operations: "500ms", Housekeeping: "2s", Gauges: "1s",
		}),
	}, options...)...)
	w.ok(err)
	return service.Handler(), w.background(service.Run)
}

func (w *world) get(instance http.Handler, path string) (status int, body string) {
	response := httptest.NewRecorder()
	instance.ServeHTTP(response, httptest.NewRequestWithContext(w.Context(), http.MethodGet, path, nil))
	return response.Code, response.Body.String()
}

// directOperator calls an operator's use cases directly, without a running instance.
type directOperator struct{ operator.Operator }

func (d directOperator) Resend(ctx context.Context, id uuid.UUID) error {
	_, err := d.Act(ctx, errorstate.ActionResend, id, "")
	return err
}

func (d directOperator) Close(ctx context.Context, id uuid.UUID, reason string) error {
	_, err := d.Act(ctx, errorstate.ActionClose, id, reason)
	return err
}

func isConflict(err error) bool {
	problem, ok := errors.AsType[*operator.Refusal](err)
	return ok && problem.Kind == operator.Conflict
}

func (w *world) operator() directOperator {
	cluster := kafka.NewCluster(w.kafka())
	w.Cleanup(cluster.Close)
	sender := &resending.Sender{
		Store: w.store, Clusters: broker.Clusters{"": cluster, "default": cluster}, Name: "operator",
		Grace: time.Minute, Now: w.now, Metrics: metrics.New(), Log: w.log,
	}
	return directOperator{(&operator.Backend{Store: w.store, Sender: sender, Now: w.now}).As(web.Everything("operator"))}
}

// service runs a business service whose consumer group is w.group(name).
func (w *world) service(name, topic string, handler consumer.Handler) (stop func()) {
	config := consumer.Config{
		Kafka: w.kafka(), Service: name, Group: w.group(name), Topics: []string{topic}, ErrorTopic: w.errorTopic, Logger: w.log,
	}
	return w.background(func(ctx context.Context) error { return consumer.Run(ctx, config, handler) })
}

func (w *world) group(service string) string { return w.system + "-" + service }

func (w *world) errors(conditions ...persistence.Condition) []errorstate.Error {
	w.Helper()
	errs, err := w.store.Find(w.Context(), persistence.Query{Filter: conditions, Content: true})
	w.ok(err)
	return errs
}

func (w *world) count(conditions ...persistence.Condition) int {
	w.Helper()
	tallies, err := w.store.Count(w.Context(), persistence.CountQuery{Filter: conditions})
	w.ok(err)
	return int(tallies[0].Count)
}

// awaitState waits for n errors in the state, and returns them. More than n fail the test.
func (w *world) awaitState(n int, state errorstate.State) []errorstate.Error {
	w.Helper()
	in := persistence.Is(persistence.State, state)
	w.await(fmt.Sprint(n, " errors in ", state), func() bool { return w.count(in) >= n })
	errs := w.errors(in)
	if len(errs) != n {
		w.Fatalf("%d errors in %s, want %d", len(errs), state, n)
	}
	return errs
}

// awaitIntake waits until intake has committed all that is on the error topic.
func (w *world) awaitIntake() {
	w.Helper()
	w.awaitCommitted(w.group("error-handling-service"), w.errorTopic)
}

// inbox is a handler that records its messages, and returns what its result function does.
type inbox struct {
	mu      sync.Mutex
	records []errorstate.Record
	result  func(r errorstate.Record, call int) error
}

func (in *inbox) handle(_ context.Context, m *sarama.ConsumerMessage) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.records = append(in.records, kafka.Record(m))
	return in.result(kafka.Record(m), len(in.records))
}

func (in *inbox) all() []errorstate.Record {
	in.mu.Lock()
	defer in.mu.Unlock()
	return append([]errorstate.Record(nil), in.records...)
}

// failing returns an inbox whose first n calls fail temporarily.
func failing(n int) *inbox {
	return &inbox{result: func(_ errorstate.Record, call int) error {
		if call > n {
			return nil
		}
		return consumer.Temporary(fmt.Errorf("no answer for %s %d", secret, call), "BANK_DOWN", "")
	}}
}
