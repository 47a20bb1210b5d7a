package scenario

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/tasks"
)

// taskCounter counts the calls that it gets.
type taskCounter struct{ calls atomic.Int32 }

func (c *taskCounter) Create(context.Context, tasks.Task) error   { c.calls.Add(1); return nil }
func (c *taskCounter) Close(context.Context, tasks.Closing) error { c.calls.Add(1); return nil }

func aged(r es.Record, age time.Duration) es.Record {
	r.Timestamp = time.Now().Add(-age).Truncate(time.Millisecond)
	return r
}

func backlogAtFirstStartIsNotResent(w *world) {
	orders, manager := w.topic("orders", 1), &taskCounter{}
	w.create(w.errorTopic, 2)
	old := aged(report(orders, "old"), 48*time.Hour)
	w.produce(w.errorTopic, aged(report(orders, "too old"), 100*time.Hour), old,
		aged(report(orders, "permanent", "ehs-temporality=permanent"), time.Second))
	options := []ehs.Option{
		ehs.WithBacklogUntil(time.Time{}), ehs.WithStartTime(time.Now().Add(-72 * time.Hour)), ehs.WithTaskManager(manager),
	}
	handler, stop := w.stoppableInstance(options...)
	backlog := w.awaitState(2, es.Permanent)
	w.equal("the failure's time", backlog[0].Failure.FailedAt.UnixMilli(), old.Timestamp.UnixMilli())
	w.api(handler).act(backlog[0], "resend", http.StatusNoContent)
	w.awaitState(1, es.PermanentRetried)
	w.awaitIntake()
	stop()

	// Neither a pause of the service nor an old timestamp makes a new failure backlog, even on a partition that was empty.
	late := aged(report(orders, "late"), 100*time.Hour)
	late.Partition = 1
	w.produce(w.errorTopic, late, aged(report(orders, "meanwhile"), time.Second))
	w.instance(options...)
	w.awaitState(2, es.TemporaryRetryPending)
	w.equal("errors, calls for tasks and resends", []any{w.count(), manager.calls.Load(), w.ends(orders)}, []any{4, int32(0), []int64{1}})
}

func backlogBoundaryIgnoresTimestamps(w *world) {
	w.produce(w.topic("old-dlt", 1), aged(report("orders", "backlog, by a clock that is ahead"), -30*time.Minute))
	w.instance(withDefaultBacklog, ehs.WithErrorTopics(w.system+"-*-dlt"))
	w.awaitState(1, es.Permanent)
	w.produce(w.topic("new-dlt", 1), aged(report("orders", "new, by a clock that is behind"), 30*time.Minute))
	w.await("its error", func() bool { return w.count() == 2 })
	w.equal("retried", w.valuesIn(es.TemporaryRetryPending), []string{"new, by a clock that is behind"})
}

func recreatedErrorTopicHasNoBacklog(w *world) {
	w.create(w.errorTopic, 1)
	w.produce(w.errorTopic, aged(report("orders", "passed over"), 3*time.Hour), aged(report("orders", "backlog"), time.Hour))
	start := ehs.WithStartTime(time.Now().Add(-2 * time.Hour))
	w.runIntake(1, withDefaultBacklog, start)
	w.recreate(w.errorTopic)
	w.producer.PurgeTopicsFromClient(w.errorTopic)
	w.produce(w.errorTopic, aged(report("orders", "a"), 3*time.Hour), aged(report("orders", "b"), time.Hour))
	w.runIntake(3, withDefaultBacklog, start)
	w.equal("retried", w.valuesIn(es.TemporaryRetryPending), []string{"a", "b"})
}

func reportsAfterAPredecessorsCommitAreRetried(w *world) {
	w.create(w.errorTopic, 1)
	w.produce(w.errorTopic, report("orders", "the predecessor's"))
	config := consumer.Config{
		Kafka: w.kafka(), Group: w.group("error-handling-service"), Topics: []string{w.errorTopic}, ErrorTopic: "unused", Logger: w.log,
	}
	stop := w.background(func(ctx context.Context) error { return consumer.Run(ctx, config, failing(0).handle) })
	w.awaitIntake()
	stop()
	w.produce(w.errorTopic, aged(report("orders", "during the cut-over"), time.Minute))
	w.instance(ehs.WithBacklogUntil(time.Time{}))
	w.equal("the error", string(w.awaitState(1, es.TemporaryRetryPending)[0].Event.Value), "during the cut-over")
}

