package scenario

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/persistence"
)

// reportAt is a report of the record at an offset of partition 0.
func reportAt(topic string, offset int64, value string, headers ...string) es.Record {
	return report(topic, value, append(headers, "ehs-partition=0", fmt.Sprint("ehs-offset=", offset))...)
}

func sameIDAtANewOffsetIsANewMessage(w *world) {
	orders := w.topic("orders", 1)
	w.start(retries(1, time.Nanosecond))
	w.produce(w.errorTopic, reportAt(orders, 70, "first", "ehs-message-id=42"))
	w.awaitState(1, es.TemporaryRetried)
	w.produce(w.errorTopic, reportAt(orders, 80, "second", "ehs-message-id=42"))
	w.awaitIntake()
	e := w.errors()[1]
	w.equal("attempt, retries and first offset", []any{e.Attempt, e.Retries, e.FirstOffset}, []any{1, 0, int64(80)})
}

func reserialisedResendIsLinked(w *world) {
	orders, original := w.topic("orders", 1), reportAt(w.system+"-orders", 70, "one form")
	original.Key = []byte("k")
	w.start(retries(1, time.Nanosecond))
	w.produce(w.errorTopic, original)
	first := w.awaitState(1, es.TemporaryRetried)[0]
	w.equal("record key", first.Keys.RecordKey, identity.RecordKey([]byte("k")))
	w.produce(w.errorTopic, reportAt(orders, first.Resend.Offset, "another form"))
	e := w.awaitState(1, es.Permanent)[0]
	w.equal("previous error and first offset", []any{e.PreviousID, e.FirstOffset}, []any{first.ID, int64(70)})
}

func failureOnAnotherServicesResendIsTheNextAttempt(w *world) {
	orders := w.topic("orders", 1)
	w.start()
	w.produce(w.errorTopic, reportAt(orders, 70, "v", "ehs-service=mail"), reportAt(orders, 70, "v"),
		reportAt(orders, 70, "v", "ehs-service=stock"))
	w.awaitState(3, es.TemporaryRetryPending)
	w.advance(time.Hour)
	first := w.awaitState(3, es.TemporaryRetried)
	w.produce(w.errorTopic,
		reportAt(orders, first[1].Resend.Offset, "v", "ehs-service=mail"),
		reportAt(orders, first[2].Resend.Offset, "v", "ehs-service=mail", "ehs-resend-id="+first[2].ID.String()))
	w.awaitIntake()
	e := w.awaitState(1, es.TemporaryRetryPending)[0]
	w.equal("the one error of two foreign resends", []any{e.PreviousID, e.Attempt, e.Retries, e.FirstOffset},
		[]any{first[0].ID, 2, 1, int64(70)})
}

func resendsForTwoFailingGroupsEnd(w *world) {
	const allowed = 3
	orders := w.topic("orders", 1)
	w.start(retries(allowed, time.Nanosecond))
	reader, err := kgo.NewClient(kgo.SeedBrokers(w.brokers...), kgo.ConsumeTopics(orders), kgo.FetchMaxWait(50*time.Millisecond))
	w.ok(err)
	defer reader.Close()
	w.produce(orders, es.Record{Value: []byte("v")})
	for handled := int64(0); handled < w.ends(orders)[0]; {
		if handled >= 2<<allowed {
			w.Fatal("the resends do not end")
		}
		ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
		fetches := reader.PollFetches(ctx)
		cancel()
		w.ok(fetches.Err())
		for _, r := range fetches.Records() {
			for _, group := range []string{"a", "b"} {
				failed := reportAt(orders, r.Offset, "v", "ehs-service=", "ehs-group="+group)
				for _, h := range r.Headers {
					failed.Headers = append(failed.Headers, es.Header(h))
				}
				w.produce(w.errorTopic, failed)
			}
			handled++
		}
		w.awaitIntake()
		w.await("the resends", func() bool { return w.count(persistence.Is(persistence.State, es.TemporaryRetryPending)) == 0 })
	}
	escalated := map[string]bool{}
	for _, e := range w.errors() {
		if e.Escalation != "" {
			escalated[e.Failure.ConsumerGroup] = true
		}
		w.equal("first offset", e.FirstOffset, int64(0))
	}
	w.equal("groups whose error went to an operator", len(escalated), 2)
}
