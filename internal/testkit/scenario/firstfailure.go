package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/resend"
)

func laterAttemptsKnowTheFirstFailure(w *world) {
	orders := w.topic("orders", 1)
	firstFailure := time.Now().Add(-time.Minute).Truncate(time.Millisecond)
	w.start(ehs.WithResendingStrategy(resend.StrategyFunc(func(_ context.Context, e es.Error) resend.Decision {
		return resend.Decision{Resend: e.FirstFailedAt.Equal(firstFailure), Delay: time.Millisecond}
	})))
	original := w.produce(orders, es.Record{Value: []byte("other")}, es.Record{Value: []byte("v")})[1]
	want := headers("ehs-resend-original-offset=1", fmt.Sprint("ehs-resend-original-timestamp=", original.Timestamp.UnixMilli()))
	for attempt := 1; attempt <= 3; attempt++ {
		failed := w.read(orders)[attempt]
		failedAt := firstFailure.Add(time.Duration(attempt-1) * time.Second)
		r := report(orders, "v", "ehs-service=billing", "ehs-partition=0", fmt.Sprint("ehs-offset=", failed.Offset),
			fmt.Sprint("ehs-timestamp=", failed.Timestamp.UnixMilli()), fmt.Sprint("ehs-failed-at=", failedAt.UnixMilli()))
		r.Headers = append(failed.Headers, r.Headers...)
		w.produce(w.errorTopic, r)
		e := w.awaitState(attempt, es.TemporaryRetried)[attempt-1]
		w.equal("the attempt and its stored headers", []int{e.Attempt, len(e.Event.Headers)}, []int{attempt, 0})
		w.equal("what the resend says of its original", slices.DeleteFunc(w.read(orders)[attempt+1].Headers, func(h es.Header) bool {
			return !strings.HasPrefix(h.Key, "ehs-resend-original-")
		}), want)
	}
}