func observeOnlySendsNothing(w *world) {
	orders, manager := w.topic("orders", 1), &taskCounter{}
	w.create(w.errorTopic, 1)
	w.create(w.deadLetterTopic, 1)
	handler, stop := w.stoppableInstance(ehs.WithObserveOnly(), ehs.WithTaskManager(manager))
	observer := w.api(handler)
	w.produce(w.errorTopic, report(orders, "temporary"), report(orders, "permanent", "ehs-temporality=permanent"),
		es.Record{Value: []byte("junk")})
	errs := w.awaitState(3, es.Permanent)
	w.equal("the record that is no report", []string{errs[2].Failure.Code, string(errs[2].Event.Value)}, []string{"UNREADABLE", "junk"})
	w.contains("the refusal", observer.expect(http.StatusConflict, "POST "+at(errs[0], "/resend"), ""), "EHS_OBSERVE_ONLY")
	observer.expect(http.StatusConflict, "POST /operations?all=true", `{"action": "resend"}`)
	w.equal("the overview", ask[operator.Overview](observer, "GET /overview", "").ObserveOnly, true)
	w.awaitIntake()
	stop()

	// When the mode ends, the stored errors are still not resent automatically.
	w.advance(24 * time.Hour)
	w.api(w.instance(ehs.WithTaskManager(manager))).act(errs[1], "resend", http.StatusNoContent)
	w.awaitState(1, es.PermanentRetried)
	w.equal("calls for tasks, resends and dead letters", []any{manager.calls.Load(), w.ends(orders), w.ends(w.deadLetterTopic)},
		[]any{int32(0), []int64{1}, []int64{0}})
}

func patternPicksUpNewTopics(w *world) {
	w.create(w.deadLetterTopic, 1)
	w.produce(w.deadLetterTopic, report("orders", "on our own topic"))
	instance := w.api(w.instance(ehs.WithBacklogUntil(time.Time{}), ehs.WithErrorTopics(w.system+"-*-dead*"),
		ehs.WithSources(failure.Source{ErrorTopic: w.system + "-*-dead", Topic: w.system + "-*", Service: "*-service", Targeted: true})))
	w.awaitLog("cannot consume")
	for i, name := range []string{"orders", "refunds"} {
		origin := w.topic(name, 1)
		w.produce(w.topic(name+"-dead", 1), es.Record{Key: []byte("k"), Value: []byte("no headers")})
		w.await("its error", func() bool { return w.count() > i })
		e := w.errors()[i]
		w.equal("the error", []string{e.Format, e.Event.Topic, e.Failure.Service, e.Escalation},
			[]string{"stated", origin, name + "-service", "The service did not say that it is temporary."})
		instance.act(e, "resend", http.StatusNoContent)
		resent, mark := identity.RemoveResendMark(w.read(origin)[0])
		w.equal("the resend", []any{content(resent), mark.TargetService},
			[]any{es.Record{Key: []byte("k"), Value: []byte("no headers")}, name + "-service"})
	}
	w.equal("the errors", w.count(), 2)
}

// The second cluster is always in-process.
func resendGoesToTheClusterOfItsTopic(w *world) {
	second, err := kfake.NewCluster(kfake.NumBrokers(1))
	w.ok(err)
	w.Cleanup(second.Close)
	far := &world{T: w.T, system: w.system}
	far.connect(second.ListenAddrs())
	orders, remote := w.topic("orders", 1), far.topic("remote", 1)
	far.create(orders, 1)
	far.create(w.errorTopic, 1)
	first, _ := w.serve(ehs.WithCluster(ehs.Cluster{Name: "far", Kafka: far.kafka(), Topics: []string{remote}}))

	w.produce(w.errorTopic, report(orders, "near", "ehs-partition=0", "ehs-offset=0"), report(remote, "reported elsewhere"))
	far.produce(w.errorTopic, report(orders, "far", "ehs-partition=0", "ehs-offset=0"), es.Record{Value: []byte("junk")})
	w.awaitState(3, es.TemporaryRetryPending)
	w.await("the dead letter", func() bool { return w.ends(w.deadLetterTopic)[0] == 1 })
	first.expect(http.StatusNoContent, "POST /dead-letters/reactivate", fmt.Sprintf(`{"ids": ["0-0"], "topic": %q}`, orders))
	first.act(w.awaitState(1, es.Permanent)[0], "resend", http.StatusNoContent)
	w.advance(time.Hour)
	w.awaitState(3, es.TemporaryRetried)
	values := func(records []es.Record) (all []string) {
		for _, r := range records {
			all = append(all, string(r.Value))
		}
		return slices.Sorted(slices.Values(all))
	}
	w.equal("the resends", [][]string{values(w.read(orders)), values(far.read(orders)), values(far.read(remote))},
		[][]string{{"near"}, {"far", "junk"}, {"reported elsewhere"}})
}
