package resending

import (
	"context"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/metrics"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
	"github.com/ehs/ehs/resend"
)

// gateBench is a gate whose clock stands still, and one group.
type gateBench struct {
	*testing.T
	*Gate
	store p.Store
	now   time.Time
	group DueGroup
}

func newGateBench(t *testing.T) *gateBench {
	store, err := sqlite.Open(p.Config{URL: "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")})
	b := &gateBench{T: t, store: store, now: time.Unix(1_800_000_000, 0), group: DueGroup{ID: uuid.New(), Service: "billing"}}
	b.ok(err)
	t.Cleanup(func() { _ = store.Close() })
	b.ok(store.Migrate(t.Context()))
	b.Gate = &Gate{
		Store: store, Strategy: resend.Backoff{Policy: resend.Policy{Delay: time.Minute, Jitter: resend.None}},
		Limit: 24 * time.Hour, Now: func() time.Time { return b.now }, Metrics: metrics.New(), Log: zap.NewNop(),
	}
	return b
}

func (b *gateBench) ok(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// add stores n errors that are due or, given an outcome, were resent just now.
func (b *gateBench) add(n int, outcome es.Outcome) {
	batch := p.Batch{Groups: []es.Group{{ID: b.group.ID, CreatedAt: b.now}}}
	for range n {
		id := uuid.Must(uuid.NewV7())
		e := es.Error{ID: id, FirstID: id, GroupID: b.group.ID, State: es.TemporaryRetryPending, CreatedAt: b.now, DueAt: b.now}
		e.Keys.Report, e.Failure.Service, e.Failure.FailedAt = id, b.group.Service, b.now
		if outcome != "" {
			b.resend(&e, outcome)
		}
		batch.Errors = append(batch.Errors, e)
	}
	_, err := b.store.Add(b.Context(), batch)
	b.ok(err)
}

func (b *gateBench) resend(e *es.Error, outcome es.Outcome) {
	b.ok(e.Apply(es.Resent, b.now))
	e.Resend = es.Resend{SentAt: b.now, Topic: "orders", ConsumerGroup: "billing", Outcome: outcome}
}

func (b *gateBench) pass(d time.Duration) { b.now = b.now.Add(d) }

func (b *gateBench) wantRoom(when string, want int) {
	b.Helper()
	room, err := b.Room(b.Context(), []DueGroup{b.group})
	b.ok(err)
	if room[b.group] != want {
		b.Errorf("%s: room for %d, want %d", when, room[b.group], want)
	}
}

func (b *gateBench) held() (Hold, bool) {
	holds, err := LoadHolds(b.Context(), b.store)
	b.ok(err)
	hold, held := holds.Holds[b.group.ID]
	return hold, held
}

func (b *gateBench) outage(pending int) {
	b.add(failuresToHold, es.OutcomeFailedAgain)
	b.add(pending, "")
	b.wantRoom("in an outage", 0)
}

// reviews reviews n times, and lets fate have its way with each probe.
func (b *gateBench) reviews(n int, fate func(*es.Error)) {
	for range n {
		b.ok(b.Review(b.Context(), func(ctx context.Context, id uuid.UUID) error {
			errs, err := b.store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, id)}})
			if err == nil {
				fate(&errs[0])
				_, err = b.store.Update(ctx, p.Batch{Errors: errs})
			}
			return err
		}))
	}
}

func (b *gateBench) ending(outcome es.Outcome) func(*es.Error) {
	return func(e *es.Error) { b.resend(e, outcome) }
}

func (b *gateBench) wantPending(want int) {
	b.Helper()
	tallies, err := b.store.Count(b.Context(), p.CountQuery{Filter: pending(b.group.ID)})
	b.ok(err)
	if _, held := b.held(); held || int(tallies[0].Count) != want {
		b.Errorf("%d are pending, want %d; still held: %v", tallies[0].Count, want, held)
	}
}

func TestWhatWorkedBeforeAFailureDoesNotVouchForIt(t *testing.T) {
	b := newGateBench(t)
	b.add(200, es.OutcomeConsumed)
	b.pass(time.Minute)
	b.add(1, "")
	b.wantRoom("after a healthy hour", initialWindow)
	b.add(50, es.OutcomeConsumed)
	b.wantRoom("once later ones have worked", growth*50)
}

