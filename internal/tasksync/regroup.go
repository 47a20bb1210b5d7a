package tasksync

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/grouping"
	p "github.com/ehs/ehs/persistence"
)

// memberWithTask returns the first group that has a task, of those that were merged into this one.
func (s *Sync) memberWithTask(ctx context.Context, group uuid.UUID) (uuid.UUID, error) {
	members, err := grouping.Members(ctx, s.Store, group)
	if err != nil {
		return uuid.Nil, err
	}
	for _, member := range members[1:] {
		if task, err := s.taskOf(ctx, member); err != nil || task.Phase == open || task.Phase == opening {
			return member, err
		}
	}
	return uuid.Nil, nil
}

func (s *Sync) taskOf(ctx context.Context, group uuid.UUID) (groupTask, error) {
	return database.LoadDocument[groupTask](ctx, s.Store, groupTaskName(newGroupTaskID(group)))
}

// Regroup sees to the tasks of a group and of those that were merged into it, after errors have moved.
// One task stays, with the group's open errors. The others are closed, and errors that have left get their own group's.
func (s *Sync) Regroup(ctx context.Context, group uuid.UUID) error {
	members, err := grouping.Members(ctx, s.Store, group)
	staying := true
	for _, member := range members {
		task, err := s.taskOf(ctx, member)
		if err != nil {
			return err
		}
		if task.Phase == noTask {
			continue
		}
		strangers := hasOpenError(task.Task)
		if staying && task.Phase != closing {
			staying = false
			strangers = append(strangers, p.Condition{Field: p.GroupID, Comparison: p.OtherThan, Values: []any{group}})
		}
		if err := s.rejoin(ctx, strangers); err != nil {
			return err
		}
		if err := s.finishTask(ctx, task.Task, member); err != nil {
			return err
		}
	}
	return err
}

// rejoin gives each of the errors the task of the group that it is in now.
func (s *Sync) rejoin(ctx context.Context, filter p.Filter) error {
	for query := (p.Query{Filter: filter, Limit: batchSize}); ; {
		errs, err := s.Store.Find(ctx, query)
		if err != nil || len(errs) == 0 {
			return err
		}
		query.After.ID = errs[len(errs)-1].ID
		for len(errs) > 0 {
			group := errs[0].GroupID
			inGroup := func(e es.Error) bool { return e.GroupID == group }
			members := slices.DeleteFunc(slices.Clone(errs), func(e es.Error) bool { return !inGroup(e) })
			if err := s.join(ctx, &step{errs: members}); err != nil {
				return err
			}
			errs = slices.DeleteFunc(errs, inGroup)
		}
	}
}

// finishTask closes a task that has lost its errors, and creates one whose errors do not wait for that any more.
func (s *Sync) finishTask(ctx context.Context, task, group uuid.UUID) error {
	current, err := s.beginClosingIfUnused(ctx, task)
	if err != nil || current.Task != task || current.Phase == open {
		return err
	}
	if current.Phase == opening {
		example, err := s.Store.Find(ctx, p.Query{Filter: hasOpenError(task), Limit: 1})
		if err != nil || len(example) == 0 {
			return err
		}
		return s.createGroupTask(ctx, current, example[0])
	}
	groups, err := s.Store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, group)}})
	if err != nil {
		return err
	}
	g := append(groups, es.Group{})[0]
	current.Subject = cmp.Or(current.Subject, subject{g.Service, g.ID})
	if g.MergedInto == uuid.Nil {
		return s.closeGroupTask(ctx, current)
	}
	last := es.Error{
		TaskID: task, GroupID: current.Subject.Group, ClosingReason: "Its problem was merged into another.",
		Failure: es.Failure{Service: g.Service, Code: g.Code}, Event: es.CausingEvent{Type: g.MessageType},
	}
	_, err = s.advance(ctx, current, groupTask{}, func() error { return s.close(ctx, last) })
	return err
}
