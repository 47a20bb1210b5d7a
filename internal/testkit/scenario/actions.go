package scenario

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/persistence"
)

func actionOnAResolvedErrorIsRefused(w *world) {
	orders := w.topic("orders", 1)
	fresh, stale := w.serve()
	w.produce(w.errorTopic, numbered(3, orders, permanent)...)
	errs := w.awaitState(3, es.Permanent)
	for i, action := range []string{"resend", "close", "erase"} {
		fresh.act(errs[i], action, http.StatusNoContent)
		stale.act(errs[i], "resend", http.StatusConflict)
		stale.act(errs[i], "close", http.StatusConflict)
		stale.expect(http.StatusConflict, "POST "+at(errs[i], "/edit-and-resend"), `{"value": "v"}`)
	}
	w.equal("records", w.ends(orders), []int64{1})
}

// concurrentUpdateStore updates the errors once, just before an operator's update, as the task job can.
type concurrentUpdateStore struct {
	persistence.Store
	once *sync.Once
}

func (s concurrentUpdateStore) Update(ctx context.Context, batch persistence.Batch) ([]uuid.UUID, error) {
	if len(batch.Audit) > 0 {
		s.once.Do(func() {
			errs, _ := s.Find(ctx, persistence.Query{})
			_, _ = s.Store.Update(ctx, persistence.Batch{Errors: errs})
		})
	}
	return s.Store.Update(ctx, batch)
}

func backgroundChangeIsNoConflict(w *world) {
	a, _ := w.serve(ehs.WithStore(concurrentUpdateStore{w.open(), &sync.Once{}}))
	w.produce(w.errorTopic, report("orders", "v"))
	a.act(w.awaitState(1, es.TemporaryRetryPending)[0], "close", http.StatusNoContent)
	w.awaitState(1, es.Deleted)
}

func everyDigitSurvivesAnEdit(w *world) {
	const original, edited = `{"id":9007199254740993, "sum":1.10}`, `{"id":9007199254740993, "sum":2.10}`
	orders := w.topic("orders", 1)
	a, _ := w.serve()
	w.produce(w.errorTopic, report(orders, original, permanent, "a=1"))
	e := w.awaitState(1, es.Permanent)[0]
	w.equal("viewed", string(ask[operator.Message](a, "GET "+at(e, "/message"), "").Value), original)
	w.contains("exported", a.expect(http.StatusOK, "GET /export", ""), "9007199254740993")
	a.expect(http.StatusBadRequest, "POST "+at(e, "/edit-and-resend"), `{"value": "{"}`)
	a.expect(http.StatusNoContent, "POST "+at(e, "/edit-and-resend"),
		fmt.Sprintf(`{"value": %q, "headers": [{"key": "a", "value": {"text": "2"}}]}`, edited))
	sent := w.read(orders)
	w.equal("sent", []any{len(sent), string(sent[0].Value), sent[0].Headers[0]}, []any{1, edited, es.Header{Key: "a", Value: []byte("2")}})
	w.awaitState(1, es.PermanentRetried)
	message := ask[operator.Message](a, "GET "+at(e, "/message"), "")
	w.equal("kept", []string{string(message.Value), string(message.Headers[0].Value), string(message.Edited.Value)},
		[]string{original, "1", edited})
	w.equal("downloaded", a.expect(http.StatusOK, "GET "+at(e, "/payload"), ""), original)
}

func (a api) marks() (marks []string) {
	a.Helper()
	for _, g := range ask[operator.GroupPage](a, "GET /groups", "").Groups {
		marks = append(marks, g.Mark)
	}
	return marks
}

func closedProblemRegresses(w *world) {
	a, other := w.serve()
	w.produce(w.errorTopic, numbered(3, "orders", permanent)...)
	group := w.awaitState(3, es.Permanent)[0].GroupID
	w.equal("at first", a.marks(), []string{"new"})
	a.finish(a.begin("group="+group.String(), `{"action": "close", "reason": "fixed"}`))
	w.equal("closed", a.marks(), []string(nil))
	w.produce(w.errorTopic, report("orders", "again", permanent))
	w.awaitState(1, es.Permanent)
	w.equal("after another failure", other.marks(), []string{"regressed"})
}

