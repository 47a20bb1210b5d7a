package scenario

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
	"github.com/ehs/ehs/tasks"
)

const (
	day       = 24 * time.Hour
	permanent = "ehs-temporality=permanent"
)

// taskService keeps tasks. While it is down it does the work but returns an error, as after a timeout.
type taskService struct {
	mu      sync.Mutex
	down    bool
	tasks   map[uuid.UUID]tasks.Task
	endings map[uuid.UUID]tasks.Closing
}

func newTaskService() *taskService {
	return &taskService{tasks: map[uuid.UUID]tasks.Task{}, endings: map[uuid.UUID]tasks.Closing{}}
}

func (*taskService) Scope() tasks.Scope { return tasks.PerError }

func (s *taskService) with(f func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	if s.down {
		return errors.New("504 Gateway Timeout")
	}
	return nil
}

func (s *taskService) Create(_ context.Context, task tasks.Task) error {
	return s.with(func() { s.tasks[task.ID] = task })
}

func (s *taskService) Close(_ context.Context, closing tasks.Closing) error {
	return s.with(func() { s.endings[closing.TaskID] = closing })
}

func (s *taskService) setDown(down bool) { _ = s.with(func() { s.down = down }) }

func (s *taskService) state() (created map[uuid.UUID]tasks.Task, closed map[uuid.UUID]tasks.Closing) {
	_ = s.with(func() { created, closed = maps.Clone(s.tasks), maps.Clone(s.endings) })
	return created, closed
}

func tasksFollowTheStates(w *world) {
	orders, service, actions := w.topic("orders", 1), newTaskService(), w.operator()
	w.start(ehs.WithTaskManager(service), ehs.WithHTTP(ehs.HTTP{PublicURL: "https://ehs.example.org/shop"}),
		ehs.WithTaskHook(func(e es.Error, task tasks.Task) tasks.Task {
			task.ID, task.Title = uuid.New(), string(e.Event.Value)+": "+task.Title
			return task
		}))
	w.produce(w.errorTopic, report(orders, "a", permanent, "ehs-code=BAD", "ehs-message-type=Order"), report(orders, "b", permanent),
		report(orders, "c"))
	errs := append(w.awaitState(2, es.Permanent), w.awaitState(1, es.TemporaryRetryPending)...)
	created, _ := service.state()
	task := created[identity.Task(errs[0].ID)]
	w.equal("task", []any{len(created), task.Title, task.URL},
		[]any{2, "a: billing failed on Order: BAD", "https://ehs.example.org/shop/errors/" + errs[0].ID.String()})

	service.setDown(true)
	w.ok(actions.Resend(w.Context(), errs[0].ID))
	w.ok(actions.Close(w.Context(), errs[1].ID, "obsolete"))
	w.ok(actions.Close(w.Context(), errs[2].ID, "obsolete"))
	w.awaitState(1, es.ResolveOnManualTask)
	w.awaitState(1, es.DeleteOnManualTask)
	w.equal("a resend after the close", isConflict(actions.Resend(w.Context(), errs[1].ID)), true)

	service.setDown(false)
	w.await("the tasks to close", func() bool {
		w.advance(time.Hour)
		return w.count(persistence.Is(persistence.State, es.PermanentRetried, es.Deleted)) == 3
	})
	_, closed := service.state()
	w.equal("closings", closed, map[uuid.UUID]tasks.Closing{
		task.ID: {
			TaskID: task.ID, Service: "billing", GroupID: errs[0].GroupID,
			ErrorID: errs[0].ID, Title: "billing failed on Order: BAD", Resent: true,
		},
		identity.Task(errs[1].ID): {
			TaskID: identity.Task(errs[1].ID), Service: "billing", GroupID: errs[1].GroupID, ErrorID: errs[1].ID,
			Title: created[identity.Task(errs[1].ID)].Title[len("b: "):], Reason: "obsolete",
		},
	})
	w.equal("records", w.ends(orders), []int64{1})
}

// hangingTasks answers no call until release is closed.
type hangingTasks struct {
	*taskService
	release chan struct{}
}

