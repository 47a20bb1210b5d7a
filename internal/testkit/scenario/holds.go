package scenario

import (
	"fmt"
	"net/http"
	"time"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
)

const outageSteps = 10

// outage has n messages pending for a billing service whose bank is down. Their delay is an hour, and doubles.
func (w *world) outage(n int, options ...ehs.Option) (a api, billing *switchable, resends func() int) {
	orders := w.topic("orders", 3)
	a, _ = w.serve(append([]ehs.Option{
		quickOutcomes, ehs.WithSettleTime(0), ehs.WithHoldLimit(1e4 * time.Hour),
		ehs.WithFingerprint(func(es.Error) string { return "one" }),
		ehs.WithResendingStrategy(resend.Backoff{Policy: resend.Policy{Delay: time.Hour, MaxDelay: 1e4 * time.Hour, Jitter: resend.None}}),
	}, options...)...)
	billing = broken(consumer.Temporary)
	w.service("billing", orders, billing.handle)
	reports := numbered(n, orders, w.ofBilling()...)
	reports[0].Value = []byte("poison")
	w.produce(w.errorTopic, reports...)
	w.awaitState(n, es.TemporaryRetryPending)
	return a, billing, func() int { return w.count(p.Is(p.State, es.TemporaryRetried)) }
}

// awaitHold waits until the hold has seen this many probes fail, and has set the time for the next.
func (a api) awaitHold(probes int) (hold operator.Hold) {
	a.Helper()
	a.await(fmt.Sprint("a hold after ", probes, " probes"), func() bool {
		if holds := ask[operator.Holds](a, "GET /holds", "").Holds; len(holds) > 0 {
			hold = holds[0]
		}
		return hold.Probes == probes && !hold.NextProbe.IsZero()
	})
	return hold
}

func (w *world) advanceTo(t time.Time) { w.advance(t.Sub(w.now())) }

func (w *world) awaitConsumed(n int) {
	w.Helper()
	w.await(fmt.Sprint(n, " consumed"), func() bool { return w.count(p.Is(p.Outcome, es.OutcomeConsumed)) == n })
}

func withoutHoldsEachRetryResendsAll(w *world) {
	n := w.many / 50
	_, _, resends := w.outage(n, ehs.WithoutHolds())
	for step := range outageSteps {
		w.advance(time.Hour << step)
		w.await("the round", func() bool { return w.count(p.Is(p.Outcome, es.OutcomeFailedAgain)) == n*(step+1) })
	}
	w.equal("resends", resends(), n*outageSteps)
}

func outageHoldsResendsUntilAProbeSucceeds(w *world) {
	a, billing, resends := w.outage(w.many)
	w.advance(time.Hour)
	var delays []time.Duration
	for step := range outageSteps {
		hold := a.awaitHold(step)
		delays = append(delays, hold.NextProbe.Sub(w.now()).Round(time.Hour))
		w.advanceTo(hold.NextProbe)
	}
	hold := a.awaitHold(outageSteps)
	w.equal("the back-off", delays[:4], []time.Duration{time.Hour, 2 * time.Hour, 4 * time.Hour, 8 * time.Hour})
	during := resends()
	w.Logf("%d resends for %d messages in %d steps", during, w.many, outageSteps)
	w.equal("under a tenth of the resends without a hold", during < w.many*outageSteps/10, true)
	untouched := 0
	for _, e := range w.awaitState(w.many, es.TemporaryRetryPending) {
		if e.Attempt == 1 {
			untouched++
		}
	}
	w.equal("messages that spent no attempt, if each resend was of another", untouched, w.many-during)

	billing.broken.Store(false)
	w.advanceTo(hold.NextProbe)
	w.awaitConsumed(w.many - 1)
	w.equal("the holds, with the poison still pending", ask[operator.Holds](a, "GET /holds", "").Holds, []operator.Hold{})
}

func poisonMessageDoesNotKeepItsProblemOnHold(w *world) {
	a, billing, _ := w.outage(20)
	w.advance(time.Hour)
	hold := a.awaitHold(0)
	billing.broken.Store(false)
	w.awaitState(20, es.TemporaryRetryPending)
	// The poison may be the first probe, but not the second.
	w.advanceTo(hold.NextProbe.Add(4 * time.Hour))
	w.await("a probe", func() bool { return w.count(p.Is(p.State, es.TemporaryRetried)) > 20 })
	w.advance(4 * time.Hour)
	w.awaitConsumed(19)
	// One message that keeps failing does not start a hold.
	w.await("the poison to use up its retries", func() bool {
		w.advance(2000 * time.Hour)
		return w.count(p.Is(p.State, es.Permanent)) == 1
	})
	w.equal("its retries", w.errors(p.Is(p.State, es.Permanent))[0].Retries, 15)
}

func holdIsEndedOrEscalates(w *world) {
	a, _, resends := w.outage(150, ehs.WithHoldLimit(30*time.Minute))
	w.advance(time.Hour)
	hold := a.awaitHold(0)
	w.equal("resends before the hold", resends(), 100)
	a.expect(http.StatusNoContent, "POST /groups/"+hold.GroupID.String()+"/end-hold", "")
	w.await("the next hold", func() bool { return a.awaitHold(0).Since.After(hold.Since) })
	w.equal("resends before the next", resends(), 110)
	w.awaitState(150, es.TemporaryRetryPending)
	w.advance(30 * time.Minute)
	w.contains("the escalation", w.awaitState(150, es.Permanent)[0].Escalation, "on hold for 30m")
	w.await("the hold's end", func() bool { return len(ask[operator.Holds](a, "GET /holds", "").Holds) == 0 })
	a.expect(http.StatusConflict, "POST /groups/"+hold.GroupID.String()+"/end-hold", "")
}

func pausesStopAutomaticResends(w *world) {
	orders := w.topic("orders", 1)
	first, second := w.serve()
	w.produce(w.errorTopic, report(orders, "group", "ehs-code=A"), report(orders, "free", "ehs-code=B"),
		report(orders, "service", "ehs-service=mail"))
	errs := w.awaitState(3, es.TemporaryRetryPending)
	for body, want := range map[string]string{`{}`: "reason", `{"reason": "r", "for": "31d"}`: "up to 30d"} {
		w.contains(body, first.expect(http.StatusBadRequest, "POST /pauses", body), want)
	}
	ask[operator.Pause](first, "POST /pauses", fmt.Sprintf(`{"groupId": %q, "reason": "deploying", "for": "3 hours"}`, errs[0].GroupID))
	mail := ask[operator.Pause](first, "POST /pauses", `{"service": " Mail ", "reason": "deploying", "for": "30d"}`)
	w.advance(time.Hour)
	w.equal("the first to go", string(w.awaitState(1, es.TemporaryRetried)[0].Event.Value), "free")
	w.equal("the pauses", len(ask[operator.Holds](second, "GET /holds", "").Pauses), 2)
	w.advance(2 * time.Hour)
	w.equal("after the expiry", string(w.awaitState(2, es.TemporaryRetried)[0].Event.Value), "group")

	all := ask[operator.Pause](first, "POST /pauses", `{"reason": "maintenance"}`)
	second.expect(http.StatusNoContent, "DELETE /pauses/"+mail.ID.String(), "")
	w.equal("what stops the last", ask[operator.Detail](first, "GET "+at(errs[2], ""), "").Holds.Pauses[0].ID, all.ID)
	second.expect(http.StatusNoContent, "DELETE /pauses/"+all.ID.String(), "")
	w.awaitState(3, es.TemporaryRetried)
	w.equal("audit entries", len(ask[operator.AuditPage](first, "GET /audit", "").Entries), 5)
}