func errorIsReopenedOnce(w *world) {
	orders := w.topic("orders", 1)
	first, second := w.serve()
	w.produce(w.errorTopic, report(orders, "v", permanent, "ehs-partition=0", "ehs-offset=7"))
	old := w.awaitState(1, es.Permanent)[0]
	first.act(old, "reopen", http.StatusConflict)
	first.act(old, "close", http.StatusNoContent)
	first.act(old, "reopen", http.StatusNoContent)
	second.act(old, "reopen", http.StatusConflict)
	w.equal("in bulk", first.finish(first.begin("", `{"action": "reopen"}`)), counts{total: 1, skipped: 1})
	w.equal("no regression", first.marks(), []string{"new"})
	reopened := w.awaitState(1, es.Permanent)[0]
	w.equal("attempts", len(ask[operator.Detail](first, "GET "+at(reopened, ""), "").Attempts), 2)
	second.act(reopened, "resend", http.StatusNoContent)
	second.act(old, "reopen", http.StatusConflict)
	w.equal("errors and the value sent", []any{w.count(), string(w.read(orders)[0].Value)}, []any{2, "v"})
}

// tablesWith returns the tables that hold the text, in any column.
func (w *world) tablesWith(text string) (tables []string) {
	for _, table := range strings.Fields("errors contents frames groups audit operations items documents locks erasures") {
		if strings.Contains(w.dump("ehs_"+table), text) {
			tables = append(tables, table)
		}
	}
	return tables
}

func (w *world) dump(table string) string {
	rows, err := w.db.SQL.QueryContext(w.Context(), "SELECT * FROM "+table)
	w.ok(err)
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	w.ok(err)
	var all strings.Builder
	for rows.Next() {
		cells, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range cells {
			targets[i] = &cells[i]
		}
		w.ok(rows.Scan(targets...))
		fmt.Fprintln(&all, cells)
	}
	w.ok(rows.Err())
	return all.String()
}

func erasureLeavesNoTrace(w *world) {
	const person = "Lovelace"
	orders, service := w.topic("orders", 1), newTaskService()
	a, _ := w.serve(ehs.WithTaskManager(service))
	about := func(name string, headers ...string) es.Record {
		r := report(orders, name, append([]string{
			"customer=" + name, "ehs-message=no account for " + name, "ehs-description=" + name, "ehs-stack-hash=0a",
			"ehs-stack-trace=Error: " + name + "\n\tat Billing.run(Billing.java:1)", "ehs-failed-at=" + name,
		}, headers...)...)
		r.Key = []byte(name)
		return r
	}
	w.produce(w.errorTopic, about(person), about(person, "ehs-message-id="+person), about(person, "ehs-code=ALONE"),
		about(person, "ehs-code=TICKET"),
		about(person, "ehs-partition=0", "ehs-offset=7"), about(person, permanent), about("Babbage", permanent))
	pending, open := w.awaitState(5, es.TemporaryRetryPending), w.awaitState(2, es.Permanent)
	a.expect(http.StatusNoContent, "PATCH /groups/"+pending[3].GroupID.String(), `{"ticket": "T-1"}`)
	a.expect(http.StatusNoContent, "POST "+at(pending[0], "/edit-and-resend"), `{"value": "Ada Lovelace", "reason": "Lovelace called"}`)
	a.finish(a.begin("id="+pending[1].ID.String(), `{"action": "close", "reason": "Lovelace has paid"}`))
	a.act(pending[1], "reopen", http.StatusNoContent)
	// The resend fails too, with nothing in it that a search for the person would find.
	w.produce(w.errorTopic, report(orders, "anonymous", "ehs-resend-id="+pending[0].ID.String()))
	w.awaitIntake()
	w.awaitState(3, es.Permanent)
	a.expect(http.StatusOK, "GET /export?q="+person, "")
	a.list("payload=" + person)
	a.draft("q="+person, "resend")
	w.equal("before", w.tablesWith(person), []string{"errors", "contents", "groups", "audit", "operations"})

	a.expect(http.StatusBadRequest, "POST /operations?state=all", `{"action": "erase", "reason": "request 17"}`)
	a.act(pending[1], "erase", http.StatusNoContent)
	w.equal("counts", a.finish(a.begin("payload="+person, `{"action": "erase", "reason": "request 17"}`)), counts{total: 6, done: 6})
	w.equal("after", w.tablesWith(person), []string(nil))
	w.equal("the reason for it", w.tablesWith("request 17"), []string{"audit", "operations"})
	a.expect(http.StatusNotFound, "GET "+at(open[0], "/message"), "")
	w.equal("its page", ask[operator.Detail](a, "GET "+at(open[0], ""), "").Audit[0].Action, es.ActionErase)
	w.equal("the title", ask[operator.GroupDetail](a, "GET /groups/"+open[1].GroupID.String(), "").Title, "no account for <*>")

	w.advance(2 * time.Hour)
	w.awaitState(7, es.Deleted)
	_, closed := service.state()
	w.equal("tasks closed", []any{len(closed), closed[identity.Task(open[0].ID)].ErrorID}, []any{2, open[0].ID})
	w.instance(ehs.WithServiceName(w.group("rereader")))
	w.awaitCommitted(w.group("rereader"), w.errorTopic)
	left, _ := a.list("state=all")
	w.equal("after all was read again", []any{w.tablesWith(person), len(left), w.count(), w.ends(orders)},
		[]any{[]string(nil), 1, 9, []int64{1}})
}

