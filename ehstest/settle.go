package ehstest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/grouping"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/resending"
	"github.com/ehs/ehs/persistence"
)

// waitLimit is how long a wait may last, in real time, before it fails the test.
const waitLimit = time.Minute

// Now is the service's time. It stands still until Advance moves it.
func (in *Instance) Now() time.Time { return *in.now.Load() }

// Advance moves the clock on by d. It stops at each resend that falls due on the
// way and calls Settle, so a message can fail several times in one call.
func (in *Instance) Advance(d time.Duration) {
	in.t.Helper()
	end := in.Now().Add(d)
	in.Settle()
	for in.Now().Before(end) {
		next := end
		due := in.find(persistence.Query{OrderBy: persistence.DueAt, Limit: 1, Filter: persistence.Filter{
			persistence.Is(persistence.State, errorstate.TemporaryRetryPending),
			persistence.From(persistence.DueAt, in.Now().Add(time.Microsecond)), persistence.Until(persistence.DueAt, end),
		}})
		if len(due) > 0 {
			next = due[0].DueAt
		}
		in.now.Store(&next)
		in.Settle()
	}
}

// Errors calls Settle, and returns the stored errors, oldest first.
func (in *Instance) Errors() []errorstate.Error {
	in.t.Helper()
	in.Settle()
	return in.find(persistence.Query{Content: true})
}

// Settle waits until every message is processed or stored, no resend or task is due, and no operation runs.
func (in *Instance) Settle() {
	in.t.Helper()
	in.await("the service to become idle", func() string {
		// Each stage hands its work to the next before it marks it as done. So nothing is in flight
		// if the topics are the same before and after the Store is read.
		before, behind := in.progress()
		holds, err := resending.LoadHolds(in.t.Context(), in.store)
		in.check(err)
		for _, due := range in.find(persistence.Query{Filter: persistence.Filter{persistence.Until(persistence.DueAt, in.Now())}}) {
			if due.State != errorstate.TemporaryRetryPending || !holds.Stops(due.GroupID, due.Failure.Service, in.Now()) {
				return fmt.Sprintf("an error in state %s is due", due.State)
			}
		}
		running, err := in.store.FindOperations(in.t.Context(), persistence.Query{Filter: persistence.Filter{
			persistence.Is(persistence.State, errorstate.OperationCollecting, errorstate.OperationRunning),
		}})
		in.check(err)
		if slices.ContainsFunc(running, in.canGoOn) {
			return "an operation is running"
		}
		merging, err := grouping.Unfinished(in.t.Context(), in.store)
		in.check(err)
		if merging {
			return "problems are being merged"
		}
		if after, _ := in.progress(); behind == "" && after != before {
			return "messages keep arriving"
		}
		return behind
	})
}

// canGoOn is false for an operation that has sent all, and waits only for consumers that the test does not run.
func (in *Instance) canGoOn(op errorstate.Operation) bool {
	waiting := in.find(persistence.Query{Filter: persistence.Filter{
		persistence.Is(persistence.OperationID, op.ID), persistence.Is(persistence.Outcome, errorstate.OutcomeWaiting),
	}})
	isWatched := func(e errorstate.Error) bool { return in.watched[e.Resend.ConsumerGroup] != nil }
	return op.Done+op.Skipped+op.Failed < op.Total || len(waiting) == 0 || slices.ContainsFunc(waiting, isWatched)
}

// progress returns the number of records on the watched topics, and names a group that has not committed them all.
func (in *Instance) progress() (records int64, behind string) {
	for group, topics := range in.watched {
		info := in.broker.GroupInfo(group)
		for _, topic := range topics {
			for _, p := range in.broker.PartitionInfos(topic) {
				records += p.HighWatermark
				if p.HighWatermark > 0 && (info == nil || info.Commits[topic][p.Partition].Offset < p.HighWatermark) {
					behind = fmt.Sprintf("group %s has not committed all of %s", group, topic)
				}
			}
		}
	}
	return records, behind
}

func (in *Instance) ready() string {
	response := httptest.NewRecorder()
	in.server.Config.Handler.ServeHTTP(response, httptest.NewRequestWithContext(in.t.Context(), http.MethodGet, "/readyz", nil))
	if response.Code != http.StatusOK {
		return response.Body.String()
	}
	return ""
}

func (in *Instance) find(query persistence.Query) []errorstate.Error {
	in.t.Helper()
	errs, err := in.store.Find(in.t.Context(), query)
	in.check(err)
	return errs
}

// await polls until pending, which says what is still to happen, returns "".
func (in *Instance) await(what string, pending func() string) {
	in.t.Helper()
	ctx, cancel := context.WithTimeout(in.t.Context(), waitLimit)
	defer cancel()
	for left := pending(); left != ""; left = pending() {
		if !jobs.Sleep(ctx, tick/2) {
			in.t.Fatalf("ehstest: waited %s for %s, but %s", waitLimit, what, left)
		}
	}
}
