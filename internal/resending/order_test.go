package resending

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/testkit/fakebroker"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
)

type orderBench struct{ senderBench }

func newOrderBench(t *testing.T, service resend.Service) orderBench {
	b := orderBench{newSenderBench(t)}
	service.Name, service.Ordered = cmp.Or(service.Name, "billing"), true
	b.fake.Create("retries", fakebroker.Topic{})
	b.connect(b.fake, service)
	return b
}

// fail writes a message, and stores billing's failure on it.
func (b orderBench) fail(key, value string, changes ...func(*es.Error)) uuid.UUID {
	return b.due(b.produce(key, value), append(changes, keyed)...)
}

func keyed(e *es.Error) { e.Keys.RecordKey = identity.RecordKey(e.Event.Key) }

func (b orderBench) load(id uuid.UUID) es.Error {
	b.Helper()
	found, err := b.store.Find(b.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, id)}, Content: true})
	b.ok(err)
	return found[0]
}

// sends runs the job, and compares the values of all resends so far. A star marks one that says it is the first of its key.
func (b orderBench) sends(want ...string) {
	b.Helper()
	b.ok(b.SendDue(b.Context()))
	var got []string
	for _, record := range slices.Concat(b.resends(), b.fake.Records("retries")) {
		_, mark := identity.RemoveResendMark(record)
		got = append(got, string(record.Value)+map[bool]string{true: "*"}[mark.First])
	}
	if !slices.Equal(got, want) {
		b.Errorf("sent %q, want %q", got, want)
	}
}

func (b orderBench) change(id uuid.UUID, change func(*es.Error)) {
	b.Helper()
	e := b.load(id)
	change(&e)
	_, err := b.store.Update(b.Context(), p.Batch{Errors: []es.Error{e}})
	b.ok(err)
	b.Wake(b.Context(), []es.Error{e})
}

func (b orderBench) conclude(id uuid.UUID, outcome es.Outcome) {
	b.change(id, func(e *es.Error) { e.Resend.Outcome = outcome })
}

// failAgain returns the error that the resend fails as.
func (b orderBench) failAgain(id uuid.UUID) uuid.UUID {
	e := b.load(id)
	next := b.due(b.fake.Records(e.Resend.Topic)[e.Resend.Offset], keyed, func(next *es.Error) {
		next.FirstID, next.PreviousID, next.FirstOffset, next.Failure = e.FirstID, e.ID, e.FirstOffset, e.Failure
		next.Event.Record, _ = identity.RemoveResendMark(next.Event.Record)
	})
	b.conclude(id, es.OutcomeFailedAgain)
	return next
}

func TestOnlyAResendThatWouldUndoANewerMessageIsStopped(t *testing.T) {
	for name, c := range map[string]struct {
		after     func(orderBench)
		overtaken int64
		reason    string
	}{
		"nothing newer":  {func(b orderBench) { b.produce("other", "new") }, 0, ""},
		"a newer record": {func(b orderBench) { b.produce("k", "new") }, 1, "It was overtaken"},
		"an equal one":   {func(b orderBench) { b.produce("k", "old") }, 1, "It was overtaken"},
		"one that failed too, then one that did not": {func(b orderBench) { b.fail("k", "new"); b.produce("k", "newest") }, 2, "offset 2"},
		"one that another service failed on": {func(b orderBench) {
			b.fail("k", "new", func(e *es.Error) { e.Failure.Service, e.State = "mail", es.Permanent })
		}, 1, "It was overtaken"},
		"one that failed too and was closed": {func(b orderBench) {
			b.fail("k", "new", func(e *es.Error) { e.State = es.Deleted })
		}, 0, ""},
		"one that failed too and went ahead": {func(b orderBench) {
			b.fail("k", "new", func(e *es.Error) {
				e.State, e.Resend = es.PermanentRetried, es.Resend{SentAt: b.now, Outcome: es.OutcomeConsumed}
			})
		}, 1, "It was overtaken"},
		"another service's resend": {func(b orderBench) {
			forMail := identity.ResendMark{TargetService: "mail"}.Add(es.Record{Topic: "orders", Key: []byte("k")})
			b.fake.Send(b.Context(), "orders", []es.Record{forMail})
		}, 0, ""},
		"one that another group of the service failed on": {func(b orderBench) {
			b.fail("k", "new", func(e *es.Error) { e.Failure.ConsumerGroup, e.State = "billing-2", es.Deleted })
		}, 1, "It was overtaken"},
		"a gap that retention has left": {func(b orderBench) { b.fake.Expire("orders", 1) }, 0, "it is unknown whether"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newOrderBench(t, resend.Service{})
			id := b.fail("k", "old")
			c.after(b)
			state := map[bool]es.State{true: es.TemporaryRetried, false: es.SendToManualTask}[c.reason == ""]
			if e := b.sendDue(id, state, c.reason); e.OvertakenBy != c.overtaken {
				t.Errorf("overtaken by %d, want %d", e.OvertakenBy, c.overtaken)
			}
		})
	}
}

