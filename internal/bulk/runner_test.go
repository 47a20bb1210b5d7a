package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
)

// fixture runs one operation on SQLite, in a synctest bubble. It is also the Worker.
type fixture struct {
	*testing.T
	Runner
	store p.Store
	id    uuid.UUID
	errs  []es.Error
	// apply answers Worker.Apply. By default each error is done.
	apply   func(ids []uuid.UUID) (Applied, error)
	batches [][]uuid.UUID
}

// test adds an error for each of the services, last offset first, and a confirmed operation that has yet to collect them.
func test(t *testing.T, op es.Operation, services []string, body func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, id: uuid.New(), apply: func(ids []uuid.UUID) (Applied, error) { return all(ids, es.ItemDone), nil }}
		store, err := sqlite.Open(p.Config{URL: "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")})
		f.ok(err)
		t.Cleanup(func() { _ = store.Close() })
		f.ok(store.Migrate(t.Context()))
		f.store, f.Runner = store, Runner{Store: store, Worker: f, Name: "ehs", Now: time.Now, Log: zap.NewNop()}
		for i, service := range slices.Backward(services) {
			failure := es.Failure{Service: service}
			f.errs = append(f.errs, es.Error{ID: uuid.New(), State: es.Permanent, FirstOffset: int64(i), Failure: failure})
		}
		_, err = store.Add(t.Context(), p.Batch{Errors: f.errs})
		f.ok(err)
		op.ID, op.State, op.Collection, op.CreatedAt = f.id, es.OperationCollecting, []byte{0}, time.Now()
		_, err = f.Save(t.Context(), p.OperationChange{Operation: op})
		f.ok(err)
		body(f)
	})
}

// Collect finds three errors at a time, starting with the last one of the call before.
func (f *fixture) Collect(_ context.Context, op es.Operation) (Found, error) {
	from := int(op.Collection[0])
	return Found{Errors: f.errs[from:min(from+3, len(f.errs))], MayRepeat: true, Advance: func(op *es.Operation) []es.AuditEntry {
		op.Collection = []byte{op.Collection[0] + 2}
		if from+3 >= len(f.errs) {
			op.State, op.Collection = es.OperationRunning, nil
		}
		return nil
	}}, nil
}

func (f *fixture) Apply(_ context.Context, _ es.Operation, ids []uuid.UUID) (Applied, error) {
	f.batches = append(f.batches, ids)
	return f.apply(ids)
}

func all(ids []uuid.UUID, state es.ItemState) Applied {
	applied := Applied{Results: map[uuid.UUID]Result{}}
	for _, id := range ids {
		applied.Results[id] = Result{State: state}
	}
	return applied
}

func billing(n int) []string { return slices.Repeat([]string{"billing"}, n) }

// runFor runs the operation until it stops or the time is up, and returns it.
func (f *fixture) runFor(limit time.Duration) es.Operation {
	f.Helper()
	ctx, stop := context.WithCancel(f.Context())
	defer stop()
	defer time.AfterFunc(limit, stop).Stop()
	if err := f.Runner.Run(ctx); ctx.Err() == nil {
		f.ok(err)
	}
	op, err := f.load(f.Context(), f.id)
	f.ok(err)
	return op
}