func erasureReachesAnAttemptAfterItsDraft(w *world) {
	orders := w.topic("orders", 1)
	a, _ := w.serve(retries(3, 30*time.Minute))
	w.service("billing", orders, failing(2).handle)
	w.produce(orders, es.Record{Value: []byte(secret)})
	w.awaitState(1, es.TemporaryRetryPending)
	op := a.draft("payload="+secret, "erase")
	w.advance(30 * time.Minute)
	w.await("the second failure", func() bool { return w.count() == 2 })
	a.command(op, "start", `{"reason": "request 17"}`)
	w.equal("counts", a.finish(op), counts{total: 1, done: 1})
	w.equal("traces", w.tablesWith(secret), []string(nil))
}

func deadLettersAreReactivatedOrDismissed(w *world) {
	w.create(w.errorTopic, 1)
	w.create(w.deadLetterTopic, 1)
	rejecting, stop := w.stoppableInstance(ehs.WithStore(rejectingStore{w.open()}))
	w.equal("at first", ask[operator.DeadLetterPage](w.api(rejecting), "GET /dead-letters", "").Total, int64(0))
	for _, r := range []es.Record{report("orders", "37"), {Key: []byte("k"), Value: []byte("\xff" + secret)}, {Value: []byte("junk")}} {
		w.produce(w.errorTopic, r)
		w.awaitIntake()
	}
	stop()
	a := w.api(w.instance())
	waiting := func() (ids []string) {
		for cursor, more := "", true; more; more = cursor != "" {
			page := ask[operator.DeadLetterPage](a, "GET /dead-letters?limit=2&cursor="+cursor, "")
			for _, letter := range page.DeadLetters {
				ids = append(ids, letter.ID)
			}
			cursor = page.Next
		}
		return ids
	}
	w.equal("listed", waiting(), []string{"0-0", "0-1", "0-2"})
	letter := ask[operator.DeadLetterDetail](a, "GET /dead-letters/0-1", "")
	w.equal("viewed", []string{string(letter.Content.Value), letter.ErrorTopic}, []string{"\xff" + secret, w.errorTopic})
	w.contains("reason", letter.Reason, "ehs-topic")
	for _, id := range []string{"0-3", "0-99", "7-0", "x"} {
		a.expect(http.StatusNotFound, "GET /dead-letters/"+id, "")
	}

	a.expect(http.StatusBadRequest, "POST /dead-letters/reactivate", `{"ids": ["0-1"]}`)
	orders := w.topic("orders", 1)
	w.contains("a missing topic", a.expect(http.StatusBadRequest, "POST /dead-letters/reactivate",
		fmt.Sprintf(`{"ids": ["0-1"], "topic": "%s-ordres"}`, w.system)), "Check its spelling")
	for _, want := range []int{http.StatusNoContent, http.StatusConflict} {
		a.expect(want, "POST /dead-letters/reactivate", fmt.Sprintf(`{"ids": ["0-1"], "topic": %q, "service": "mail"}`, orders))
		w.equal("one is reactivated", waiting(), []string{"0-0", "0-2"})
	}
	a.expect(http.StatusNoContent, "POST /dead-letters/dismiss", `{"ids": ["0-2"]}`)
	a.expect(http.StatusNoContent, "POST /dead-letters/reactivate", `{"ids": ["0-0", "0-0"]}`)
	w.awaitIntake()
	w.equal("dead letters and errors", []any{waiting(), w.count(), w.ends(w.deadLetterTopic)}, []any{[]string(nil), 2, []int64{3}})
	e := w.awaitState(1, es.Permanent)[0]
	w.equal("stored", []any{content(e.Event.Record), e.Event.Topic, e.Failure.Service},
		[]any{es.Record{Partition: -1, Key: []byte("k"), Value: []byte("\xff" + secret)}, orders, "mail"})
	w.equal("the links", []any{e.DeadLetter, ask[operator.DeadLetterDetail](a, "GET /dead-letters/0-1", "").ErrorID}, []any{"0-1", e.ID})
}
