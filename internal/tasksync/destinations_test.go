package tasksync

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/tasks"
)

// broken reports each call to the test, and fails it once its answer is closed.
type broken struct {
	board
	answer chan struct{}
}

func (b broken) Create(ctx context.Context, task tasks.Task) error {
	_ = b.board.Create(ctx, task)
	<-b.answer
	return errors.New("down")
}

func TestADestinationThatHangsDelaysNoOther(t *testing.T) {
	f, hanging := newFixture(t), broken{newBoard(), make(chan struct{})}
	own := &Destination{Manager: hanging}
	f.Route = func(service string) *Destination { return map[string]*Destination{"mail": own}[service] }
	for range 3 * parallelCalls {
		f.add("mail", uuid.New())
	}
	f.add("", uuid.New())
	ended := make(chan error)
	go func() { ended <- f.Sync.Run(t.Context()) }()
	<-hanging.created
	f.add("billing", uuid.New())
	for seen := map[string]bool{}; !seen[""] || !seen["billing"]; {
		select {
		case task := <-f.board.created:
			seen[task.Service] = true
		case <-time.After(time.Minute):
			t.Fatalf("only these got their task: %v", seen)
		}
	}
	close(hanging.answer)
	f.ok(<-ended)
	if calls := 1 + len(hanging.created); calls != parallelCalls || len(f.board.created) > 0 {
		t.Errorf("%d calls to the destination that is down, and %d too many to the other", calls, len(f.board.created))
	}
}

func TestEachDestinationHasItsScope(t *testing.T) {
	f := newFixture(t)
	own := &Destination{Manager: f.board, Scope: tasks.PerGroup}
	f.Manager, f.Scope = tasks.Inbox{}, tasks.PerError
	f.Route = func(service string) *Destination { return map[string]*Destination{"mail": own}[service] }
	mail, billing := f.add("mail", uuid.New()), f.add("billing", uuid.New())
	f.add("mail", mail.GroupID)
	f.run()
	if e := f.stored(billing.ID); e.State != es.Permanent || e.TaskID != uuid.Nil {
		t.Errorf("an error without a destination is %s, with the task %s", e.State, e.TaskID)
	}
	if len(f.board.created) != 1 || (<-f.board.created).Scope != tasks.PerGroup {
		t.Error("the problem's errors do not share one task")
	}
}