func (h hangingTasks) Create(ctx context.Context, task tasks.Task) error {
	err := h.taskService.Create(ctx, task)
	select {
	case <-h.release:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func taskServiceDownDelaysNothing(w *world) {
	orders, service := w.topic("orders", 1), hangingTasks{newTaskService(), make(chan struct{})}
	service.setDown(true)
	w.start(ehs.WithTaskManager(service), retries(1, time.Nanosecond))
	for i := range 30 {
		w.produce(w.errorTopic, report(orders, fmt.Sprint(i), permanent))
	}
	w.await("a call that hangs", func() bool {
		created, _ := service.state()
		return len(created) > 0
	})
	w.produce(w.errorTopic, report(orders, "temporary"))
	w.awaitState(1, es.TemporaryRetried)
	first := w.awaitState(30, es.SendToManualTask)[0]
	w.ok(w.operator().Close(w.Context(), first.ID, "while its task was being created"))

	close(service.release)
	w.awaitLog("the task manager failed")
	service.setDown(false)
	w.await("the tasks to catch up", func() bool {
		w.advance(time.Hour)
		return w.count(persistence.Is(persistence.State, es.Permanent, es.Deleted)) == 30
	})
	created, closed := service.state()
	w.equal("tasks created and closed", []any{len(created), slices.Collect(maps.Keys(closed))},
		[]any{30, []uuid.UUID{identity.Task(first.ID)}})
}

func hooksThatPanicLoseNothing(w *world) {
	mutateOrPanic := func(e es.Error, code string) {
		clear(e.Event.Value)
		if e.Failure.Code == code {
			panic(secret)
		}
	}
	w.start(
		ehs.WithClassifier(func(e es.Error) es.Temporality {
			mutateOrPanic(e, "classify")
			return map[string]es.Temporality{"to permanent": es.TemporalityPermanent,
				"to temporary": es.TemporalityTemporary}[e.Failure.Code]
		}),
		ehs.WithFingerprint(func(e es.Error) string {
			mutateOrPanic(e, "fingerprint")
			return "mine"
		}),
		ehs.WithResendingStrategy(resend.StrategyFunc(func(_ context.Context, e es.Error) resend.Decision {
			mutateOrPanic(e, "strategy")
			return resend.Decision{Resend: true, Delay: time.Hour}
		})),
		ehs.WithTaskManager(newTaskService()), ehs.WithTaskHook(func(es.Error, tasks.Task) tasks.Task { panic(secret) }))
	w.produce(w.errorTopic, report("orders", "v", "ehs-code=classify"), report("orders", "v", "ehs-code=strategy"),
		report("orders", "v", "ehs-code=to permanent"),
		report("orders", "v", "ehs-code=fingerprint"), report("orders", "v", "ehs-code=to temporary", permanent))
	var got []string
	for _, e := range append(w.awaitState(3, es.Permanent), w.awaitState(2, es.TemporaryRetryPending)...) {
		groups, err := w.store.FindGroups(w.Context(),
			persistence.Query{Filter: persistence.Filter{persistence.Is(persistence.ID, e.GroupID)}})
		w.ok(err)
		got = append(got, fmt.Sprintf("%s|%s|%t|%s", e.Failure.Code, e.Event.Value, groups[0].Fingerprint == "mine", e.Escalation))
	}
	w.equal("errors", got, []string{
		"classify|v|true|The classify hook panicked.", "strategy|v|true|The resending strategy panicked.",
		"to permanent|v|true|It was classified as permanent.", "fingerprint|v|false|", "to temporary|v|true|",
	})
}

func openErrorsNeverExpire(w *world) {
	var batch persistence.Batch
	add := func(n int, state es.State, resolvedAt time.Time) {
		for range n {
			batch.Errors = append(batch.Errors, es.Error{
				ID: uuid.Must(uuid.NewV7()), State: state, CreatedAt: w.now(), ResolvedAt: resolvedAt,
			})
		}
	}
	open := w.size(2500, 50_000)
	add(open, es.Permanent, time.Time{})
	add(1, es.SendToManualTask, time.Time{})
	add(1, es.TemporaryRetryPending, time.Time{})
	add(1, es.DeleteOnManualTask, w.now())
	add(1, es.Deleted, w.now().Add(364*day)) // old, but closed yesterday
	add(1200, es.Deleted, w.now())
	for errs := range slices.Chunk(batch.Errors, 5000) {
		_, err := w.store.Add(w.Context(), persistence.Batch{Errors: errs})
		w.ok(err)
	}
	w.advance(365 * day)
	w.instance(ehs.WithSchedules(ehs.Schedules{
		Resend: "1s", Outcomes: "1s", Tasks: "1s", Operations: "1s", Housekeeping: "1h", Gauges: "15s",
	}))
	w.awaitLog("deleted expired errors")
	w.equal("errors", w.count(), open+4)
}

func housekeepingLeavesNoOrphans(w *world) {
	orders, actions := w.topic("orders", 1), w.operator()
	w.start()
	trace := func(frame string) string { return "ehs-stack-trace=failed\n\tat " + frame }
	w.produce(w.errorTopic, report(orders, "resent", trace("Shared"), "a=1"), report(orders, "closed", trace("Own"), permanent),
		report(orders, "open", trace("Shared"), permanent))
	w.ok(actions.Resend(w.Context(), w.awaitState(1, es.TemporaryRetryPending)[0].ID))
	w.ok(actions.Close(w.Context(), w.awaitState(2, es.Permanent)[0].ID, "obsolete"))
	w.awaitState(1, es.Deleted)
	rows := func() [5]int {
		return [5]int{w.rows("ehs_errors"), w.rows("ehs_contents"), w.rows("ehs_frames"), w.rows("ehs_groups"), w.rows("ehs_audit")}
	}
	w.equal("rows before", rows(), [5]int{3, 3, 2, 2, 2})
	w.advance(181 * day)
	w.await("housekeeping", func() bool { return w.count() == 1 })
	w.equal("rows after", rows(), [5]int{1, 1, 1, 1, 0})
	w.equal("the open error's trace", w.errors()[0].Failure.StackTrace, "failed\n\tat Shared")
}

func everyInstanceServesTheGauges(w *world) {
	w.create(w.errorTopic, 1)
	w.create(w.deadLetterTopic, 1)
	w.produce(w.errorTopic, report("orders", "1", permanent), report("orders", "2", permanent, "ehs-code=X"),
		report("orders", "3", permanent),
		report("orders", "4"), es.Record{})
	first := w.instance(retries(1, 30*day))
	w.awaitIntake()
	w.awaitState(3, es.Permanent)
	second := w.instance()
	w.advance(1_000_000 * time.Second)
	gauges := []string{
		"eh_temporary_retry_pending 1\n", "eh_permanent_open 3\n", "eh_permanent_pending_manualtask_create 0\n",
		"eh_permanent_pending_manualtask_resolve 0\n",
		"eh_permanent_pending_manualtask_delete 0\n", "eh_error_groups_with_open_errors 2\n",
		`eh_open_errors_by_cluster{cluster="default"} 4` + "\n",
		`eh_permanent_open_by_service{causing_service="billing",team=""} 3` + "\n",
		`eh_temporary_retry_pending_by_service{causing_service="billing",team=""} 1` + "\n",
		`eh_error_groups_with_open_errors_by_service{causing_service="billing",team=""} 2` + "\n",
		"eh_oldest_open_error_age_seconds 1.000", "eh_resend_lag_seconds 0\n",
		fmt.Sprintf("eh_intake_lag{cluster=\"default\",topic=%q} 0\n", w.errorTopic),
	}
	counters := []string{
		"eh_created_temporary_errors_total 1\n", `eh_created_permanent_errors_total{causing_service="billing"} 3` + "\n",
		`eh_dead_letters_total{reason="no_report"} 1` + "\n",
	}
	for i, instance := range []http.Handler{first, second} {
		want := [][]string{append(counters, gauges...), gauges}[i]
		w.await(fmt.Sprint("the metrics ", want), func() bool {
			_, body := w.get(instance, "/metrics")
			return !slices.ContainsFunc(want, func(line string) bool { return !strings.Contains(body, "\n"+line) })
		})
	}
}