func TestWhereOrderCannotBeCheckedNothingIsSent(t *testing.T) {
	b := newOrderBench(t, resend.Service{})
	unplaced := b.fail("a", "v", func(e *es.Error) { e.Event.Partition, e.Event.Offset, e.FirstOffset = -1, -1, -1 })
	b.sendDue(unplaced, es.SendToManualTask, "names no partition and offset")
	id := b.fail("b", "v")
	b.fake.Fail(fakebroker.ErrDown)
	b.sendDue(id, es.TemporaryRetryPending, "down")
}

func TestANewerMessageGetsItsSettleTimeToFailToo(t *testing.T) {
	b := newOrderBench(t, resend.Service{SettleTime: time.Minute})
	b.now = time.Now()
	b.fail("k", "old")
	newer := b.produce("k", "new")
	b.now = newer.Timestamp.Add(time.Second)
	b.sends()
	b.due(newer, keyed)
	b.now = b.now.Add(time.Minute)
	b.sends("old")
}

func TestAKeysFailuresTakeTurns(t *testing.T) {
	for _, retryTopic := range []string{"", "retries"} {
		b := newOrderBench(t, resend.Service{RetryTopic: retryTopic})
		first, second := b.fail("k", "1"), b.fail("k", "2")
		third := b.fail("k", "3")
		b.fail("other", "x")
		b.sends("1", "x")
		first = b.failAgain(first)
		b.sends("1", "x", "1")
		if e := b.load(second); e.Setback != (es.Setback{Reason: Behind}) || e.State != es.TemporaryRetryPending {
			t.Errorf("the second is %s, with %+v", e.State, e.Setback)
		}
		b.conclude(first, es.OutcomeConsumed)
		b.sends("1", "x", "1", "2")
		second = b.failAgain(second)
		b.change(second, func(e *es.Error) { b.ok(e.Apply(es.Closed, b.now)) })
		b.sends("1", "x", "1", "2", "3")
		if e := b.load(third); e.Retries != 0 || e.Setback.Count != 0 {
			t.Errorf("the third has spent something: %+v", e)
		}
	}
}

func TestATurnComesEvenIfNobodyWakesIt(t *testing.T) {
	const minute = time.Minute
	for waited, late := range map[time.Duration]time.Duration{0: minute, 3 * minute: 3 * minute, time.Hour: 10 * minute} {
		b := newOrderBench(t, resend.Service{})
		first := b.fail("k", "1")
		b.fail("k", "2")
		b.pass(waited)
		b.sends("1")
		e := b.load(first)
		e.Resend.Outcome = es.OutcomeConsumed
		_, err := b.store.Update(t.Context(), p.Batch{Errors: []es.Error{e}})
		b.ok(err)
		b.pass(late - time.Second)
		b.sends("1")
		b.pass(time.Second)
		b.sends("1", "2")
	}
}

func TestAFailureBehindAnUnknownOutcomeGoesToAnOperator(t *testing.T) {
	b := newOrderBench(t, resend.Service{})
	first, second := b.fail("k", "1"), b.fail("k", "2")
	b.sends("1")
	b.conclude(first, es.OutcomeUnknown)
	b.sends("1")
	if e := b.load(second); !strings.Contains(e.Escalation, "unknown whether that was consumed") {
		t.Errorf("it is %s: %s", e.State, e.Escalation)
	}
}

func TestWaitingMessagesFollowTheirFailureTogether(t *testing.T) {
	b := newOrderBench(t, resend.Service{Name: "mail"}) // a consumer that keeps the order needs no setting
	placed := func(e *es.Error) { e.Failure.Order = identity.Place{Offset: e.Event.Offset}.String() }
	waiting := func(e *es.Error) { e.Failure.Code = es.CodeWaiting }
	failed := b.fail("k", "1", placed)
	second, third := b.fail("k", "2", placed, waiting), b.fail("k", "3", placed, waiting)
	b.sends("1*")
	b.conclude(failed, es.OutcomeConsumed)
	b.sends("1*", "2*", "3")
	b.now = b.now.Add(time.Second)
	b.fail("k", "4", placed, waiting)
	b.sends("1*", "2*", "3", "4")

	// The consumer reports one again that came out of turn.
	b.failAgain(third)
	b.sends("1*", "2*", "3", "4")
	b.conclude(second, es.OutcomeConsumed)
	b.sends("1*", "2*", "3", "4", "3*")
}

