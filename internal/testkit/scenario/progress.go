package scenario

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

// progressScenarios show that intake's progress is what the database holds.
var progressScenarios = []func(*world){
	reportsAreReadAgainAfterARestore, failoverInMidBatchLosesNothing,
	emptiedDatabaseKeepsTheBacklogBoundary, commitsMoveIntakeOnlyBackwards,
	renamedServiceKeepsItsProgress, reportsSeenWhileObservingAreStoredButNotRetried, firstReleasesProgressIsKept,
	mirrorIsReadFromTheCommit, intakeMovesToAMirror,
	backlogBoundaryIgnoresTimestamps, recreatedErrorTopicHasNoBacklog,
	missingTopicsAreObstacles, missingDeadLetterTopicShowsOnEveryInstance,
}

// backUp copies what intake has stored. The returned function restores that state in one transaction.
func (w *world) backUp() (restore func()) {
	name := "dump" + uuid.NewString()[:8]
	run := func(statements ...string) {
		w.Helper()
		w.await("a transaction that meets no writer", func() bool {
			tx, err := w.db.SQL.BeginTx(w.Context(), nil)
			w.ok(err)
			defer func() { _ = tx.Rollback() }()
			for _, statement := range statements {
				if _, err := tx.ExecContext(w.Context(), statement); err != nil {
					w.Log(err)
					return false
				}
			}
			return tx.Commit() == nil
		})
	}
	run("CREATE TABLE "+name+"_documents AS SELECT * FROM ehs_documents", "CREATE TABLE "+name+"_errors AS SELECT id FROM ehs_errors")
	return func() {
		run("DELETE FROM ehs_documents", "DELETE FROM ehs_errors WHERE id NOT IN (SELECT id FROM "+name+"_errors)",
			"INSERT INTO ehs_documents SELECT * FROM "+name+"_documents")
	}
}

// runIntake runs an instance until the database has n errors and all is committed, and returns the losses.
func (w *world) runIntake(n int, options ...ehs.Option) (losses []string) {
	w.Helper()
	handler, stop := w.stoppableInstance(options...)
	defer stop()
	instance := w.api(handler)
	w.await(fmt.Sprint(n, " errors"), func() bool { return w.count() >= n })
	w.awaitIntake()
	w.equal("errors", w.count(), n)
	return instance.losses()
}

func (w *world) valuesIn(state es.State) (values []string) {
	for _, e := range w.errors(persistence.Is(persistence.State, state)) {
		values = append(values, string(e.Event.Value))
	}
	return slices.Sorted(slices.Values(values))
}

var withDefaultBacklog = ehs.WithBacklogUntil(time.Time{})

func reportsAreReadAgainAfterARestore(w *world) {
	w.create(w.errorTopic, 1)
	batches := w.batcher(w.errorTopic)
	batches.write(0, "a")
	w.runIntake(1)
	restore := w.backUp()
	batches.write(0, "b", "c")
	w.runIntake(3)
	restore()
	handler, stop := w.stoppableInstance()
	w.awaitState(3, es.TemporaryRetryPending)
	w.awaitIntake()

	restore() // under a running instance, to which nothing new comes
	w.awaitState(3, es.TemporaryRetryPending)
	w.awaitIntake()
	restore()
	batches.write(0, "d")
	w.awaitState(4, es.TemporaryRetryPending)
	w.awaitIntake()
	w.equal("stored and lost", [][]string{w.storedValues(), w.api(handler).losses()}, [][]string{{"a", "b", "c", "d"}, nil})

	stop()
	restore()
	w.ok(w.admin.DeleteRecords(w.errorTopic, map[int32]int64{0: 3}))
	w.equal("lost", w.runIntake(2), []string{"removed 0 1 2 2"})
}

// laggingStore loses its first batch, like a replica that is promoted before it has received the batch.
type laggingStore struct {
	persistence.Store
	promoted atomic.Bool
}

func (s *laggingStore) Add(ctx context.Context, batch persistence.Batch) ([]uuid.UUID, error) {
	if !s.promoted.Swap(true) {
		return []uuid.UUID{batch.Errors[0].ID}, nil
	}
	return s.Store.Add(ctx, batch)
}

func failoverInMidBatchLosesNothing(w *world) {
	w.create(w.errorTopic, 1)
	w.batcher(w.errorTopic).write(0, "a")
	w.instance(ehs.WithStore(&laggingStore{Store: w.open()}))
	w.awaitIntake()
	w.equal("stored", w.storedValues(), []string{"a"})
}

