package scenario

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
	p "github.com/ehs/ehs/persistence"
)

var mergeScenarios = []func(*world){
	instancesLearnOneTemplate, mergeCarriesAllOverAndIsUndone, mergedProblemsOnlyTaskServesBoth, mergeKeepsAHold,
	unmergeReleasesNoPausedResend, erasureReachesAMergedProblemsTitle,
}

func (a api) problems() []operator.Group {
	return ask[operator.GroupPage](a, "GET /groups?limit=500", "").Groups
}

func (a api) problem(id uuid.UUID) operator.GroupDetail {
	return ask[operator.GroupDetail](a, "GET /groups/"+id.String(), "")
}

func (a api) merge(want int, into, group uuid.UUID) string {
	a.Helper()
	return a.expect(want, "POST /groups/"+into.String()+"/merge", fmt.Sprintf(`{"groups": [%q]}`, group))
}

func (a api) unmerge(want int, group uuid.UUID) {
	a.Helper()
	a.expect(want, "POST /groups/"+group.String()+"/unmerge", "")
}

// failWith reports a permanent failure, and returns its error once that has its task.
func (w *world) failWith(message string, headers ...string) es.Error {
	id := uuid.NewString()
	w.produce(w.errorTopic, report("orders", id, append(headers, permanent, "ehs-message="+message, "ehs-message-id="+id)...))
	stored := []p.Condition{p.Is(p.MessageID, id), p.Is(p.State, es.Permanent)}
	w.await("the error "+message, func() bool { return w.count(stored...) == 1 })
	return w.errors(stored...)[0]
}

func (w *world) awaitTasks(pager *pager, n int) {
	w.Helper()
	w.await(fmt.Sprint(n, " open tasks that have all open errors"), func() bool {
		open := pager.openIDs()
		return len(open) == n && w.count(p.Is(p.State, es.Permanent), p.Is(p.TaskID, open...)) == w.count(p.Is(p.State, es.Permanent))
	})
}

func instancesLearnOneTemplate(w *world) {
	pager := newPager()
	first, second := w.serve(ehs.WithTaskManager(pager))
	reports := make([]es.Record, 1000)
	for i := range reports {
		place := []string{"Bad ", "", "St. ", "", "La "}[i%5] + fmt.Sprintf("%co%cu%c", 'A'+i%26, 'a'+i/26%26, 'a'+i/676)
		reports[i] = report("orders", place, permanent, "ehs-message=no answer from branch "+place)
		reports[i].Partition = int32(i % 2)
	}
	w.produce(w.errorTopic, reports...)
	w.awaitState(len(reports), es.Permanent)
	w.await("one problem", func() bool { return len(first.problems()) == 1 })
	w.equal("its title", second.problems()[0].Title, "no answer from branch <*>")
	w.awaitTasks(pager, 1)
}

func mergeCarriesAllOverAndIsUndone(w *world) {
	pager := newPager()
	a, other := w.serve(ehs.WithTaskManager(pager))
	refused, reset := w.failWith("connection refused"), w.failWith("connection reset", "ehs-code=RESET")
	stays, goes := refused.GroupID, reset.GroupID
	a.expect(http.StatusNoContent, "PATCH /groups/"+stays.String(), `{"notes": "Ask the bank."}`)
	a.expect(http.StatusNoContent, "PATCH /groups/"+goes.String(), `{"ticket": "SHOP-2", "notes": "Since Monday."}`)
	ask[operator.Pause](a, "POST /pauses", fmt.Sprintf(`{"groupId": %q, "reason": "deploying"}`, goes))
	paused := func() (groups []uuid.UUID) {
		for _, pause := range ask[operator.Holds](a, "GET /holds", "").Pauses {
			groups = append(groups, pause.GroupID)
		}
		return groups
	}
	w.contains("another service", a.merge(http.StatusBadRequest, stays, w.failWith("x", "ehs-service=mail").GroupID), "one service")
	w.closeAll(p.Is(p.Service, "mail"))
	a.merge(http.StatusBadRequest, stays, stays)
	a.merge(http.StatusNotFound, stays, uuid.New())
	a.unmerge(http.StatusConflict, goes)

	a.merge(http.StatusNoContent, stays, goes)
	other.merge(http.StatusNoContent, goes, stays) // they are one already
	merged := other.problem(goes)
	w.equal("the merged problem", []any{merged.ID, merged.Open, merged.Title, merged.Ticket, merged.Merged[0].ID, paused()},
		[]any{stays, int64(2), "connection refused", "SHOP-2", goes, []uuid.UUID{stays}})
	w.equal("its notes", merged.Notes,
		"Ask the bank.\n\nFrom the merged problem "+goes.String()[:8]+", which brought the ticket SHOP-2.\nSince Monday.")
	w.equal("its latest audit entry", merged.Audit[0].Action, es.ActionMerge)
	w.awaitTasks(pager, 1)
	later := w.failWith("connection reset", "ehs-code=RESET")
	w.equal("a later error's problem and task", []uuid.UUID{later.GroupID, later.TaskID}, []uuid.UUID{stays, refused.TaskID})
	_, closings := pager.calls()
	w.contains("why the other task was closed", fmt.Sprint(closings), "merged into another")

	other.unmerge(http.StatusNoContent, goes)
	left, back := a.problem(stays), a.problem(goes)
	w.equal("the problem that stays", []any{left.Open, left.Ticket, left.Notes, len(left.Merged)}, []any{int64(1), "", "Ask the bank.", 0})
	w.equal("the other", []any{back.Open, back.Ticket, back.Notes, paused()}, []any{int64(2), "SHOP-2", "Since Monday.", []uuid.UUID{goes}})
	w.awaitTasks(pager, 2)
	w.equal("a later error's problem", w.failWith("connection reset", "ehs-code=RESET").GroupID, goes)

	a.merge(http.StatusNoContent, stays, goes)
	w.closeAll()
	w.awaitTasks(pager, 0)
	w.awaitState(5, es.Deleted)
	w.checkClosings(pager)
	w.advance(181 * day)
	w.await("housekeeping", func() bool { return w.count() == 0 })
	w.equal("the problem of an error after all have expired", w.failWith("connection reset", "ehs-code=RESET").GroupID, stays)
}

