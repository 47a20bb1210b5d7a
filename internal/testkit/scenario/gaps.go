package scenario

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/persistence"
)

// lossRefusingStore cannot record a loss until it is repaired.
type lossRefusingStore struct {
	persistence.Store
	repaired atomic.Bool
	refusals atomic.Int32
}

func (s *lossRefusingStore) SaveDocument(ctx context.Context, document persistence.Document) (bool, error) {
	if strings.HasPrefix(document.Name, "losses") && !s.repaired.Load() {
		s.refusals.Add(1)
		return false, errors.New("read-only")
	}
	return s.Store.SaveDocument(ctx, document)
}

func numbers(prefix string, n int) []string {
	values := make([]string, n)
	for i := range values {
		values[i] = fmt.Sprintf("%s%02d", prefix, i)
	}
	return values
}

// recreate deletes a topic, creates it again, and writes the values as one batch.
func (w *world) recreate(topic string, values ...string) {
	w.ok(w.admin.DeleteTopic(topic))
	w.await("the topic to go", func() bool {
		topics, err := w.admin.DescribeTopics([]string{topic})
		return err == nil && errors.Is(topics[0].Err, sarama.ErrUnknownTopicOrPartition)
	})
	w.create(topic, 1)
	w.batcher(topic).write(0, values...)
}

// commit sets the offset of a group without members, as a tool or a late commit would.
func (w *world) commit(group, topic string, offset int64, metadata string) {
	coordinator, err := w.client.Coordinator(group)
	w.ok(err)
	request := &sarama.OffsetCommitRequest{Version: 4, ConsumerGroup: group, ConsumerGroupGeneration: -1, RetentionTime: -1}
	request.AddBlock(topic, 0, offset, 0, metadata)
	response, err := coordinator.CommitOffset(request)
	w.ok(err)
	w.equal("the commit", response.Errors[topic][0], sarama.ErrNoError)
}

func recreatedErrorTopicLosesNothing(w *world) {
	w.create(w.errorTopic, 1)
	handler, stop := w.stoppableInstance()
	want := numbers("a", 10)
	w.batcher(w.errorTopic).write(0, want...)
	w.awaitIntake()
	refill := func(prefix string, n int) {
		want = append(want, numbers(prefix, n)...)
		w.recreate(w.errorTopic, numbers(prefix, n)...)
	}
	check := func(losses int) {
		w.Helper()
		w.awaitState(len(want), es.TemporaryRetryPending)
		w.awaitIntake()
		w.equal("stored and lost", [][]string{w.storedValues(), w.api(handler).losses()},
			[][]string{want, slices.Repeat([]string{"recreated -1 0 0 0"}, losses)})
	}
	refill("b", 15)
	check(1)
	refill("c", 15) // nothing comes at the old position
	check(2)

	stop()
	refill("d", 20)
	w.commit(w.group("error-handling-service"), w.errorTopic, 15, "") // only the Store can tell that this is stale
	handler = w.instance()
	check(3)
}

func recreatedBusinessTopicIsReadFromItsStart(w *world) {
	orders := w.topic("orders", 1)
	w.batcher(orders).write(0, numbers("a", 10)...)
	service := w.proxiedService("billing", orders, nil)
	stop := w.background(service.run)
	w.awaitCommitted(service.config.Group, orders)
	awaitAll := func(values []string) {
		w.await("all of "+values[0], func() bool {
			handled := service.values(0)
			return slices.Equal(handled[max(len(handled)-len(values), 0):], values)
		})
		w.awaitCommitted(service.config.Group, orders)
	}
	w.recreate(orders, numbers("b", 15)...)
	awaitAll(numbers("b", 15))
	w.equal("gaps", slices.Compact(service.seen("gap")), []string{"gap recreated 0 0 0"})

	stop()
	offsets, err := w.admin.ListConsumerGroupOffsets(service.config.Group, map[string][]int32{orders: {0}})
	w.ok(err)
	w.recreate(orders, numbers("c", 20)...)
	w.commit(service.config.Group, orders, 15, offsets.GetBlock(orders, 0).Metadata) // the last commit arrives late
	w.background(service.run)
	awaitAll(numbers("c", 20))
}

func dismissalDoesNotApplyToARecreatedDeadLetterTopic(w *world) {
	first, _ := w.serve()
	w.produce(w.errorTopic, es.Record{Value: []byte("junk")})
	w.awaitIntake()
	first.expect(http.StatusNoContent, "POST /dead-letters/dismiss", `{"ids": ["0-0"]}`)
	w.equal("waiting", ask[operator.DeadLetterPage](first, "GET /dead-letters", "").Total, int64(0))
	w.recreate(w.deadLetterTopic, "new", "newer")
	w.equal("waiting on the new topic", len(ask[operator.DeadLetterPage](first, "GET /dead-letters", "").DeadLetters), 2)
}

func removedRecordsShowAsALoss(w *world) {
	w.create(w.errorTopic, 1)
	batches, group := w.batcher(w.errorTopic), w.group("error-handling-service")
	batches.write(0, "a", "b")
	_, stop := w.stoppableInstance()
	w.awaitIntake()
	stop()
	batches.write(0, "gone", "gone", "gone")
	batches.write(0, "c")
	w.ok(w.admin.DeleteRecords(w.errorTopic, map[int32]int64{0: 5}))
	handler, stop := w.stoppableInstance()
	instance := w.api(handler)
	w.awaitIntake()
	w.equal("stored and lost", [][]string{w.storedValues(), instance.losses()}, [][]string{{"a", "b", "c"}, {"removed 0 2 4 3"}})
	instance.awaitMetric(`eh_intake_skipped_offsets_total{cause="removed"} 3`)
	instance.awaitMetric(`eh_intake_open_losses{cause="removed"} 1`)
	w.equal("the overview", ask[operator.Overview](instance, "GET /overview", "").OpenLosses, 1)

	for range 2 {
		instance.expect(http.StatusNoContent, fmt.Sprintf("POST /intake/losses/%s/acknowledge", instance.intake().Losses[0].ID), "")
	}
	instance.awaitMetric(`eh_intake_open_losses{cause="removed"} 0`)
	audit := ask[operator.AuditPage](instance, "GET /audit", "").Entries
	w.equal("the audit trail", []any{len(audit), strings.HasPrefix(audit[0].Detail, "removed offsets 2 to 4")}, []any{1, true})

	// An outage long enough for retention can also cost the group its offsets.
	stop()
	batches.write(0, "gone")
	w.ok(w.admin.DeleteRecords(w.errorTopic, map[int32]int64{0: 7}))
	w.ok(w.admin.DeleteConsumerGroup(group))
	instance = w.api(w.instance())
	w.awaitIntake()
	w.equal("lost", instance.losses(), []string{"removed 0 6 6 1", "removed 0 2 4 3"})
	w.advance(31 * 24 * time.Hour)
	w.equal("lost, a month later", instance.losses(), []string(nil))
}
