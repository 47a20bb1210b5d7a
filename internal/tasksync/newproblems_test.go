package tasksync

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/tasks"
)

// onCreate is a TaskManager that only creates.
type onCreate struct {
	board
	do func(tasks.Task)
}

func (m onCreate) Create(_ context.Context, task tasks.Task) error {
	m.do(task)
	return nil
}

func TestANewProblemsTaskPassesABacklog(t *testing.T) {
	for name, route := range map[string]func(string) *Destination{
		"one destination": nil, "routed": func(string) *Destination { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			f, start := newFixture(t), time.Now()
			var elapsed atomic.Int64
			f.Now = func() time.Time { return start.Add(time.Duration(elapsed.Load())) }
			for range 150 {
				f.add("billing", uuid.UUID{1})
			}
			var arrival sync.Once
			var waited time.Duration
			f.Route, f.Scope, f.Manager = route, tasks.PerError, onCreate{do: func(task tasks.Task) {
				now := time.Duration(elapsed.Add(int64(time.Second / parallelCalls)))
				arrival.Do(func() { f.add("mail", uuid.UUID{2}) })
				if task.Service == "mail" {
					waited = now
				}
			}}
			f.run()
			if waited == 0 || waited > 5*time.Second {
				t.Errorf("the new problem's task came after %s, or not in this run of %s", waited, time.Duration(elapsed.Load()))
			}
		})
	}
}
