package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/persistence"
)

const manyProblems, missingTopics = 20_000, 2_000

// dueIn makes every error a due one of one service, in the problem that group returns.
func dueIn(group func() uuid.UUID) setState {
	return func(_ workload, _ int, e *errorstate.Error) {
		e.State, e.DueAt, e.GroupID = errorstate.TemporaryRetryPending, e.CreatedAt, group()
		e.Failure.Service, e.Failure.ConsumerGroup = causes[0].service, causes[0].service
	}
}

func measureProblems(ctx context.Context, r *rig) error {
	var one, each, eachWithHolds series
	measure := func(rates *series, label string, group func() uuid.UUID, settings ...string) func(*database) error {
		return r.onWorkload(ctx, r.size(manyProblems), func(db *database, w workload) (int, error) {
			return w.failures, rates.add(r.resendRate(ctx, label, db, w, w.failures, dueIn(group), settings...))
		})
	}
	if err := r.repeat(ctx, measure(&one, "one-problem", func() uuid.UUID { return uuid.Max }, holdsOff),
		measure(&each, "a-problem-each", uuid.New, holdsOff), measure(&eachWithHolds, "a-problem-each-with-holds", uuid.New)); err != nil {
		return err
	}
	r.note(count(r.size(manyProblems))+" due resends in one problem, resends/s", median(one))
	r.note("A problem each, resends/s", median(each))
	r.note("A problem each ÷ one problem", median(each)/median(one))
	r.note("A problem each with holds on ÷ one problem", median(eachWithHolds)/median(one))
	return nil
}

// measureFairness sees how long one service's resends wait beside another's trouble.
func measureFairness(ctx context.Context, r *rig) error {
	missing := func(w workload, i int, e *errorstate.Error) {
		dueIn(uuid.New)(w, i, e)
		e.Event.Topic = fmt.Sprint("missing-", i)
	}
	for _, trouble := range []struct {
		name     string
		failures int
		setState setState
	}{{"missing topics", r.size(missingTopics), missing}, {"resends on its topic", r.size(manyProblems), dueIn(uuid.New)}} {
		topic, err := r.newTopic(ctx, "orders")
		if err != nil {
			return err
		}
		var longest time.Duration
		var unready int
		if err := r.onDatabase(ctx, func(db *database) error {
			return r.onInstance(ctx, "fairness", db, r.quietTopic, []string{"EHS_LOG_LEVEL=error"}, func(in *instance) error {
				w := newWorkload(topic, trouble.failures)
				resume, err := r.fillPaused(ctx, in, db, w, trouble.setState)
				if err != nil {
					return err
				}
				longest, unready, err = r.watchHealthy(ctx, in, db, w, resume)
				return err
			})
		}); err != nil {
			return err
		}
		beside := "Beside " + count(trouble.failures) + " " + trouble.name
		r.note(beside+": longest wait of a healthy resend, s", longest.Seconds())
		r.note(beside+": failed probes of `/readyz`", float64(unready))
	}
	return nil
}

// watchHealthy lets one resend of another service fall due after the other. At full size, it goes on past the trouble's second try.
func (r *rig) watchHealthy(
	ctx context.Context, in *instance, db *database, w workload, begin func() error,
) (longest time.Duration, unready int, err error) {
	probing, stop := context.WithCancel(ctx)
	failures := make(chan int)
	go func() {
		failed := 0
		for jobs.Sleep(probing, 100*time.Millisecond) {
			if _, err := in.request(ctx, http.MethodGet, "/readyz", ""); err != nil {
				failed++
			}
		}
		failures <- failed
	}()
	err = begin()
	for i := 0; i < r.size(15) && err == nil; i++ {
		report := w.report(w.failures + i)
		report.Failure.Service, report.Failure.ConsumerGroup = "healthy", "healthy"
		e := newError(report, uuid.Max)
		e.State, e.DueAt = errorstate.TemporaryRetryPending, e.CreatedAt
		sent := persistence.Filter{persistence.Is(persistence.ID, e.ID), persistence.Is(persistence.State, errorstate.TemporaryRetried)}
		err = db.add(ctx, persistence.Batch{Errors: []errorstate.Error{e}, Groups: []errorstate.Group{{ID: e.GroupID, CreatedAt: w.at}}})
		err = errors.Join(err, awaitEvery(ctx, 20*time.Millisecond, "the healthy resend", func() (bool, error) {
			found, err := db.store.Find(ctx, persistence.Query{Filter: sent})
			return len(found) > 0, err
		}))
		longest = max(longest, time.Since(e.CreatedAt))
	}
	stop()
	return longest, <-failures, err
}