func TestAResendOfANewerMessageCountsBeforeItIsRecorded(t *testing.T) {
	b := newOrderBench(t, resend.Service{})
	old := b.fail("k", "1")
	newer := b.load(b.fail("k", "2", func(e *es.Error) { e.State = es.Permanent }))
	b.fake.Send(t.Context(), "orders", []es.Record{b.Marked(Message{Error: newer, Record: newer.Event.Record})})
	b.sends("2")
	if by := b.load(old).OvertakenBy; by != 2 {
		t.Errorf("overtaken by %d", by)
	}
}

func TestAnOldErrorDoesNotStopTheSearchForARecentOne(t *testing.T) {
	b := newOrderBench(t, resend.Service{})
	old := b.fail("a", "old")
	b.fake.Send(t.Context(), "orders", slices.Repeat([]es.Record{{Value: make([]byte, scanBytes/2)}}, 3))
	b.fail("b", "recent")
	b.sends("recent")
	if why := b.load(old).Escalation; !strings.Contains(why, "more has been written") {
		t.Errorf("the old one: %s", why)
	}
}

func placedAndWaiting(e *es.Error) {
	e.Failure.Order, e.Failure.Code = identity.Place{Offset: e.Event.Offset}.String(), es.CodeWaiting
	e.GroupID = identity.WaitingGroup("billing")
}

func TestAWaitingMessageIsFirstOnlyOnceEarlierReportsHaveHadTheirTime(t *testing.T) {
	b := newOrderBench(t, resend.Service{SettleTime: time.Minute})
	b.fail("k", "2", placedAndWaiting)
	b.fail("k", "3", placedAndWaiting)
	b.sends()
	b.now = b.now.Add(time.Minute)
	b.sends("2*", "3")
}

func TestMessagesBehindAFailureAreNotReadAgainAndGoWhenItIsClosed(t *testing.T) {
	const n = 3 * batchSize
	b := newOrderBench(t, resend.Service{Name: "mail"})
	reopened := b.fail("k", "1", func(e *es.Error) { e.State = es.Permanent })
	for range n {
		b.fail("k", "waits", placedAndWaiting)
	}
	store := countingStore{b.store, &atomic.Int64{}, &atomic.Int64{}}
	b.Store = store
	b.sends()
	if rows := store.rows.Load(); rows > 10 {
		t.Errorf("%d rows were read", rows)
	}
	b.change(reopened, func(e *es.Error) { b.ok(e.Apply(es.Closed, b.now)) })
	b.sends(append([]string{"waits*"}, slices.Repeat([]string{"waits"}, n-1)...)...)
}

func TestAMessageBehindALeasedOneIsPutOffOnce(t *testing.T) {
	b := newOrderBench(t, resend.Service{})
	leased, behind := b.fail("k", "1", placedAndWaiting), b.fail("k", "2", placedAndWaiting)
	_, err := b.store.Lease(t.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, leased)}}, time.Hour)
	b.ok(err)
	b.sends()
	if e := b.load(behind); e.Version != 1 {
		t.Errorf("it was changed %d times", e.Version)
	}
}

// countingStore counts the queries for errors, and their rows.
type countingStore struct {
	Store
	finds, rows *atomic.Int64
}

func (s countingStore) Find(ctx context.Context, query p.Query) ([]es.Error, error) {
	s.finds.Add(1)
	errs, err := s.Store.Find(ctx, query)
	s.rows.Add(int64(len(errs)))
	return errs, err
}

func TestAServiceWithoutOrderPaysNothing(t *testing.T) {
	b := newOrderBench(t, resend.Service{Name: "mail"})
	store := countingStore{b.store, &atomic.Int64{}, &atomic.Int64{}}
	b.Store, b.Preflight.store = store, store
	b.fail("k", "1")
	b.fail("k", "2")
	b.produce("k", "3")
	b.sends("1", "2")
	if n := store.finds.Load(); n > 0 {
		t.Errorf("%d queries for errors", n)
	}
}
