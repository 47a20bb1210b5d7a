package tasksync

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// join gives a group's errors the group's task, and creates that task if it does not exist yet.
//
// An error joins by storing the task's id and then saving the groupTask. Closing begins by finding no open error with the
// task's id and then saving the groupTask. Saving checks the version, so of two instances one always sees the other's change.
func (s *Sync) join(ctx context.Context, step *step) error {
	for {
		task, err := s.currentTask(ctx, subjectOf(step.errs[0]))
		if err == nil {
			err = s.assignTask(ctx, step, task)
		}
		if err != nil || len(step.errs) == 0 {
			return err
		}
		joinable := func(current *groupTask) (bool, error) { return current.Task == task && current.Phase != closing, nil }
		current, err := s.changeGroupTask(ctx, task, joinable)
		if err != nil {
			return err
		}
		switch joined, _ := joinable(&current); {
		case joined && current.Phase == opening:
			return s.createGroupTask(ctx, current, step.errs[0])
		case joined:
			return nil
		}
	}
}

// currentTask returns the id of the group's task, which may have come with a merged group.
// It first closes a task without open errors, so that a regression gets a new one.
func (s *Sync) currentTask(ctx context.Context, of subject) (uuid.UUID, error) {
	for next := newGroupTaskID(of.Group); ; {
		var carrier uuid.UUID
		current, err := s.changeGroupTask(ctx, next, func(current *groupTask) (_ bool, err error) {
			if current.Phase == noTask {
				carrier, err = s.memberWithTask(ctx, of.Group)
				*current = groupTask{Task: next, Phase: opening, Subject: of}
				return carrier == uuid.Nil, err
			}
			if current.Phase == open {
				return s.beginClosing(ctx, current)
			}
			return false, nil
		})
		if err == nil && carrier != uuid.Nil {
			return s.currentTask(ctx, subject{of.Service, carrier})
		}
		if err != nil || current.Phase != closing {
			return current.Task, err
		}
		current.Subject = cmp.Or(current.Subject, of)
		if err := s.closeGroupTask(ctx, current); err != nil {
			return uuid.Nil, err
		}
		next = newGroupTaskID(of.Group)
	}
}

// assignTask stores the task's id on the step's errors, and drops those that someone else has changed.
func (s *Sync) assignTask(ctx context.Context, step *step, task uuid.UUID) error {
	var members, others []es.Error
	for _, e := range step.errs {
		if e.TaskID == task {
			members = append(members, e)
		} else {
			e.TaskID = task
			others = append(others, e)
		}
	}
	stored, _, err := s.update(ctx, others)
	if err == nil {
		step.errs = append(members, stored...)
	}
	return err
}

// leave closes the errors' task unless it has other open errors, the last of which will do so.
func (s *Sync) leave(ctx context.Context, step *step) error {
	task := step.errs[0].TaskID
	current, err := s.beginClosingIfUnused(ctx, task)
	if err != nil || current.Task != task || current.Phase != closing {
		return err
	}
	return s.closeGroupTask(ctx, current)
}

func (s *Sync) beginClosingIfUnused(ctx context.Context, task uuid.UUID) (groupTask, error) {
	return s.changeGroupTask(ctx, task, func(current *groupTask) (bool, error) {
		if current.Task != task || current.Phase == closing {
			return false, nil
		}
		return s.beginClosing(ctx, current)
	})
}

func hasOpenError(task uuid.UUID) p.Filter {
	return p.Filter{p.Is(p.TaskID, task), p.Is(p.State, es.StatesWhere(es.State.Open)...)}
}

func (s *Sync) beginClosing(ctx context.Context, current *groupTask) (bool, error) {
	left, err := s.Store.Count(ctx, p.CountQuery{Limit: 1, Filter: hasOpenError(current.Task)})
	if err != nil || left[0].Count > 0 {
		return false, err
	}
	current.Phase = closing
	return true, nil
}

func (s *Sync) createGroupTask(ctx context.Context, before groupTask, example es.Error) error {
	create := func() error { return s.create(ctx, example, s.Factory.GroupTask) }
	created := groupTask{Task: before.Task, Phase: open, Subject: subjectOf(example)}
	after, err := s.advance(ctx, before, created, create)
	if after != nil && (after.Task != before.Task || after.Phase == closing) {
		// Another instance has closed the task, perhaps before our call arrived.
		return cmp.Or(s.closeWithLast(ctx, created), err)
	}
	return err
}

func (s *Sync) closeGroupTask(ctx context.Context, before groupTask) error {
	_, err := s.advance(ctx, before, groupTask{}, func() error { return s.closeWithLast(ctx, before) })
	return err
}

func (s *Sync) closeWithLast(ctx context.Context, task groupTask) error {
	resolved := es.StatesWhere(func(state es.State) bool { return !state.Unresolved() })
	found, err := s.Store.Find(ctx, p.Query{
		Filter: p.Filter{p.Is(p.TaskID, task.Task), p.Is(p.State, resolved...)}, OrderBy: p.ResolvedAt, Descending: true, Limit: 1,
	})
	if err != nil {
		return err
	}
	last := append(found, es.Error{TaskID: task.Task})[0]
	of := cmp.Or(task.Subject, subjectOf(last))
	last.Failure.Service, last.GroupID = of.Service, of.Group
	return s.close(ctx, last)
}

// advance makes the call unless the groupTask is paused. If nobody has changed its task or phase meanwhile, it is replaced
// by next, or paused if the call failed. advance returns the groupTask as it is after the call, if that is known.
func (s *Sync) advance(ctx context.Context, before, next groupTask, call func() error) (*groupTask, error) {
	if before.Pause.Until.After(s.Now()) {
		return nil, &before.Pause
	}
	failure := call()
	if failure != nil {
		backoff := es.Error{Setback: es.Setback{Count: before.Pause.Failures}}
		s.postpone(&backoff, failure)
		next = before
		next.Pause = pause{Failures: backoff.Setback.Count, Until: backoff.DueAt, Reason: backoff.Setback.Reason, cause: failure}
		failure = &next.Pause
	}
	ctx, cancel := withSaveGrace(ctx)
	defer cancel()
	after, err := s.changeGroupTask(ctx, before.Task, func(current *groupTask) (bool, error) {
		unchanged := current.Task == before.Task && current.Phase == before.Phase
		if unchanged {
			*current = next
		}
		return unchanged, nil
	})
	if err != nil {
		return nil, cmp.Or(failure, err)
	}
	return &after, failure
}
