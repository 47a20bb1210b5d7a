package scenario

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"github.com/google/uuid"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/persistence"
)

func missingErrorTopicIsWaitedOut(w *world) {
	serviceWaitsUntil(w, "does not exist", func() { w.create(w.errorTopic, 1) })
}

func refusingErrorTopicIsWaitedOut(w *world) {
	w.create(w.errorTopic, 1, "max.message.bytes=100")
	serviceWaitsUntil(w, "too large", func() {
		limit := map[string]sarama.IncrementalAlterConfigsEntry{"max.message.bytes": {Value: new("100000")}}
		w.ok(w.admin.IncrementalAlterConfig(sarama.TopicResource, w.errorTopic, limit, false))
	})
}

func serviceWaitsUntil(w *world, cause string, repair func()) {
	orders := w.topic("orders", 1)
	w.instance()
	w.service("billing", orders, failing(1).handle)
	w.produce(orders, es.Record{Value: []byte(secret)}, es.Record{Value: []byte("healthy")})
	warnings := func() int { return w.logs.FilterMessageSnippet("cannot report a failure").Len() }
	w.await("several tries, and so several commit intervals", func() bool { return warnings() >= 3 })
	w.contains("the log", fmt.Sprint(w.logs.FilterMessageSnippet("cannot report a failure").All()[0].ContextMap()["error"]), cause)
	w.equal("uncommitted", w.uncommitted(w.group("billing"), orders), int64(2))
	repair()
	w.awaitCommitted(w.group("billing"), orders)
	w.equal("stored", string(w.awaitState(1, es.TemporaryRetryPending)[0].Event.Value), secret)
}

func missingErrorTopicHoldsUpNoOther(w *world) {
	late := w.system + "-late"
	w.start(ehs.WithErrorTopics(late, w.errorTopic))
	w.produce(w.errorTopic, report("orders", "1"))
	w.awaitState(1, es.TemporaryRetryPending)
	w.create(late, 1)
	w.produce(late, report("orders", "2"))
	w.awaitState(2, es.TemporaryRetryPending)
}

func databaseOutageLosesNothing(w *world) {
	w.create(w.errorTopic, 4)
	first, second := w.instance(), w.open()
	var want []string
	produce := func() {
		var reports []es.Record
		for i := range int32(300) {
			want = append(want, fmt.Sprintf("%s %04d", secret, len(want)))
			reports = append(reports, report("orders", want[len(want)-1]))
			reports[i].Partition = i % 4
		}
		w.produce(w.errorTopic, reports...)
	}
	produce()
	w.awaitIntake()

	start := w.db.Stop()
	produce()
	w.awaitLog("intake waits for the database")
	joined := w.instance(ehs.WithStore(second))
	w.awaitLog("waiting for the database")
	produce()
	w.await("the lag to show", func() bool {
		_, body := w.get(first, "/metrics")
		return strings.Contains(body, fmt.Sprintf("topic=%q} 600\n", w.errorTopic)) && strings.Contains(body, "eh_intake_waiting 4\n")
	})
	for _, instance := range []http.Handler{first, joined} {
		alive, _ := w.get(instance, "/healthz")
		ready, _ := w.get(instance, "/readyz")
		w.equal("probes", [2]int{alive, ready}, [2]int{200, 503})
	}

	start()
	w.await("both instances in the group", func() bool {
		groups, err := w.admin.DescribeConsumerGroups([]string{w.group("error-handling-service")})
		return err == nil && len(groups[0].Members) == 2
	})
	produce()
	w.awaitIntake()
	w.awaitDatabase()
	var got []string
	for _, e := range w.errors() {
		got = append(got, string(e.Event.Value))
	}
	slices.Sort(got)
	w.equal("sequence numbers", got, want)
}