func emptiedDatabaseKeepsTheBacklogBoundary(w *world) {
	inherited := w.topic("inherited", 1)
	w.create(w.errorTopic, 1)
	w.produce(inherited, aged(report("orders", "the predecessor's"), time.Hour), aged(report("orders", "cut-over"), time.Hour))
	w.commit(w.group("error-handling-service"), inherited, 1, "")
	w.produce(w.errorTopic, aged(report("orders", "backlog"), time.Hour))
	empty, topics := w.backUp(), ehs.WithErrorTopics(w.errorTopic, inherited)
	w.runIntake(2, withDefaultBacklog, topics)
	w.produce(w.errorTopic, aged(report("orders", "new"), time.Hour))
	w.runIntake(3, withDefaultBacklog, topics)
	empty()
	losses := w.runIntake(3, withDefaultBacklog, topics)
	w.equal("backlog, retried and lost", [][]string{w.valuesIn(es.Permanent), w.valuesIn(es.TemporaryRetryPending), losses},
		[][]string{{"backlog"}, {"cut-over", "new"}, nil})
}

// The number of dead letters shows how often the invalid record was read.
func commitsMoveIntakeOnlyBackwards(w *world) {
	w.create(w.errorTopic, 1)
	w.create(w.deadLetterTopic, 1)
	batches, group := w.batcher(w.errorTopic), w.group("error-handling-service")
	check := func(what string, errors int, readings int64) {
		w.Helper()
		w.equal("losses and readings "+what, []any{w.runIntake(errors), w.ends(w.deadLetterTopic)[0]}, []any{[]string(nil), readings})
	}
	batches.write(0, "a")
	w.produce(w.errorTopic, es.Record{Value: []byte("junk")})
	check("at first", 1, 1)
	batches.write(0, "b")
	w.commit(group, w.errorTopic, 3, "")
	check("after a reset to the end", 2, 1)
	w.ok(w.admin.DeleteConsumerGroup(group))
	check("without offsets", 2, 1)
	w.commit(group, w.errorTopic, 0, "")
	w.ok(w.admin.DeleteRecords(w.errorTopic, map[int32]int64{0: 1})) // the database has that one
	check("after a reset to the start", 2, 2)
}

func renamedServiceKeepsItsProgress(w *world) {
	w.create(w.errorTopic, 1)
	w.create(w.deadLetterTopic, 1)
	batches := w.batcher(w.errorTopic)
	w.produce(w.errorTopic, es.Record{Value: []byte("junk")})
	w.runIntake(0)
	batches.write(0, "a")
	_, stop := w.stoppableInstance(ehs.WithServiceName(w.group("second")))
	w.awaitCommitted(w.group("second"), w.errorTopic)
	stop()
	batches.write(0, "gone", "b")
	w.ok(w.admin.DeleteRecords(w.errorTopic, map[int32]int64{0: 3}))
	third := w.api(w.instance(ehs.WithServiceName(w.group("third"))))
	w.awaitCommitted(w.group("third"), w.errorTopic)
	w.equal("stored, lost and dead letters", []any{w.storedValues(), third.losses(), w.ends(w.deadLetterTopic)},
		[]any{[]string{"a", "b"}, []string{"removed 0 2 2 1"}, []int64{1}})
}

func reportsSeenWhileObservingAreStoredButNotRetried(w *world) {
	w.create(w.errorTopic, 1)
	batches, empty := w.batcher(w.errorTopic), w.backUp()
	batches.write(0, "a")
	w.runIntake(1, withDefaultBacklog, ehs.WithObserveOnly())
	batches.write(0, "b")
	w.runIntake(2, withDefaultBacklog, ehs.WithObserveOnly())
	empty()
	batches.write(0, "c")
	w.runIntake(3, withDefaultBacklog)
	w.equal("backlog and retried", [][]string{w.valuesIn(es.Permanent), w.valuesIn(es.TemporaryRetryPending)},
		[][]string{{"a", "b"}, {"c"}})
}

func firstReleasesProgressIsKept(w *world) {
	forgotten, group := w.topic("forgotten", 1), w.group("error-handling-service")
	w.create(w.errorTopic, 1)
	w.batcher(w.errorTopic).write(0, "before the bookmark", "after the bookmark", "after the commit")
	w.batcher(forgotten).write(0, "without a bookmark")
	cluster := w.operator().Sender.Clusters[""]
	for topic, offset := range map[string]int64{forgotten: 1, w.errorTopic: 2} {
		id, err := cluster.TopicID(w.Context(), topic)
		w.ok(err)
		w.commit(group, topic, offset, "ehs-topic-id="+id)
		if topic == w.errorTopic {
			_, err = w.store.SaveDocument(w.Context(), persistence.Document{
				Name: fmt.Sprint("bookmark ", group, " default ", topic, " 0"), Value: fmt.Appendf(nil, `{"topicId":%q,"next":1}`, id),
			})
			w.ok(err)
		}
	}
	w.runIntake(3, withDefaultBacklog, ehs.WithErrorTopics(w.errorTopic, forgotten))
	w.equal("backlog and retried", [][]string{w.valuesIn(es.Permanent), w.valuesIn(es.TemporaryRetryPending)},
		[][]string{{"without a bookmark"}, {"after the bookmark", "after the commit"}})
}
