// Package tasksync creates and closes tasks in the TaskManager, to match the errors' states.
package tasksync

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/tasks"
)

const (
	batchSize     = 200
	parallelCalls = 8
)

// Store is what task synchronisation needs of a persistence.Store.
type Store interface {
	persistence.Finder
	persistence.Updater
	persistence.Documents
	persistence.Erasures
}

// Sync creates and closes tasks.
type Sync struct {
	Store   Store
	Manager tasks.TaskManager
	// Scope is that of new tasks. A task keeps the scope that it began with.
	Scope tasks.Scope
	// Route returns a service's own destination, or nil for the Manager and the Scope above. Without it, no service has one.
	Route   func(service string) *Destination
	Factory tasks.Factory
	Masker  payload.Masker
	// Customize is the user's hook. It may be nil.
	Customize func(errorstate.Error, tasks.Task) tasks.Task
	Now       func() time.Time
	Metrics   *metrics.Metrics
	Log       *zap.Logger
}

// handleDue handles a destination's errors that await a task step and meet the conditions, oldest first,
// until none is due or their TaskManager seems down.
func (s *Sync) handleDue(ctx context.Context, destination *Destination, conditions ...persistence.Condition) error {
	others := newProblems{Sync: s, destination: destination, lookedAt: s.Now()}
	for _, state := range errorstate.StatesWhere(errorstate.State.AwaitsTask) {
		for more := true; more; {
			due := persistence.Filter{persistence.Is(persistence.State, state), persistence.Until(persistence.DueAt, s.Now())}
			errs, err := s.Store.Find(ctx, persistence.Query{
				Filter: append(due, conditions...), OrderBy: persistence.DueAt, Limit: batchSize,
			})
			if err != nil {
				return err
			}
			_, more, err = s.sync(ctx, errs)
			if err == nil && more {
				err = others.openTasks(ctx)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// sync returns the errors that it has advanced or postponed. It leaves the others due once lookAgain has passed.
func (s *Sync) sync(ctx context.Context, errs []errorstate.Error) (stored []errorstate.Error, progress bool, err error) {
	steps, err := s.plan(ctx, errs)
	if err != nil {
		return nil, false, err
	}
	var tried []errorstate.Error
	start := s.Now()
	for wave := range slices.Chunk(steps, parallelCalls) {
		progress = s.runSteps(ctx, wave)
		for _, step := range wave {
			tried = append(tried, step.errs...)
		}
		if !progress || ctx.Err() != nil || s.Now().Sub(start) >= lookAgain {
			break
		}
	}
	ctx, cancel := withSaveGrace(ctx)
	defer cancel()
	stored, conflicts, err := s.update(ctx, tried)
	if err != nil {
		return nil, false, err
	}
	// Errors under a lease stay due, and would be found again at once.
	return stored, progress && len(stored) > 0, s.closeLateTasks(ctx, conflicts)
}

// withSaveGrace returns a context in which the result of a call can be saved even at shutdown.
func withSaveGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	return jobs.WithGrace(ctx, 5*time.Second)
}

// step creates or closes one task, for errors that are all in one state.
type step struct {
	errs []errorstate.Error
	// do may drop errors that someone else has changed.
	do func(context.Context, *step) error
}

// plan stores the ids of errors' own tasks before they are created, so that
// an operator who resolves an error meanwhile has its task closed.
func (s *Sync) plan(ctx context.Context, errs []errorstate.Error) ([]*step, error) {
	var steps []*step
	byKey := map[uuid.UUID]*step{}
	add := func(key uuid.UUID, e errorstate.Error, do func(context.Context, *step) error) {
		if byKey[key] == nil {
			byKey[key] = &step{do: do}
			steps = append(steps, byKey[key])
		}
		byKey[key].errs = append(byKey[key].errs, e)
	}
	var fresh []errorstate.Error
	for _, e := range errs {
		destination := s.destinationOf(e.Failure.Service)
		_, inbox := destination.Manager.(tasks.Inbox)
		switch opening, taskless := e.State == errorstate.SendToManualTask, e.TaskID == uuid.Nil; {
		case taskless && (inbox || !opening):
			add(uuid.Nil, e, func(context.Context, *step) error { return nil })
		case taskless && (destination.Scope == tasks.PerError || e.GroupID == uuid.Nil):
			e.TaskID = identity.Task(e.ID)
			fresh = append(fresh, e)
		case opening && (taskless || isGroupTask(e.TaskID)):
			add(e.GroupID, e, s.join)
		case isGroupTask(e.TaskID):
			add(e.TaskID, e, s.leave)
		case opening:
			add(e.ID, e, s.createErrorTask)
		default:
			add(e.ID, e, s.closeErrorTask)
		}
	}
	fresh, _, err := s.update(ctx, fresh)
	for _, e := range fresh {
		add(e.ID, e, s.createErrorTask)
	}
	return steps, err
}

// update returns the errors as they are stored now, and the ids of those that someone else has changed first.
func (s *Sync) update(ctx context.Context, errs []errorstate.Error) (stored []errorstate.Error, conflicts []uuid.UUID, err error) {
	if len(errs) == 0 {
		return nil, nil, nil
	}
	updated, err := s.Store.Update(ctx, persistence.Batch{Errors: errs})
	for _, e := range errs {
		e.Version++
		if slices.Contains(updated, e.ID) {
			stored = append(stored, e)
		} else {
			conflicts = append(conflicts, e.ID)
		}
	}
	return stored, conflicts, err
}

// runSteps advances each step's errors or postpones them. It reports whether any step had no failed call.
func (s *Sync) runSteps(ctx context.Context, steps []*step) bool {
	failures := make([]error, len(steps))
	var calls sync.WaitGroup
	for i, step := range steps {
		calls.Go(func() { failures[i] = s.runStep(ctx, step) })
	}
	calls.Wait()
	if err := cmp.Or(failures...); err != nil && ctx.Err() == nil {
		s.Log.Warn("the task manager failed; it will be caught up with later", zap.Error(err))
	}
	return slices.Contains(failures, nil)
}

func (s *Sync) runStep(ctx context.Context, step *step) error {
	failure := step.do(ctx, step)
	if failure != nil && ctx.Err() != nil {
		return failure
	}
	for i := range step.errs {
		switch e := &step.errs[i]; {
		case failure != nil:
			s.postpone(e, failure)
		case e.State == errorstate.SendToManualTask:
			_ = e.Apply(errorstate.TaskCreated, s.Now())
		default:
			_ = e.Apply(errorstate.TaskClosed, s.Now())
		}
	}
	if paused, ok := errors.AsType[*pause](failure); failure == nil || ok && paused.cause == nil {
		return nil
	}
	s.Metrics.TaskFailed()
	return failure
}

func (s *Sync) createErrorTask(ctx context.Context, step *step) error {
	return s.create(ctx, step.errs[0], s.Factory.Task)
}

func (s *Sync) closeErrorTask(ctx context.Context, step *step) error {
	return s.close(ctx, step.errs[0])
}

// closeLateTasks covers an instance that stalled past its lock, and created an error's own task after another had closed it.
func (s *Sync) closeLateTasks(ctx context.Context, ids []uuid.UUID) error {
	if len(ids) == 0 {
		return nil
	}
	final, err := s.Store.Find(ctx, persistence.Query{Filter: persistence.Filter{
		persistence.Is(persistence.ID, ids...), persistence.Is(persistence.State, errorstate.StatesWhere(errorstate.State.Final)...),
	}})
	for _, e := range final {
		if e.TaskID != uuid.Nil && !isGroupTask(e.TaskID) {
			err = errors.Join(err, s.close(ctx, e))
		}
	}
	return err
}