func TestOneUnknownOutcomeDoesNotPreventAHold(t *testing.T) {
	b := newGateBench(t)
	b.add(1, es.OutcomeUnknown)
	b.outage(1)
}

func TestTheWindowGrowsUnderALongSettleTime(t *testing.T) {
	b := newGateBench(t)
	b.group.Settle = 2 * evidenceTime
	b.add(1, "")
	b.add(initialWindow, es.OutcomeConsumed)
	b.pass(2 * evidenceTime)
	b.wantRoom("once they have settled", growth*initialWindow)
}

func TestAConsumerThatNeverCommitsGetsItsResends(t *testing.T) {
	b := newGateBench(t)
	b.add(initialWindow, es.OutcomeWaiting)
	b.wantRoom("at first", 0)
	b.pass(10 * time.Minute)
	b.wantRoom("later", Unlimited)
}

func TestProbesThatAreNotSentDoNotLengthenTheBackOff(t *testing.T) {
	b := newGateBench(t)
	b.outage(10)
	b.pass(time.Minute)
	left := 5
	b.reviews(20, func(e *es.Error) {
		left--
		if left >= 0 {
			_ = e.Apply(es.Escalated, b.now) // as a stale record is
		} else {
			b.resend(e, es.OutcomeFailedAgain)
		}
	})
	if hold, _ := b.held(); left != -1 || hold.Probes != 1 || hold.NextProbe.Sub(b.now) != 2*time.Minute {
		t.Errorf("after %d tries: %+v", 5-left, hold)
	}
}

func TestAHoldThatRunsOutProbesOnceMore(t *testing.T) {
	for outcome, pending := range map[es.Outcome]int{es.OutcomeConsumed: 4, es.OutcomeFailedAgain: 0, es.OutcomeWaiting: 0} {
		t.Run(string(outcome), func(t *testing.T) {
			b := newGateBench(t)
			b.outage(5)
			b.pass(2 * b.Limit) // as under a pause, or with every instance down
			b.reviews(3, b.ending(outcome))
			b.pass(evidenceTime)
			b.reviews(1, b.ending(outcome))
			b.wantPending(pending)
		})
	}
}

func TestAProbeThatHangsHoldsUpNoOther(t *testing.T) {
	b := newGateBench(t)
	b.outage(1)
	b.group.ID = uuid.New()
	b.outage(1)
	b.reviews(1, nil)
	b.pass(time.Minute)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var probes atomic.Int32
	_ = b.Review(ctx, func(ctx context.Context, _ uuid.UUID) error {
		if probes.Add(1) == 2 {
			cancel()
		}
		<-ctx.Done()
		return nil
	})
	if probes.Load() != 2 {
		t.Errorf("%d probes were under way, want 2", probes.Load())
	}
}

func TestTheStrategyGetsAWholeErrorDuringAHold(t *testing.T) {
	b := newGateBench(t)
	long := es.Error{ID: uuid.New(), GroupID: b.group.ID, State: es.TemporaryRetryPending, DueAt: b.now.Add(-time.Hour)}
	long.Failure.Message, long.Failure.StackTrace, long.Event.Value = strings.Repeat("m", 2*p.BriefText), "trace", []byte("value")
	_, err := b.store.Add(t.Context(), p.Batch{Errors: []es.Error{long}})
	b.ok(err)
	var seen es.Error
	b.Strategy = resend.StrategyFunc(func(_ context.Context, e es.Error) resend.Decision {
		seen = e
		return resend.Decision{}
	})
	b.outage(10)
	b.reviews(1, b.ending(es.OutcomeFailedAgain))
	if seen.Failure.Message != long.Failure.Message || seen.Failure.StackTrace != "trace" || string(seen.Event.Value) != "value" {
		t.Errorf("got %d bytes of text, trace %q, value %q", len(seen.Failure.Message), seen.Failure.StackTrace, seen.Event.Value)
	}
}
