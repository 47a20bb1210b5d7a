package tasksync

import (
	"testing"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/deletion"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/tasks"
)

func TestAClosingNamesItsServiceAndProblem(t *testing.T) {
	ends := map[string]func(f *fixture, e es.Error){
		"closed": (*fixture).close,
		"erased": func(f *fixture, e es.Error) {
			audit := func(es.Error) es.AuditEntry { return es.AuditEntry{ID: uuid.New(), At: f.Now()} }
			request := deletion.EraseRequest{IDs: []uuid.UUID{e.ID}, Audit: audit}
			_, err := deletion.Eraser{Store: f.store, Now: f.Now}.Erase(f.Context(), request)
			f.ok(err)
		},
		"expired": func(f *fixture, e es.Error) {
			_, err := f.store.Purge(f.Context(), p.Query{})
			f.ok(err)
			f.add("billing", e.GroupID) // the next error finds the task without errors
		},
		"merged": func(f *fixture, e es.Error) {
			root := f.add("billing", uuid.New()).GroupID
			f.run()
			groups, err := f.store.FindGroups(f.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, e.GroupID)}})
			f.ok(err)
			groups[0].MergedInto, e.MergedFrom, e.GroupID = root, e.GroupID, root
			_, err = f.store.Update(f.Context(), p.Batch{Groups: groups, Errors: []es.Error{e}})
			f.ok(err)
			f.ok(f.Regroup(f.Context(), root))
		},
	}
	for kind, names := range map[string][]string{
		"group": {"closed", "erased", "expired", "merged"}, "group of v0.1.0": {"closed", "erased", "expired", "merged"},
		"error": {"closed", "erased"},
	} {
		for _, name := range names {
			t.Run(kind+" "+name, func(t *testing.T) {
				f := newFixture(t)
				if kind == "error" {
					f.Scope = tasks.PerError
				}
				id := f.add("billing", uuid.New()).ID
				f.run()
				e := f.stored(id)
				if kind == "group of v0.1.0" {
					_, err := f.changeGroupTask(t.Context(), e.TaskID, func(task *groupTask) (bool, error) {
						task.Subject = subject{}
						return true, nil
					})
					f.ok(err)
				}
				ends[name](f, e)
				f.run()
				if len(f.board.closed) != 1 {
					t.Fatalf("%d closings", len(f.board.closed))
				}
				if c := <-f.board.closed; c.TaskID != e.TaskID || c.Service != "billing" || c.GroupID != e.GroupID {
					t.Errorf("got %+v, want the problem %s", c, e.GroupID)
				}
			})
		}
	}
}