func reportIsStoredOnce(w *world) {
	w.start()
	at := []string{"ehs-partition=0", "ehs-offset=7", "ehs-timestamp=1772375400000"}
	w.produce(w.errorTopic,
		report("orders", "by id", "ehs-id=r1"), report("orders", "by id", "ehs-id=r1"),
		report("orders", "by origin", append(at, "ehs-id=r2")...), report("orders", "by origin", append(at, "ehs-id=r3")...),
		report("orders", "by origin", append(at, "ehs-service=mail")...),
		report("orders", "by origin", append(at, "ehs-timestamp=1772375400001")...), // the topic was recreated
		report("orders", "twin"), report("orders", "twin"))
	w.awaitIntake()
	w.equal("errors", w.count(), 6)

	w.instance(ehs.WithServiceName(w.group("rereader")))
	w.awaitCommitted(w.group("rereader"), w.errorTopic)
	w.equal("errors after all was read again", w.count(), 6)
}

func junkGoesToTheDeadLetterTopic(w *world) {
	w.create(w.errorTopic, 1)
	junk := es.Record{Key: []byte{}, Value: []byte("\xff" + secret), Headers: []es.Header{{Key: "a"}}}
	w.produce(w.errorTopic, report("orders", "before"), junk, es.Record{Value: randomBytes(50_000)}, report("orders", "after"))
	w.instance()
	w.awaitLog("intake waits for the dead letter topic")
	w.awaitState(2, es.TemporaryRetryPending)
	w.equal("committed past the junk", w.uncommitted(w.group("error-handling-service"), w.errorTopic) < 3, false)

	w.create(w.deadLetterTopic, 1, "max.message.bytes=10000")
	w.awaitIntake()
	letters := w.read(w.deadLetterTopic)
	w.equal("dead letters", len(letters), 2)
	header := func(r es.Record, name string) string {
		value, _ := r.Header("ehs-dead-letter-" + name)
		return value
	}
	w.contains("reason", header(letters[0], "reason"), "ehs-topic")
	w.equal("reference",
		[]any{letters[1].Value, header(letters[1], "reference-only"), header(letters[1], "topic"), header(letters[1], "offset")},
		[]any{[]byte(nil), "true", w.errorTopic, "2"})
	letters[0].Headers = letters[0].Headers[:1]
	w.equal("unchanged", content(letters[0]), junk)
}

type rejectingStore struct{ persistence.Store }

func (s rejectingStore) Add(ctx context.Context, batch persistence.Batch) ([]uuid.UUID, error) {
	if slices.ContainsFunc(batch.Errors, func(e es.Error) bool { return string(e.Event.Value) == "37" }) {
		return nil, fmt.Errorf("%w: %s", persistence.ErrRejected, secret)
	}
	return s.Store.Add(ctx, batch)
}

func rejectedRecordDoesNotFailItsBatch(w *world) {
	w.create(w.errorTopic, 1)
	w.create(w.deadLetterTopic, 1)
	var reports []es.Record
	for i := range 100 {
		reports = append(reports, report("orders", fmt.Sprint(i)))
	}
	w.produce(w.errorTopic, reports...)
	w.instance(ehs.WithStore(rejectingStore{w.open()}))
	w.awaitIntake()
	letters := w.read(w.deadLetterTopic)
	w.equal("errors and dead letters", []any{w.count(), len(letters), string(letters[0].Value)}, []any{99, 1, "37"})
}

func referenceToAMissingRecordIsStoredIncomplete(w *world) {
	orders := w.topic("orders", 1)
	originals := w.produce(orders, es.Record{Value: []byte("expired")}, es.Record{Value: []byte("a")},
		es.Record{Key: []byte("k"), Value: []byte("b")})
	w.ok(w.admin.DeleteRecords(orders, map[int32]int64{0: 1}))
	reference := func(topic string, partition, offset int, late time.Duration) es.Record {
		return report(topic, "", "ehs-reference-only=TRUE", fmt.Sprint("ehs-partition=", partition), fmt.Sprint("ehs-offset=", offset),
			fmt.Sprint("ehs-timestamp=", originals[min(offset, 2)].Timestamp.Add(late).UnixMilli()))
	}
	w.start()
	w.produce(w.errorTopic, reference(orders, 0, 2, 0), reference(orders, 0, 0, 0), reference(orders, 0, 1, time.Second),
		reference(orders, 0, 3, 0),
		reference(orders, 0, 99, 0), reference(orders, 5, 1, 0), reference(orders+"-deleted", 0, 1, 0), reference(w.errorTopic, 0, 0, 0),
		report(orders, "", "ehs-reference-only=true"))
	for _, e := range w.awaitState(8, es.Permanent) {
		w.equal("incomplete, with a warning", []any{e.Event.Incomplete, len(e.Warnings)}, []any{true, 1})
		w.contains("a resend", fmt.Sprint(w.operator().Resend(w.Context(), e.ID)), "the original message is missing")
	}
	w.equal("restored", content(w.awaitState(1, es.TemporaryRetryPending)[0].Event.Record), es.Record{Key: []byte("k"), Value: []byte("b")})
	w.equal("records", w.ends(orders), []int64{3})
}

