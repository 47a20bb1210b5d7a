package scenario

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/persistence"
)

const resendAtOnce = `{"action": "resend", "rate": 0}`

// sentOnce checks that the topic holds n records, all with different values.
func (w *world) sentOnce(topic string, n int) {
	w.Helper()
	records, values := w.read(topic), map[string]bool{}
	for _, r := range records {
		values[string(r.Value)] = true
	}
	w.equal("records, and different ones", []int{len(records), len(values)}, []int{n, n})
}

func bulkClickAndSchedulerSendOnce(w *world) {
	const n = 200
	orders := w.topic("orders", 1)
	first, second := w.serve(ehs.WithLockProvider(noLocks{}))
	w.produce(w.errorTopic, numbered(n, orders)...)
	errs := w.awaitState(n, es.TemporaryRetryPending)
	op := first.draft("", "resend")
	var clicks sync.WaitGroup
	for i, e := range errs[:20] {
		clicks.Go(func() {
			if status, answer := []api{first, second}[i%2].try("POST "+at(e, "/resend"), ""); status != http.StatusConflict {
				w.equal("a click: "+answer, status, http.StatusNoContent)
			}
		})
	}
	second.command(op, "start", `{"rate": 200}`)
	w.advance(time.Hour)
	clicks.Wait()
	got := first.finish(op)
	w.equal("total, and done or skipped", []int{got.total, got.done + got.skipped}, []int{n, n})
	w.awaitState(n, es.TemporaryRetried)
	w.sentOnce(orders, n)
}

func deletedTopicFailsOnlyItsItemOfABulkResend(w *world) {
	orders, gone := w.topic("orders", 1), w.topic("gone", 1)
	w.ok(w.admin.DeleteTopic(gone))
	exists := func() bool {
		topics, err := w.admin.ListTopics()
		_, listed := topics[gone]
		return listed || err != nil
	}
	w.await("the deletion", func() bool { return !exists() })
	a, _ := w.serve()
	w.produce(w.errorTopic, slices.Insert(numbered(999, orders), 300, report(gone, "v"))...)
	lost := w.awaitState(1000, es.TemporaryRetryPending)[300]
	op := a.begin("", resendAtOnce)
	w.equal("counts", a.finish(op), counts{total: 1000, done: 999, failed: 1})
	item := ask[operator.ItemPage](a, "GET /operations/"+op.ID.String()+"/items", "").Items[0]
	w.equal("the failed item", item.ErrorID, lost.ID)
	w.contains("its reason", item.Reason, gone)
	w.sentOnce(orders, 999)
	w.equal("the topic was created", exists(), false)
}

func operationIgnoresErrorsThatCameLater(w *world) {
	orders := w.topic("orders", 1)
	a, _ := w.serve()
	reports := numbered(5100, orders)
	w.produce(w.errorTopic, reports[:100]...)
	w.awaitState(100, es.TemporaryRetryPending)
	op := a.begin("service=billing", `{"action": "resend", "rate": 1}`)
	w.produce(w.errorTopic, reports[100:]...)
	w.awaitIntake()
	if status, _ := a.try("POST /operations/"+op.ID.String()+"/pause", ""); status == http.StatusOK { // unless it has finished
		a.command(op, "resume", `{"rate": 0}`)
	}
	w.equal("counts", a.finish(op), counts{total: 100, done: 100})
	w.sentOnce(orders, 100)
	w.equal("a set that takes several steps to collect", a.finish(a.begin("", `{"action": "close", "reason": "obsolete"}`)),
		counts{total: 5000, done: 5000})
}

