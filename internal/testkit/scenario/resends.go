package scenario

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
)

func escalatesAfterExactlyTheRetries(w *world) {
	orders, billing := w.topic("orders", 3), failing(1000)
	w.start(retries(4, time.Nanosecond))
	w.service("billing", orders, billing.handle)
	w.produce(orders, es.Record{Partition: 2, Value: []byte(secret)})
	last := w.awaitState(1, es.Permanent)[0]
	earlier := w.awaitState(4, es.TemporaryRetried)
	w.equal("the last error", []any{last.Attempt, last.FirstID, last.PreviousID, last.Escalation},
		[]any{5, earlier[0].ID, earlier[3].ID, "It still failed after 4 retries."})
	w.equal("handler calls and records", []any{len(billing.all()), w.ends(orders)}, []any{5, []int64{0, 0, 5}})

	w.ok(w.operator().Resend(w.Context(), last.ID))
	w.awaitState(1, es.PermanentRetried)
	w.equal("attempts once an operator's resend has had its own retries", w.awaitState(1, es.Permanent)[0].Attempt, 10)
}

func manyRetriesDoNotGrowTheRecord(w *world) {
	orders, original := w.topic("orders", 1), es.Record{
		Key: []byte("k"), Value: []byte("v"), Headers: []es.Header{{Key: "a", Value: []byte("1")}},
	}
	n := w.size(40, 300)
	backoff := resend.Backoff{Policy: resend.Policy{MaxRetries: n}}
	w.start(quickResends, ehs.WithResendingStrategy(resend.StrategyFunc(func(ctx context.Context, e es.Error) resend.Decision {
		decision := backoff.Decide(ctx, e)
		if decision.Resend && (decision.Delay <= 0 || decision.Delay > 24*time.Hour) {
			w.Errorf("attempt %d waits %s", e.Attempt, decision.Delay)
		}
		return resend.Decision{Resend: decision.Resend}
	})))
	w.service("billing", orders, failing(1000).handle)
	w.produce(orders, original)
	last := w.awaitState(1, es.Permanent)[0]
	w.equal("the last error", []any{last.Attempt, content(last.Event.Record)}, []any{n + 1, original})
	onTopic := w.read(orders)
	w.equal("records", len(onTopic), n+1)
	for _, r := range onTopic[1:] {
		w.equal("headers and size", [2]int{len(r.Headers), r.Size()}, [2]int{7, onTopic[1].Size()})
	}
}

func attemptsAreLinkedWithoutAResendID(w *world) {
	orders := w.topic("orders", 1)
	w.start(retries(1, time.Nanosecond))
	w.produce(w.errorTopic, report(orders, "first form", "ehs-message-id=m1", "ehs-service=by-id"),
		report(orders, "v", "ehs-service=by-content"))
	w.produce(w.errorTopic, report(orders, "v", "ehs-service=by-position"), report(orders, "v", "ehs-service=by-position", "ehs-code=twin"))
	first := w.awaitState(4, es.TemporaryRetried)
	w.produce(w.errorTopic,
		report(orders, "second form", "ehs-message-id=m1", "ehs-service=by-id"),
		report(orders, "v", "ehs-service=by-content"),
		report(orders, "v", "ehs-service=by-position", "ehs-partition=0", fmt.Sprint("ehs-offset=", first[2].Resend.Offset)),
		report(orders, "v", "ehs-service=another", "ehs-resend-id="+first[0].ID.String()))
	last := w.awaitState(4, es.Permanent)
	for i, e := range last[:3] {
		w.equal("the resend that "+e.Failure.Service+" answers", e.PreviousID, first[i].ID)
	}
	w.equal("attempt and retries of another service", [2]int{last[3].Attempt, last[3].Retries}, [2]int{1, 1})
}

func sameBytesAtANewOffsetAreANewMessage(w *world) {
	orders, heartbeat := w.topic("orders", 1), es.Record{Value: []byte("tick")}
	w.start(retries(1, time.Nanosecond))
	w.service("billing", orders, failing(1000).handle)
	for round := 1; round <= 2; round++ {
		w.produce(orders, heartbeat)
		w.awaitState(round, es.Permanent)
		w.awaitState(round, es.TemporaryRetried)
	}
	w.equal("records", w.ends(orders), []int64{4})
}

func refusedResendDoesNotFailItsBatch(w *world) {
	orders := w.topic("orders", 1, "max.message.bytes=20000")
	w.start()
	for i := range 40 {
		size := 2000 + i // together they are too large as well
		if i == 17 {
			size = 30_000
		}
		w.produce(w.errorTopic, report(orders, string(randomBytes(size))))
	}
	w.awaitState(40, es.TemporaryRetryPending)
	w.advance(time.Hour)
	for _, e := range w.awaitState(39, es.TemporaryRetried) {
		w.equal("version after one update", e.Version, int64(1))
	}
	w.await("a refusal", func() bool { return w.awaitState(1, es.TemporaryRetryPending)[0].Setback.Count > 0 })
	refused := w.awaitState(1, es.TemporaryRetryPending)[0]
	w.equal("size and attempt", [2]int{len(refused.Event.Value), refused.Attempt}, [2]int{30_000, 1})
	w.contains("setback", refused.Setback.Reason, "max.message.bytes")
	w.equal("records", w.ends(orders), []int64{39})
}

