package scenario

import (
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
	p "github.com/ehs/ehs/persistence"
)

var ruleScenarios = []func(*world){ruleClosesUntilItsLimit, burstStopsARuleAndPagesAgain, rulesMuteAndRetryUntilTheyEnd}

func (a api) makeRule(group uuid.UUID, body string) operator.Rule {
	a.Helper()
	return ask[operator.Rule](a, "POST /groups/"+group.String()+"/rules", body)
}

func ruleClosesUntilItsLimit(w *world) {
	pager := newPager()
	a, other := w.serve(ehs.WithTaskManager(pager))
	group := w.failWith("known").GroupID
	w.closeAll()
	w.awaitTasks(pager, 0)
	for body, want := range map[string]string{
		`{"action": "drop", "reason": "r"}`: "close, mute or retry", `{"action": "close"}`: "reason",
		`{"action": "close", "reason": "r", "for": "400d"}`: "366d", `{"action": "close", "reason": "r", "limit": 0}`: "between 1",
	} {
		w.contains(body, a.expect(http.StatusBadRequest, "POST /groups/"+group.String()+"/rules", body), want)
	}
	rule := a.makeRule(group, `{"action": " Close", "reason": "harmless", "limit": 5}`)
	other.expect(http.StatusConflict, "POST /groups/"+group.String()+"/rules", `{"action": "mute", "reason": "r"}`)
	ruled, stored := p.Is(p.RuleID, rule.ID), 1
	fail := func(n int) { // as temporary, which would call nobody by itself
		for range n {
			w.produce(w.errorTopic, report("orders", uuid.NewString(), "ehs-message=known"))
		}
		stored += n
		w.await("the errors", func() bool { return w.count() == stored })
	}
	fail(5)
	w.advance(61 * time.Minute)
	fail(5)
	closed := w.errors(ruled, p.Is(p.State, es.Deleted))
	w.equal("closed, and tasks", []any{len(closed), closed[0].ClosingReason, len(pager.openIDs())}, []any{10, "harmless", 0})
	w.equal("the rule that it names", ask[operator.Detail](other, "GET "+at(closed[0], ""), "").Rule.ID, rule.ID)

	fail(1)
	w.contains("the one too many", w.awaitState(1, es.Permanent)[0].Escalation, "more than 5 came within an hour")
	w.awaitTasks(pager, 1)
	w.await("the rule to stop", func() bool { return ask[operator.RuleList](other, "GET /rules", "").Rules[0].State == "stopped" })
	listed := ask[operator.RuleList](a, "GET /rules", "").Rules[0]
	w.equal("what it has done", []any{listed.Errors, listed.Title}, []any{int64(10), "known"})
	w.advance(2 * time.Hour)
	w.equal("a later error's rule", w.failWith("known").RuleID, uuid.Nil)

	a.finish(a.begin("rule="+rule.ID.String(), `{"action": "reopen"}`))
	w.awaitState(12, es.Permanent)
}

// The burst is on two partitions, so that its halves can be stored at once, each within the limit.
func burstStopsARuleAndPagesAgain(w *world) {
	pager := newPager()
	a, _ := w.serve(ehs.WithTaskManager(pager))
	for _, action := range []string{"close", "mute", "retry"} {
		group := w.failWith(action + " refused").GroupID
		w.await("the problem's task", func() bool { return w.count(p.Is(p.GroupID, group), p.Is(p.State, es.Permanent)) == 1 })
		tasks := len(pager.openIDs())
		w.advance(time.Minute)
		a.makeRule(group, `{"action": "`+action+`", "reason": "harmless", "limit": 50}`)
		var burst []es.Record
		for i := range 100 {
			burst = append(burst, report("orders", uuid.NewString(), permanent, "ehs-message="+action+" refused"))
			burst[i].Partition = int32(i % 2)
		}
		w.produce(w.errorTopic, burst...)
		w.awaitIntake()
		w.await("the rule to stop", func() bool { return ask[operator.RuleList](a, "GET /rules", "").Rules[0].State == "stopped" })
		w.await("another task", func() bool { return len(pager.openIDs()) > tasks })
		w.await("all tasks", func() bool { return w.count(p.Is(p.State, es.SendToManualTask)) == 0 })
	}
}

func rulesMuteAndRetryUntilTheyEnd(w *world) {
	orders, pager := w.topic("orders", 1), newPager()
	a, _ := w.serve(ehs.WithTaskManager(pager))
	muted, retried, merged := w.failWith("refused").GroupID, w.failWith("reset").GroupID, w.failWith("lost").GroupID
	w.closeAll()
	w.awaitTasks(pager, 0)
	mute := a.makeRule(muted, `{"action": "mute", "reason": "known", "for": "1h"}`)
	retry := a.makeRule(retried, `{"action": "retry", "reason": "it passes"}`)
	a.merge(http.StatusNoContent, muted, merged)
	for _, message := range []string{"refused", "lost"} {
		e := w.failWith(message)
		w.equal("the rule and the task of "+message, []uuid.UUID{e.RuleID, e.TaskID}, []uuid.UUID{mute.ID, uuid.Nil})
	}
	w.produce(w.errorTopic, report(orders, "again", permanent, "ehs-message=reset"))
	w.equal("the rule of the retried one", w.awaitState(1, es.TemporaryRetryPending)[0].RuleID, retry.ID)

	w.advance(time.Hour)
	w.awaitState(1, es.TemporaryRetried)
	a.expect(http.StatusNoContent, "DELETE /rules/"+retry.ID.String(), "")
	a.expect(http.StatusConflict, "DELETE /rules/"+mute.ID.String(), "")
	w.failWith("refused")
	w.failWith("reset")
	rules := ask[operator.RuleList](a, "GET /rules", "").Rules
	w.equal("states, and tasks", fmt.Sprintln(rules[0].State, rules[1].State, len(pager.openIDs())), "ended expired 2\n")
}