func keysAreResentInOffsetOrder(w *world) {
	const n = 600
	orders := w.topic("orders", 2)
	a, _ := w.serve()
	var reports []es.Record
	for i, offset := range rand.Perm(n) {
		r := report(orders, fmt.Sprintf("%03d", offset), fmt.Sprint("ehs-partition=", offset%2), fmt.Sprint("ehs-offset=", offset))
		r.Key, r.Partition = fmt.Append(nil, offset%6), int32(i%2)
		reports = append(reports, r)
	}
	w.produce(w.errorTopic, reports...)
	w.awaitState(n, es.TemporaryRetryPending)
	w.equal("counts", a.finish(a.begin("", `{"action": "resend", "rate": 1000}`)), counts{total: n, done: n})
	byKey := map[string][]string{}
	for _, r := range w.read(orders) {
		byKey[string(r.Key)] = append(byKey[string(r.Key)], string(r.Value))
	}
	for key, offsets := range byKey {
		w.equal("the number and order of key "+key, []any{len(offsets), slices.IsSorted(offsets)}, []any{n / 6, true})
	}
}

func operationsPauseResumeAndCancel(w *world) {
	const n = 400
	orders, refunds := w.topic("orders", 1), w.topic("refunds", 1)
	first, second := w.serve()
	w.produce(w.errorTopic, append(numbered(n, orders), numbered(n, refunds)...)...)
	w.awaitState(2*n, es.TemporaryRetryPending)
	begun := func(op operator.Operation) bool { return op.Done > 0 }
	paused := first.awaitOperation(first.begin("topic="+orders, `{"action": "resend", "rate": 4}`), begun)
	cancelled := first.awaitOperation(first.begin("topic="+refunds, `{"action": "resend", "rate": 4}`), begun)
	second.command(paused, "pause", "")
	second.command(cancelled, "cancel", "")
	second.expect(http.StatusConflict, "POST /operations/"+paused.ID.String()+"/pause", "")
	second.expect(http.StatusConflict, "POST /operations/"+cancelled.ID.String()+"/resume", "")
	before := []int64{w.ends(orders)[0], w.ends(refunds)[0]}

	// In the time that another operation takes, only the message that was under way may go.
	others := w.topic("others", 1)
	w.produce(w.errorTopic, numbered(5, others)...)
	w.awaitIntake()
	first.finish(first.begin("topic="+others, `{"action": "resend", "rate": 4}`))
	w.equal("still sending", []bool{w.ends(orders)[0] > before[0]+1, w.ends(refunds)[0] > before[1]+1}, []bool{false, false})

	first.command(paused, "resume", `{"rate": 0}`)
	w.equal("counts", first.finish(paused), counts{total: n, done: n})
	w.sentOnce(orders, n)
	cancelled = first.awaitOperation(cancelled, func(op operator.Operation) bool { return int64(op.Done) == w.ends(refunds)[0] })
	w.equal("the cancelled one", []any{cancelled.State, w.count(persistence.Is(persistence.State, es.TemporaryRetryPending))},
		[]any{es.OperationCancelled, n - cancelled.Done})
}

// progressLosingStore loses an operation's progress from its second batch on, as an instance that dies does.
type progressLosingStore struct {
	persistence.Store
	losses *atomic.Int64
}

func (s progressLosingStore) SaveOperation(ctx context.Context, change persistence.OperationChange) (bool, error) {
	if len(change.Items) > 0 && change.Operation.Done > len(change.Items) {
		s.losses.Add(1)
		return false, errors.New("killed")
	}
	return s.Store.SaveOperation(ctx, change)
}

func operationsOutliveTheirInstance(w *world) {
	const n = 120
	orders := w.topic("orders", 1)
	w.create(w.errorTopic, 1)
	w.produce(w.errorTopic, numbered(n, orders)...)
	for _, action := range []string{"close", "reopen", "resend"} {
		store := progressLosingStore{w.open(), &atomic.Int64{}}
		handler, stop := w.stoppableInstance(ehs.WithStore(store))
		w.await("the errors", func() bool { return w.count() >= n })
		op := w.api(handler).begin("", fmt.Sprintf(`{"action": %q, "reason": "on request", "rate": 200}`, action))
		w.await("a batch that is not noted", func() bool { return store.losses.Load() > 0 })
		stop()
		handler, stop = w.stoppableInstance()
		w.equal(action, w.api(handler).finish(op), counts{total: n, done: n})
		stop()
	}
	w.sentOnce(orders, n)
	w.equal("errors", w.count(), 2*n)
}