func (f *fixture) batchSizes() (sizes []int) {
	for _, batch := range f.batches {
		sizes = append(sizes, len(batch))
	}
	return sizes
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestEachErrorIsAppliedOnceInOffsetOrderAtTheRate(t *testing.T) {
	test(t, es.Operation{Rate: 8}, billing(8), func(f *fixture) {
		start := time.Now().Add(collectPatience)
		op := f.runFor(time.Hour)
		f.equal("the end", []any{op.State, op.Done, op.Total, time.Since(start)}, []any{es.OperationFinished, 8, 8, time.Second})
		want := errorIDs(itemsOf(op, f.errs))
		slices.Reverse(want)
		f.equal("the order", slices.Concat(f.batches...), want)
		f.equal("the batches", f.batchSizes(), []int{2, 2, 2, 2})
	})
}

func TestAnOperationSaysWhatItWaitsForAndGoesOn(t *testing.T) {
	test(t, es.Operation{}, billing(2), func(f *fixture) {
		for want, answer := range map[string]struct {
			Applied
			err error
		}{
			"The broker is down.":                    {Applied: Applied{Obstacle: "The broker is down."}},
			"The database failed; the log says why.": {err: errors.New("wrong password hunter2")},
			"Another sender holds the next errors.":  {},
		} {
			f.apply = func([]uuid.UUID) (Applied, error) { return answer.Applied, answer.err }
			op := f.runFor(1500 * time.Millisecond)
			f.equal("waiting", []any{op.State, op.Obstacle, processed(op)}, []any{es.OperationRunning, want, 0})
		}
		f.equal("tries, a second apart", len(f.batches), 6)
		f.apply = func(ids []uuid.UUID) (Applied, error) { return all(ids, es.ItemFailed), nil }
		op := f.runFor(time.Hour)
		f.equal("the end", []any{op.State, op.Obstacle, op.Failed}, []any{es.OperationFinished, "", 2})
	})
}

func TestWhatADeadInstanceDidCountsAsDone(t *testing.T) {
	test(t, es.Operation{}, billing(2), func(f *fixture) {
		_, err := f.store.Add(f.Context(), p.Batch{Audit: []es.AuditEntry{
			{ID: uuid.New(), ErrorID: f.errs[0].ID, OperationID: f.id, At: time.Now()},
			{ID: uuid.New(), ErrorID: f.errs[1].ID, At: time.Now()},
		}})
		f.ok(err)
		f.apply = func(ids []uuid.UUID) (Applied, error) { return all(ids, es.ItemSkipped), nil }
		op := f.runFor(time.Hour)
		f.equal("done and skipped", []int{op.Done, op.Skipped}, []int{1, 1})
	})
}

func TestABatchIsRecordedAfterAPauseButNotAfterATakeover(t *testing.T) {
	for wantDone, meanwhile := range []func(*es.Operation){
		func(op *es.Operation) { op.State, op.Skipped = es.OperationPaused, 1 },
		func(op *es.Operation) { op.State = es.OperationPaused },
	} {
		test(t, es.Operation{Rate: 1}, billing(3), func(f *fixture) {
			f.apply = func(ids []uuid.UUID) (Applied, error) {
				op, errLoad := f.load(f.Context(), f.id)
				meanwhile(&op)
				_, err := f.Save(f.Context(), p.OperationChange{Operation: op})
				return all(ids, es.ItemDone), cmp.Or(errLoad, err)
			}
			op := f.runFor(time.Hour)
			f.equal("the end", []any{op.State, op.Done, len(f.batches)}, []any{es.OperationPaused, wantDone, 1})
		})
	}
}

func TestTheNextBatchGoesOutWhileOneIsStored(t *testing.T) {
	pause := func(op *es.Operation) { op.State = es.OperationPaused }
	takeOver := func(op *es.Operation) { op.State, op.Skipped = es.OperationPaused, 1 }
	for name, c := range map[string]struct {
		during    int
		meanwhile func(*es.Operation)
		want      string
		done      int
	}{
		"undisturbed":              {0, nil, "apply 1, apply 2, store 1, apply 3, store 2, store 3", 2*batchSize + 1},
		"paused in the first":      {1, pause, "apply 1, store 1", batchSize},
		"paused in the second":     {2, pause, "apply 1, apply 2, store 1, store 2", 2 * batchSize},
		"taken over in the second": {2, takeOver, "apply 1, apply 2, store 1, store 2", 0},
	} {
		test(t, es.Operation{}, nil, func(f *fixture) {
			op, err := f.load(f.Context(), f.id)
			f.ok(err)
			errs := make([]es.Error, 2*batchSize+1)
			for i := range errs {
				errs[i].ID = uuid.New()
			}
			op.State, op.Total = es.OperationRunning, len(errs)
			_, err = f.Save(f.Context(), p.OperationChange{Operation: op, Items: itemsOf(op, errs)})
			f.ok(err)
			var steps []string
			f.apply = func(ids []uuid.UUID) (Applied, error) {
				n, applied := len(f.batches), all(ids, es.ItemDone)
				steps = append(steps, fmt.Sprint("apply ", n))
				applied.Finish = func() error {
					steps = append(steps, fmt.Sprint("store ", n))
					return nil
				}
				if n != c.during {
					return applied, nil
				}
				op, errLoad := f.load(f.Context(), f.id)
				c.meanwhile(&op)
				_, err := f.Save(f.Context(), p.OperationChange{Operation: op})
				return applied, cmp.Or(errLoad, err)
			}
			op = f.runFor(time.Hour)
			f.equal(name, []any{strings.Join(steps, ", "), op.Done}, []any{c.want, c.done})
		})
	}
}

// resendAs makes each batch resends with this outcome.
func (f *fixture) resendAs(outcome es.Outcome) {
	f.apply = func(ids []uuid.UUID) (Applied, error) {
		errs, errFind := f.store.Find(f.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, ids...)}})
		for i := range errs {
			errs[i].State, errs[i].Resend = es.PermanentRetried, es.Resend{SentAt: time.Now(), Outcome: outcome, OperationID: f.id}
		}
		_, err := f.store.Update(f.Context(), p.Batch{Errors: errs})
		return all(ids, es.ItemDone), cmp.Or(errFind, err)
	}
}

func TestAGuardedResendFollowsItsOutcomes(t *testing.T) {
	services := append(billing(25), slices.Repeat([]string{"mail"}, 15)...)
	for outcome, want := range map[es.Outcome][]any{
		es.OutcomeConsumed:    {es.OperationFinished, []int{10, 15, 10, 5}}, // the second service starts with a small wave too
		es.OutcomeWaiting:     {es.OperationRunning, []int{10}},
		es.OutcomeFailedAgain: {es.OperationHalted, []int{10}},
	} {
		test(t, es.Operation{Guard: es.Guard{Tolerance: 20}}, services, func(f *fixture) {
			f.resendAs(outcome)
			op := f.runFor(5100 * time.Millisecond)
			f.equal(string(outcome), []any{op.State, f.batchSizes()}, want)
		})
	}
}

// countingWorker counts the parts that are collected through it.
type countingWorker struct {
	Worker
	parts int
}

func (w *countingWorker) Collect(ctx context.Context, op es.Operation) (Found, error) {
	w.parts++
	return w.Worker.Collect(ctx, op)
}

func TestTheRunnerCollectsOnlyWhatARequestHasLeft(t *testing.T) {
	test(t, es.Operation{Action: es.ActionClose}, billing(21), func(f *fixture) {
		request, job := f.Runner, &countingWorker{Worker: f}
		f.Worker = job
		go func() {
			for range 8 { // of 10 parts
				<-time.After(collectPatience * 2 / 3)
				op, err := request.load(f.Context(), f.id)
				if err = cmp.Or(err, request.Collect(f.Context(), op)); err != nil {
					f.Error(err)
				}
			}
		}()
		if op := f.runFor(time.Minute); op.Done != 21 || job.parts != 2 {
			f.Errorf("%d errors are done, and the runner has collected %d parts", op.Done, job.parts)
		}
	})
}
