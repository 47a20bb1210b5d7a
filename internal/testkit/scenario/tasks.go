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

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/internal/tasksync"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/tasks"
)

// pager is a TaskManager that ignores no repeat: a task is open if its last call was Create.
type pager struct {
	mu       sync.Mutex
	failure  error
	created  []tasks.Task
	closings []tasks.Closing
	open     map[uuid.UUID]tasks.Task
}

func newPager() *pager { return &pager{open: map[uuid.UUID]tasks.Task{}} }

func (g *pager) with(f func()) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	f()
	return g.failure
}

func (g *pager) Create(_ context.Context, task tasks.Task) error {
	return g.with(func() { g.created, g.open[task.ID] = append(g.created, task), task })
}

func (g *pager) Close(_ context.Context, closing tasks.Closing) error {
	return g.with(func() {
		g.closings = append(g.closings, closing)
		delete(g.open, closing.TaskID)
	})
}

func (g *pager) calls() (created []tasks.Task, closings []tasks.Closing) {
	_ = g.with(func() { created, closings = slices.Clone(g.created), slices.Clone(g.closings) })
	return created, closings
}

func (g *pager) openIDs() (ids []uuid.UUID) {
	_ = g.with(func() { ids = slices.Collect(maps.Keys(g.open)) })
	return ids
}

// checkClosings wants each closing to name the service and the problem that its task was opened for.
func (w *world) checkClosings(g *pager) {
	w.Helper()
	created, closings := g.calls()
	for _, closing := range closings {
		w.equal("a closing lacks its service or problem", closing.Service == "" || closing.GroupID == uuid.Nil, false)
		if i := slices.IndexFunc(created, func(task tasks.Task) bool { return task.ID == closing.TaskID }); i >= 0 {
			w.equal("what a closing names", []any{closing.Service, closing.GroupID}, []any{created[i].Service, created[i].GroupID})
		}
	}
}

// tasksync is an instance's job, which the test runs itself, without the job's lock.
func (w *world) tasksync(manager tasks.TaskManager, scope tasks.Scope) *tasksync.Sync {
	return &tasksync.Sync{Store: w.store, Manager: manager, Scope: scope, Now: w.now, Metrics: metrics.New(), Log: w.log}
}

// insertErrors stores n errors of a problem as intake or an import would.
func (w *world) insertErrors(n int, group uuid.UUID, state es.State, task uuid.UUID) []es.Error {
	errs := make([]es.Error, n)
	for i := range errs {
		errs[i] = es.Error{
			ID: uuid.Must(uuid.NewV7()), State: state, GroupID: group, TaskID: task,
			CreatedAt: w.now(), Failure: es.Failure{Service: "billing"},
		}
		if state.AwaitsTask() {
			errs[i].DueAt = w.now()
		}
	}
	for chunk := range slices.Chunk(errs, 5000) {
		_, err := w.store.Add(w.Context(), p.Batch{Errors: chunk, Groups: []es.Group{{ID: group, Service: "billing", CreatedAt: w.now()}}})
		w.ok(err)
	}
	return errs
}

// closeAll closes the open errors that meet the conditions.
func (w *world) closeAll(conditions ...p.Condition) {
	errs, err := w.store.Find(w.Context(), p.Query{Filter: append(conditions, p.Is(p.State, es.SendToManualTask, es.Permanent))})
	w.ok(err)
	for i := range errs {
		w.ok(errs[i].Apply(es.Closed, w.now()))
	}
	_, err = w.store.Update(w.Context(), p.Batch{Errors: errs})
	w.ok(err)
}

func problemsTaskFollowsItsErrors(w *world) {
	orders, pager, actions := w.topic("orders", 1), newPager(), w.operator()
	w.start(ehs.WithTaskManager(pager), ehs.WithHTTP(ehs.HTTP{PublicURL: "https://ehs.example.org"}))
	fail := func(open int) []es.Error {
		w.produce(w.errorTopic, report(orders, uuid.NewString(), permanent, "ehs-code=BAD", "ehs-message-type=Order"))
		return w.awaitState(open, es.Permanent)
	}
	fail(1)
	errs := fail(2)
	created, _ := pager.calls()
	w.equal("tasks", []any{len(created), created[0].Scope, created[0].URL},
		[]any{1, tasks.PerGroup, "https://ehs.example.org/groups/" + errs[0].GroupID.String()})

	w.ok(actions.Close(w.Context(), errs[0].ID, "obsolete"))
	w.awaitState(1, es.Deleted)
	w.equal("open after the first error", pager.openIDs(), []uuid.UUID{created[0].ID})
	w.ok(actions.Resend(w.Context(), errs[1].ID))
	w.awaitState(1, es.PermanentRetried)
	_, closings := pager.calls()
	w.equal("closings", closings, []tasks.Closing{{
		TaskID: created[0].ID, Service: "billing", GroupID: errs[0].GroupID,
		ErrorID: errs[1].ID, Title: "billing failed on Order: BAD", Resent: true,
	}})

	regression := fail(1)[0]
	w.equal("open after a regression", pager.openIDs(), []uuid.UUID{regression.TaskID})
	w.advance(181 * day)
	w.await("housekeeping", func() bool { return w.count() == 1 })
	_, err := actions.Act(w.Context(), es.ActionErase, regression.ID, "on request")
	w.ok(err)
	w.awaitState(1, es.Deleted)
	w.equal("open tasks and groups after the erasure", []int{len(pager.openIDs()), w.rows("ehs_groups")}, []int{0, 0})

	back := fail(1)[0]
	w.equal("the group, and its task", []any{back.GroupID, pager.openIDs()}, []any{errs[0].GroupID, []uuid.UUID{back.TaskID}})
	w.equal("distinct ids", len(map[uuid.UUID]bool{created[0].ID: true, regression.TaskID: true, back.TaskID: true}), 3)
	w.checkClosings(pager)
}

