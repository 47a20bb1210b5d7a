package scenario

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/tasksync"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/tasks"
)

// stepped is a Store and a TaskManager that call gap before and after all they do, and fail if it does.
type stepped struct {
	tasksync.Store
	manager tasks.TaskManager
	gap     func() error
}

func between[T any](s stepped, f func() (T, error)) (result T, err error) {
	if err = s.gap(); err == nil {
		result, err = f()
		err = errors.Join(err, s.gap())
	}
	return result, err
}

func (s stepped) Find(ctx context.Context, q p.Query) ([]es.Error, error) {
	return between(s, func() ([]es.Error, error) { return s.Store.Find(ctx, q) })
}

func (s stepped) Count(ctx context.Context, q p.CountQuery) ([]p.Tally, error) {
	return between(s, func() ([]p.Tally, error) { return s.Store.Count(ctx, q) })
}

func (s stepped) Update(ctx context.Context, b p.Batch) ([]uuid.UUID, error) {
	return between(s, func() ([]uuid.UUID, error) { return s.Store.Update(ctx, b) })
}

func (s stepped) Document(ctx context.Context, name string) (p.Document, error) {
	return between(s, func() (p.Document, error) { return s.Store.Document(ctx, name) })
}

func (s stepped) SaveDocument(ctx context.Context, d p.Document) (bool, error) {
	return between(s, func() (bool, error) { return s.Store.SaveDocument(ctx, d) })
}

func (s stepped) Create(ctx context.Context, task tasks.Task) error {
	_, err := between(s, func() (any, error) { return nil, s.manager.Create(ctx, task) })
	return err
}

func (s stepped) Close(ctx context.Context, closing tasks.Closing) error {
	_, err := between(s, func() (any, error) { return nil, s.manager.Close(ctx, closing) })
	return err
}

// interrupted is the job for one group's errors, which calls gap with a running number between its steps.
func (w *world) interrupted(manager tasks.TaskManager, gap func(int) error) *tasksync.Sync {
	n := 0
	s := stepped{w.store, manager, func() error {
		n++
		return gap(n)
	}}
	job := w.tasksync(s, tasks.PerGroup)
	job.Store = s
	return job
}

// sample chooses all cases where Many is large, as it is on PostgreSQL, and else every fifth.
func (w *world) sample() (chosen func() bool) {
	cases := 0
	return func() bool {
		cases++
		return w.many >= 10_000 || cases%5 == 0
	}
}

// nextGap passes over the gap before a step, since nothing is stored between it and the gap after the
// step before. They differ only for a call that fails alone: it is either refused, or done and unanswered.
func nextGap(gap int, failsAlone bool) int {
	if failsAlone || gap == 1 {
		return gap + 1
	}
	return gap + 2
}

// groupTasksSurviveEveryInterruption lets each mishap strike in each gap of a run, from each starting point.
func groupTasksSurviveEveryInterruption(w *world) {
	var pager *pager
	var group uuid.UUID
	other := func() { w.ok(w.tasksync(pager, tasks.PerGroup).Run(w.Context())) }
	arrive := func() { w.plant(1, group, es.SendToManualTask, uuid.Nil) }
	resolve := func() { w.closeAll() }
	resolveOld := func() { w.closeAll(p.Is(p.State, es.Permanent)) }
	do := func(events []func()) {
		for _, event := range events {
			event()
		}
	}
	starts := map[string][]func(){
		"opening": {arrive}, "joining": {arrive, other, arrive}, "closing": {arrive, other, resolve}, "regressing": {arrive, other, resolve, arrive},
	}
	mishaps := map[string]struct {
		events []func()
		// lasts is for how many gaps the run's calls fail.
		lasts int
	}{
		"a crash":                      {lasts: 1000},
		"a lost answer":                {lasts: 1},
		"an error arrives":             {events: []func(){arrive, other}},
		"all are resolved":             {events: []func(){resolve, other}},
		"the older error is resolved":  {events: []func(){resolveOld, other}},
		"it is resolved and regresses": {events: []func(){resolve, other, arrive, other}},
	}
	chosen := w.sample()
	for _, start := range slices.Sorted(maps.Keys(starts)) {
		for _, name := range slices.Sorted(maps.Keys(mishaps)) {
			before, mishap := starts[start], mishaps[name]
			for at, struck := 1, true; struck; at = nextGap(at, mishap.lasts == 1) {
				if !chosen() {
					continue
				}
				pager, group, struck = newPager(), uuid.New(), false
				do(before)
				_ = w.interrupted(pager, func(n int) error {
					if n == at {
						struck = true
						do(mishap.events)
					}
					if n >= at && n < at+mishap.lasts {
						return errors.New("cut off")
					}
					return nil
				}).Run(w.Context())
				for _, then := range []func(){func() {}, resolve} {
					then()
					w.advance(time.Hour)
					other()
					w.checkTask(fmt.Sprintf("%s, %s in gap %d", start, name, at), pager, group)
				}
			}
		}
	}
}

// checkTask wants exactly one open task if the group has open errors, and all of them to have it.
func (w *world) checkTask(when string, pager *pager, group uuid.UUID) {
	w.Helper()
	var want []uuid.UUID
	for _, e := range w.errors(p.Is(p.GroupID, group)) {
		if e.State == es.Permanent {
			want = slices.Compact(append(want, e.TaskID))
		} else {
			w.equal(when+": state", e.State, es.Deleted)
		}
	}
	w.equal(when+": open tasks", []any{pager.openIDs(), len(want) > 1}, []any{want, false})
}

// anErrorJoinsWhileItsTaskCloses stops one instance as it joins an error, runs another part of the
// way to closing that task, and lets the first finish before the second.
func anErrorJoinsWhileItsTaskCloses(w *world) {
	const gaps = 12 // by then each has stored its decision
	for joinerAt := 1; joinerAt <= gaps; joinerAt = nextGap(joinerAt, false) {
		for closerAt := 1; closerAt <= gaps; closerAt = nextGap(closerAt, false) {
			pager, group := newPager(), uuid.New()
			settle := func() { w.ok(w.tasksync(pager, tasks.PerGroup).Run(w.Context())) }
			w.plant(1, group, es.SendToManualTask, uuid.Nil)
			settle()
			// Only the joiner's clock finds the new error due.
			w.advance(time.Hour)
			w.plant(1, group, es.SendToManualTask, uuid.Nil)
			w.advance(-time.Hour)

			stopped, goOn := make(chan struct{}), make(chan struct{})
			var closer sync.WaitGroup
			joiner := w.interrupted(pager, inGap(joinerAt, func() {
				w.closeAll(p.Is(p.State, es.Permanent))
				closer.Go(func() {
					defer close(stopped)
					w.equal("the closer's run", w.interrupted(pager, inGap(closerAt, func() {
						stopped <- struct{}{}
						<-goOn
					})).Run(w.Context()), nil)
				})
				<-stopped
			}))
			joiner.Now = func() time.Time { return w.now().Add(2 * time.Hour) }
			w.equal("the joiner's run", joiner.Run(w.Context()), nil)
			close(goOn)
			closer.Wait()

			w.advance(3 * time.Hour)
			settle()
			w.checkTask(fmt.Sprint("gaps ", joinerAt, " and ", closerAt), pager, group)
			w.closeAll()
			settle()
		}
	}
}

func inGap(gap int, event func()) func(int) error {
	return func(n int) error {
		if n == gap {
			event()
		}
		return nil
	}
}