func mergedProblemsOnlyTaskServesBoth(w *world) {
	pager := newPager()
	a, _ := w.serve(ehs.WithTaskManager(pager))
	stays := w.failWith("connection refused").GroupID
	w.closeAll()
	w.awaitState(1, es.Deleted)
	reset := w.failWith("connection reset")
	a.merge(http.StatusNoContent, stays, reset.GroupID)
	w.equal("the task of a later error", w.failWith("connection refused").TaskID, reset.TaskID)

	_ = pager.with(func() { pager.failure = errors.New("down") })
	a.unmerge(http.StatusNoContent, reset.GroupID)
	w.await("a failed call", func() bool { created, _ := pager.calls(); return len(created) > 2 })
	_ = pager.with(func() { pager.failure, pager.created = nil, nil })
	w.advance(time.Hour)
	w.await("the call to be repeated", func() bool { created, _ := pager.calls(); return len(created) > 0 })
	w.awaitTasks(pager, 2)
	w.equal("errors with the first task", w.count(p.Is(p.TaskID, reset.TaskID)), 1)
}

func mergeKeepsAHold(w *world) {
	a, _, resends := w.outage(150)
	w.advance(time.Hour)
	held := a.awaitHold(0).GroupID
	w.awaitState(150, es.TemporaryRetryPending)
	stays := w.failWith("another", "ehs-code=OTHER").GroupID
	a.merge(http.StatusNoContent, stays, held)
	w.await("the hold to move", func() bool {
		holds := ask[operator.Holds](a, "GET /holds", "").Holds
		return len(holds) == 1 && holds[0].GroupID == stays
	})
	w.advanceTo(a.awaitHold(0).NextProbe)
	a.awaitHold(1)
	w.equal("resends: those before the hold, and a probe", resends(), 101)
}

func unmergeReleasesNoPausedResend(w *world) {
	const n = 2500 // more than a request moves
	orders := w.topic("orders", 1)
	a, _ := w.serve()
	stays := w.failWith("another").GroupID
	w.produce(w.errorTopic, numbered(n, orders, "ehs-code=DOWN")...)
	paused := w.awaitState(n, es.TemporaryRetryPending)[0].GroupID
	ask[operator.Pause](a, "POST /pauses", fmt.Sprintf(`{"groupId": %q, "reason": "deploying", "for": "1d"}`, paused))
	w.advance(time.Hour)
	awaitPause := func(on uuid.UUID) {
		w.await("the pause to have moved", func() bool {
			pauses := ask[operator.Holds](a, "GET /holds", "").Pauses
			return len(pauses) == 1 && pauses[0].GroupID == on
		})
	}
	a.merge(http.StatusNoContent, stays, paused)
	awaitPause(stays)
	a.unmerge(http.StatusNoContent, paused)
	awaitPause(paused)
	w.equal("errors that still wait", w.count(p.Is(p.GroupID, paused), p.Is(p.State, es.TemporaryRetryPending)), n)
}

func erasureReachesAMergedProblemsTitle(w *world) {
	a, _ := w.serve()
	stays, personal := w.failWith("connection refused").GroupID, w.failWith("Ottilie owes too much")
	a.merge(http.StatusNoContent, stays, personal.GroupID)
	names := func() bool {
		return strings.Contains(a.expect(http.StatusOK, "GET /groups/"+stays.String(), ""), "Ottilie")
	}
	w.equal("the name is shown", names(), true)
	a.expect(http.StatusNoContent, "POST "+at(personal, "/erase"), `{"reason": "on request"}`)
	w.equal("the name is shown after the erasure", names(), false)
}
