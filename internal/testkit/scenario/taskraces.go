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

// stepped is a Store and a TaskManager that call a hook before and after each call, and fail if the hook does.
type stepped struct {
	tasksync.Store
	manager tasks.TaskManager
	hook    func() error
}

func between[T any](s stepped, f func() (T, error)) (result T, err error) {
	if err = s.hook(); err == nil {
		result, err = f()
		err = errors.Join(err, s.hook())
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

// interrupted returns a task job that calls the hook before and after each step. These points are numbered from 1.
func (w *world) interrupted(manager tasks.TaskManager, hook func(int) error) *tasksync.Sync {
	n := 0
	s := stepped{w.store, manager, func() error {
		n++
		return hook(n)
	}}
	job := w.tasksync(s, tasks.PerGroup)
	job.Store = s
	return job
}

// sample chooses every fifth case, or all in a large run.
func (w *world) sample() (chosen func() bool) {
	cases := 0
	return func() bool {
		cases++
		return w.large || cases%5 == 0
	}
}

// nextPoint skips the point before a step, because the stored state is the same as after the previous step.
// The two differ only if a single call fails: before the step it is refused, and after it only its answer is lost.
func nextPoint(point int, failsAlone bool) int {
	if failsAlone || point == 1 {
		return point + 1
	}
	return point + 2
}

// problemsTaskSurvivesInterruptions tries each kind of interruption at each point of a run, from each starting state.
func problemsTaskSurvivesInterruptions(w *world) {
	var pager *pager
	var group uuid.UUID
	other := func() { w.ok(w.tasksync(pager, tasks.PerGroup).Run(w.Context())) }
	arrive := func() { w.insertErrors(1, group, es.SendToManualTask, uuid.Nil) }
	resolve := func() { w.closeAll() }
	resolveOld := func() { w.closeAll(p.Is(p.State, es.Permanent)) }
	do := func(events []func()) {
		for _, event := range events {
			event()
		}
	}
	starts := map[string][]func(){
		"opening": {arrive}, "joining": {arrive, other, arrive}, "closing": {arrive, other, resolve},
		"regressing": {arrive, other, resolve, arrive},
	}
	interruptions := map[string]struct {
		events []func()
		// lasts is the number of points at which the run's calls fail.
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
		for _, name := range slices.Sorted(maps.Keys(interruptions)) {
			before, interruption := starts[start], interruptions[name]
			for at, reached := 1, true; reached; at = nextPoint(at, interruption.lasts == 1) {
				if !chosen() {
					continue
				}
				pager, group, reached = newPager(), uuid.New(), false
				do(before)
				_ = w.interrupted(pager, func(n int) error {
					if n == at {
						reached = true
						do(interruption.events)
					}
					if n >= at && n < at+interruption.lasts {
						return errors.New("cut off")
					}
					return nil
				}).Run(w.Context())
				for _, then := range []func(){func() {}, resolve} {
					then()
					w.advance(time.Hour)
					other()
					w.checkTask(fmt.Sprintf("%s, %s at point %d", start, name, at), pager, group)
				}
			}
		}
	}
}

// checkTask wants exactly one open task if the problem has open errors, and all of them to have it.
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
	w.checkClosings(pager)
}

// errorThatJoinsAClosingTaskGetsAnOpenOne stops one instance as it joins an error, runs another part of the
// way to closing that task, and lets the first finish before the second.
func errorThatJoinsAClosingTaskGetsAnOpenOne(w *world) {
	const points = 12 // by then each has stored its decision
	for joinerAt := 1; joinerAt <= points; joinerAt = nextPoint(joinerAt, false) {
		for closerAt := 1; closerAt <= points; closerAt = nextPoint(closerAt, false) {
			pager, group := newPager(), uuid.New()
			syncTasks := func() { w.ok(w.tasksync(pager, tasks.PerGroup).Run(w.Context())) }
			w.insertErrors(1, group, es.SendToManualTask, uuid.Nil)
			syncTasks()
			// Only the joiner's clock finds the new error due.
			w.advance(time.Hour)
			w.insertErrors(1, group, es.SendToManualTask, uuid.Nil)
			w.advance(-time.Hour)

			stopped, goOn := make(chan struct{}), make(chan struct{})
			var closer sync.WaitGroup
			joiner := w.interrupted(pager, atPoint(joinerAt, func() {
				w.closeAll(p.Is(p.State, es.Permanent))
				closer.Go(func() {
					defer close(stopped)
					w.equal("the closer's run", w.interrupted(pager, atPoint(closerAt, func() {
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
			syncTasks()
			w.checkTask(fmt.Sprint("points ", joinerAt, " and ", closerAt), pager, group)
			w.closeAll()
			syncTasks()
		}
	}
}

func atPoint(point int, event func()) func(int) error {
	return func(n int) error {
		if n == point {
			event()
		}
		return nil
	}
}