func missingTopicHoldsUpNoOther(w *world) {
	orders, late, never := w.topic("orders", 1), w.system+"-late", w.system+"-never"
	w.start(retries(1, time.Nanosecond))
	w.produce(w.errorTopic, report(late, "v"), report(never, "v"), report(orders, "v"))
	w.equal("resent", w.awaitState(1, es.TemporaryRetried)[0].Event.Topic, orders)
	w.await("both refusals", func() bool {
		errs := w.awaitState(2, es.TemporaryRetryPending)
		return errs[0].Setback.Count > 0 && errs[1].Setback.Count > 0
	})
	w.create(late, 1)
	w.advance(30 * time.Minute)
	w.awaitState(2, es.TemporaryRetried)
	w.awaitState(1, es.TemporaryRetryPending)
	w.advance(30 * time.Minute)
	w.contains("escalation", w.awaitState(1, es.Permanent)[0].Escalation, never)
	topics, err := w.admin.ListTopics()
	w.ok(err)
	_, created := topics[never]
	w.equal("the topic was created", created, false)
}

func forbiddenOriginIsNeverResent(w *world) {
	payroll := w.topic("payroll", 1)
	w.start(retries(3, time.Nanosecond), ehs.WithAllowedTopics("*-orders", "*-messageprocessing-*", "_*"))
	origins := []string{w.errorTopic, w.deadLetterTopic, "__consumer_offsets", payroll, "no topic-orders"}
	for _, origin := range origins {
		w.produce(w.errorTopic, report(origin, "v"))
	}
	for i, e := range w.awaitState(len(origins), es.Permanent) {
		w.contains("escalation", e.Escalation, origins[i])
	}
	w.equal("records", [][]int64{w.ends(w.errorTopic), w.ends(w.deadLetterTopic), w.ends(payroll)}, [][]int64{{5, 0}, {0}, {0}})
}

// noLocks lets every instance run every job at once.
type noLocks struct{}

func (noLocks) Acquire(context.Context, persistence.Lock) (bool, error) { return true, nil }
func (noLocks) Release(context.Context, persistence.Lock) error         { return nil }

func racingSendersSendOnce(w *world) {
	const n = 200
	orders, actions := w.topic("orders", 1), w.operator()
	w.start(ehs.WithLockProvider(noLocks{}))
	for i := range n {
		w.produce(w.errorTopic, report(orders, fmt.Sprint(i)))
	}
	errs := w.awaitState(n, es.TemporaryRetryPending)
	w.advance(time.Hour)
	var clicks sync.WaitGroup
	for _, e := range errs[:20] {
		clicks.Go(func() {
			if err := actions.Resend(w.Context(), e.ID); !isConflict(err) {
				w.equal("a click", err, nil)
			}
		})
	}
	clicks.Wait()
	w.awaitState(n, es.TemporaryRetried)
	w.equal("records", w.ends(orders), []int64{n})
}

// pausingStore calls a hook after a send, before the send is stored.
type pausingStore struct {
	persistence.Store
	beforeUpdate func()
}

func (s pausingStore) Update(ctx context.Context, batch persistence.Batch) ([]uuid.UUID, error) {
	s.beforeUpdate()
	return s.Store.Update(ctx, batch)
}

func resendThroughADatabaseOutageIsSentOnce(w *world) {
	orders, sent, stopped := w.topic("orders", 1), make(chan struct{}), make(chan struct{})
	w.start(ehs.WithStore(pausingStore{w.open(), sync.OnceFunc(func() {
		close(sent)
		<-stopped
	})}))
	w.service("billing", orders, failing(2).handle)
	w.produce(orders, es.Record{Value: []byte("v")})
	first := w.awaitState(1, es.TemporaryRetryPending)[0]
	w.advance(time.Hour)
	<-sent
	second := w.awaitState(2, es.TemporaryRetryPending)[1]
	w.equal("a report that came before the send was recorded", []any{second.PreviousID, second.Retries}, []any{first.ID, 1})
	start := w.db.Stop()
	close(stopped)
	w.awaitLog("cannot record resends")
	start()
	w.awaitDatabase()
	w.awaitState(1, es.TemporaryRetried)
	w.equal("records", w.ends(orders), []int64{2})
}

func (w *world) awaitDatabase() {
	w.await("the database", func() bool { return w.store.Check(w.Context()) == nil })
}
