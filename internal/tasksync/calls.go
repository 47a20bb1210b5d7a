package tasksync

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/deletion"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/tasks"
)

const callTimeout = 20 * time.Second

func (s *Sync) create(ctx context.Context, e errorstate.Error, describe func(errorstate.Error) tasks.Task) error {
	id := e.TaskID
	if s.Customize != nil || s.Masker.Redactor != nil {
		whole, err := s.Store.Find(ctx, persistence.Query{Filter: persistence.Filter{persistence.Is(persistence.ID, e.ID)}, Content: true})
		if err != nil {
			return err
		}
		if len(whole) > 0 && !whole[0].Erased {
			e = whole[0]
		}
	}
	e = s.Masker.Error(e)
	task := describe(e)
	if s.Customize != nil {
		_ = jobs.Guard(s.Log, "task hook", func() { task = s.Customize(e, task) })
	}
	task.ID = id
	manager := s.destinationOf(e.Failure.Service).Manager
	if err := s.call(ctx, func(ctx context.Context) error { return manager.Create(ctx, task) }); err != nil {
		return fmt.Errorf("create task %s for %q: %w", id, e.Failure.Service, err)
	}
	return nil
}

func (s *Sync) close(ctx context.Context, last errorstate.Error) (err error) {
	if last.Erased && last.GroupID == uuid.Nil {
		if last.GroupID, err = deletion.LostGroup(ctx, s.Store, last.ID); err != nil {
			return err
		}
	}
	closing := s.Factory.Closing(s.Masker.Error(last))
	manager := s.destinationOf(closing.Service).Manager
	if err := s.call(ctx, func(ctx context.Context) error { return manager.Close(ctx, closing) }); err != nil {
		return fmt.Errorf("close task %s for %q: %w", last.TaskID, closing.Service, err)
	}
	return nil
}

func (s *Sync) call(ctx context.Context, f func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if panicked := jobs.Guard(s.Log, "task manager", func() { err = f(ctx) }); panicked != nil {
		return panicked
	}
	return err
}

// postpone makes the error due with the rest of its group, or else after its own back-off or the wait that was asked for.
func (s *Sync) postpone(e *errorstate.Error, failure error) {
	now := s.Now()
	e.Postpone(text.Cut(text.Clean(failure.Error()), 1000), now)
	if paused, ok := errors.AsType[*pause](failure); ok {
		e.DueAt = paused.Until
	} else if refusal, ok := errors.AsType[*tasks.Refusal](failure); ok && now.Add(refusal.RetryAfter).After(e.DueAt) {
		e.DueAt = now.Add(refusal.RetryAfter)
	}
}