func manyErrorsOfAProblemShareOneTask(w *world) {
	n := w.many
	if w.large {
		n *= 10
	}
	pager, group, steps := newPager(), uuid.New(), 0
	job := w.interrupted(pager, func(int) error {
		steps++
		return nil
	})
	w.insertErrors(n, group, es.SendToManualTask, uuid.Nil)
	w.ok(job.Run(w.Context()))
	w.equal("errors with the task", w.count(p.Is(p.State, es.Permanent), p.Is(p.TaskID, pager.openIDs()...)), n)
	w.closeAll()
	w.ok(job.Run(w.Context()))
	created, closings := pager.calls()
	w.equal("calls, and closed errors", []int{len(created), len(closings), w.count(p.Is(p.State, es.Deleted))}, []int{1, 1, n})
	w.equal(fmt.Sprint(steps/2, " calls to the Store are few"), steps/2 < 20+n/15, true)
}

func taskManagersRetryAfterIsHonoured(w *world) {
	for _, scope := range []tasks.Scope{tasks.PerGroup, tasks.PerError} {
		pager, group := newPager(), uuid.New()
		pager.failure = &tasks.Refusal{Reason: "429", RetryAfter: time.Hour}
		run := func(after time.Duration) int {
			w.advance(after)
			for range 3 {
				w.ok(w.tasksync(pager, scope).Run(w.Context()))
			}
			return len(pager.created)
		}
		w.insertErrors(1, group, es.SendToManualTask, uuid.Nil)
		w.equal("calls at first", run(0), 1)
		if scope == tasks.PerGroup {
			w.insertErrors(450, group, es.SendToManualTask, uuid.Nil)
		}
		w.equal("calls within the hour", run(59*time.Minute), 1)
		w.equal("errors that do not say why they wait", w.count(p.Is(p.GroupID, group), p.Is(p.Setbacks, 0)), 0)
		pager.failure = nil
		w.equal("calls after it", run(2*time.Minute), 2)
		w.equal("open tasks, and waiting errors", []int{len(pager.open), w.count(p.Is(p.State, es.SendToManualTask))}, []int{1, 0})
	}
}

func tasksKeepTheScopeTheyBeganWith(w *world) {
	pager, group := newPager(), uuid.New()
	run := func(scope tasks.Scope) { w.ok(w.tasksync(pager, scope).Run(w.Context())) }
	fail := func(scope tasks.Scope) es.Error {
		id := w.insertErrors(1, group, es.SendToManualTask, uuid.Nil)[0].ID
		run(scope)
		return w.errors(p.Is(p.ID, id))[0]
	}
	resolve := func(scope tasks.Scope, e es.Error, want ...uuid.UUID) {
		w.Helper()
		var closed []uuid.UUID
		pager.closings = nil
		w.closeAll(p.Is(p.ID, e.ID))
		run(scope)
		for _, closing := range pager.closings {
			closed = append(closed, closing.TaskID)
		}
		w.equal("closed tasks, and state", []any{closed, w.errors(p.Is(p.ID, e.ID))[0].State}, []any{want, es.Deleted})
	}
	imported, backlog := w.insertErrors(1, group, es.Permanent, uuid.New())[0], w.insertErrors(1, group, es.Permanent, uuid.Nil)[0]
	listed := w.insertErrors(1, group, es.SendToManualTask, uuid.Nil)[0]
	w.ok(w.tasksync(tasks.Inbox{}, tasks.PerGroup).Run(w.Context()))
	// The answers get lost, so each switch finds a task that may or may not exist.
	pager.failure = errors.New("504")
	own, first := fail(tasks.PerError), fail(tasks.PerGroup)
	pager.failure = nil
	w.advance(time.Hour)
	second, last := fail(tasks.PerError), fail(tasks.PerGroup)
	w.equal("tasks", []any{len(pager.open), own.TaskID, second.TaskID, last.TaskID},
		[]any{3, identity.Task(own.ID), identity.Task(second.ID), first.TaskID})

	resolve(tasks.PerGroup, own, own.TaskID)
	resolve(tasks.PerError, first)
	resolve(tasks.PerError, last, last.TaskID)
	resolve(tasks.PerGroup, second, second.TaskID)
	resolve(tasks.PerGroup, imported, imported.TaskID)
	resolve(tasks.PerGroup, backlog)
	resolve(tasks.PerError, listed)
	w.equal("open tasks", len(pager.open), 0)
}
