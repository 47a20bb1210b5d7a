package operator

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
)

// addProblem stores n errors of one problem, which failed that long ago.
func (f *fixture) addProblem(id uuid.UUID, title string, n int, age time.Duration, changes ...func(*es.Error)) (last es.Error) {
	changes = append(changes, func(e *es.Error) { e.GroupID, e.Failure.Message, e.Failure.FailedAt = id, title, f.now.Add(-age) })
	for range n {
		last = f.add(changes...)
	}
	return last
}

func (f *fixture) problems(q GroupQuery) []string {
	f.Helper()
	page, err := f.admin.Groups(f.Context(), q, Paging{})
	f.ok(err)
	return mapped(page.Groups, func(g Group) string { return strings.TrimSpace(g.Title + " " + g.Mark) })
}

func TestProblemsThatNeedALookComeFirst(t *testing.T) {
	f := newFixture(t)
	back, late, swelling, steady := uuid.New(), uuid.New(), uuid.New(), uuid.New()
	for id, title := range map[uuid.UUID]string{back: "back", late: "late"} {
		f.ok(errOf(f.admin.Act(t.Context(), es.ActionClose, f.addProblem(id, title, 1, 5*day).ID, "fixed")))
	}
	f.now = f.now.Add(2 * day)
	f.addProblem(back, "back", 1, 3*time.Hour)
	f.addProblem(back, "back", 1, time.Minute)
	f.addProblem(late, "late", 2, 4*day)
	f.addProblem(uuid.New(), "old", 70, 14*day)
	f.addProblem(back, "back", 2, 2*time.Hour)
	f.addProblem(uuid.New(), "fresh", 3, 0, ofService("mail"))
	f.addProblem(swelling, "swelling", 1, 3*day)
	f.addProblem(swelling, "swelling", 10, 0)
	f.addProblem(steady, "steady", 1, 2*day)
	f.addProblem(steady, "steady", 51, 5*time.Hour)
	f.addProblem(steady, "steady", 10, 0)

	for q, want := range map[GroupQuery][]string{
		{}:                    {"swelling growing", "fresh new", "back regressed", "old", "steady", "late"},
		{Sort: "-Unresolved"}: {"old", "steady", "swelling growing", "back regressed", "fresh new", "late"},
		{Sort: "firstSeen"}:   {"old", "back regressed", "late", "swelling growing", "steady", "fresh new"},
		{Service: "Mail"}:     {"fresh new"},
		{Mark: " Regressed"}:  {"back regressed"},
	} {
		f.equal(fmt.Sprintf("%+v", q), f.problems(q), want)
	}
	group, err := f.admin.Group(t.Context(), back, "")
	f.ok(err)
	f.equal("when it came back", group.RegressedAt, f.now.Add(-3*time.Hour))
	f.now = f.now.Add(day)
	f.equal("a day later", f.problems(GroupQuery{}), []string{"old", "steady", "swelling", "back regressed", "fresh", "late"})
	for _, q := range []GroupQuery{{Sort: "size"}, {Mark: "old"}, {Window: "soon"}} {
		f.refused(fmt.Sprintf("%+v", q), errOf(f.admin.Groups(t.Context(), q, Paging{})), Invalid)
	}
}

func TestNotesConflictOnlyWithOtherEdits(t *testing.T) {
	f := newFixture(t)
	ctx, e, bob := t.Context(), f.add(), f.named("bob")
	opened, err := f.admin.Group(ctx, e.GroupID, "")
	f.ok(err)
	f.ok(errOf(bob.Act(ctx, es.ActionClose, e.ID, "obsolete")))
	f.ok(bob.EditGroup(ctx, e.GroupID, GroupEdit{Notes: new("his"), Version: &opened.Version}))
	err = f.admin.EditGroup(ctx, e.GroupID, GroupEdit{Notes: new("hers"), Version: &opened.Version})
	f.refused("the second edit", err, Conflict)
	f.says("the second edit", err, "bob edited the problem just now.")
}