// A resend reads a missing original again, and must be as strict as intake was.
func anotherRecordAtTheOffsetIsNotResent(w *world) {
	orders := w.topic("orders", 1)
	letter := shareLetter(w.produce(orders, aged(es.Record{Key: []byte("another"), Value: []byte("v")}, time.Hour))[0])
	letter.Key = []byte("k")
	w.start()
	w.produce(w.errorTopic, letter)
	w.contains("a resend", fmt.Sprint(w.operator().Resend(w.Context(), w.awaitState(1, es.Permanent)[0].ID)),
		"the original message is missing")
	w.equal("records", w.ends(orders), []int64{1})
}

func unreadableRecordIsStoredOnceItsSourceIsSet(w *world) {
	w.create(w.errorTopic, 1)
	w.produce(w.errorTopic, es.Record{Value: []byte("no headers")}, report("orders", "v"))
	_, stop := w.stoppableInstance(ehs.WithObserveOnly())
	w.awaitIntake()
	stop()
	w.instance(ehs.WithServiceName(w.group("again")), ehs.WithSources(failure.Source{ErrorTopic: w.errorTopic, Topic: "orders"}))
	w.awaitCommitted(w.group("again"), w.errorTopic)
	w.equal("all errors, and those of orders", []int{w.count(), w.count(persistence.Is(persistence.Topic, "orders"))}, []int{3, 2})
}

func topicOnTwoClustersKeepsTheClusterOfItsReport(w *world) {
	w.create(w.errorTopic, 1)
	far := w.topic("far", 1)
	w.instance(ehs.WithClusterTopics("orders"),
		ehs.WithCluster(ehs.Cluster{Name: "far", Kafka: w.kafka(), ErrorTopics: []string{far}, Topics: []string{"orders"}}))
	w.produce(far, report("orders", "v"))
	w.equal("the cluster", w.awaitState(1, es.TemporaryRetryPending)[0].Event.Cluster, "far")
}

func similarErrorsFormOneProblem(w *world) {
	orders := w.topic("orders", 1)
	w.start()
	w.service("billing", orders, (&inbox{result: func(_ es.Record, call int) error {
		causes := []string{"customer %s is blocked", "no price for article '%s'", "order %s timed out"}
		return consumer.Temporary(fmt.Errorf(causes[call%3], uuid.NewString()), "FAILED", "")
	}}).handle)
	w.produce(orders, make([]es.Record, 3000)...)
	w.produce(w.errorTopic, report(orders, "", "ehs-stack-hash=0a", "ehs-message=one"),
		report(orders, "", "ehs-stack-hash=0a", "ehs-message=another"))
	w.awaitState(3002, es.TemporaryRetryPending)
	groups, err := w.store.FindGroups(w.Context(), persistence.Query{})
	w.ok(err)
	var sizes []int
	for _, g := range groups {
		sizes = append(sizes, w.count(persistence.Is(persistence.GroupID, g.ID)))
	}
	slices.Sort(sizes)
	w.equal("group sizes", sizes, []int{2, 1000, 1000, 1000})
	w.equal("stored frames", w.rows("ehs_frames"), 1)
}

func (w *world) rows(table string) (n int) {
	w.ok(w.db.SQL.QueryRowContext(w.Context(), "SELECT count(*) FROM "+table).Scan(&n))
	return n
}
