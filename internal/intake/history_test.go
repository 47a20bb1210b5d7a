package intake

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/persistence"
)

func reportedTwice(t *testing.T, copied failure.Copy) (arrivals []*arrival, triage Triage) {
	in := Intake{ClusterOf: func(string) string { return "" }, Triage: Triage{Now: time.Now}}
	in.Decoder.Decoders = []failure.Decoder{failure.DecoderFunc(func(context.Context,
		errorstate.Record) (e failure.MessageProcessingFailedEvent, _ error) {
		e.ID, e.Copy, e.Original.Record = uuid.NewString(), copied, errorstate.Record{Topic: "orders", Offset: 7, Value: []byte("v")}
		return e, nil
	})}
	arrivals, _, _, err := in.read(t.Context(), make([]broker.Delivery, 2), false)
	if err != nil || len(arrivals) != 2 {
		t.Fatalf("%d arrivals, %v", len(arrivals), err)
	}
	return arrivals, in.Triage
}

func TestARecordReportedAgainIsNoFailureOfItsResend(t *testing.T) {
	arrivals, triage := reportedTwice(t, failure.Copy{})
	resent, again := triage.prepare(*arrivals[0]).Error, triage.prepare(*arrivals[1])
	if e, answered := (history{resent.Keys.Content: resent}).link(again); answered.ID != uuid.Nil || e.PreviousID != resent.ID {
		t.Errorf("it answers %s, and follows %s", answered.ID, e.PreviousID)
	}
}

func TestTwoReportsMatchIfOnlyOneGotItsOriginal(t *testing.T) {
	arrivals, triage := reportedTwice(t, failure.Copy{Caveat: "No headers.", ExactKey: true, ExactValue: true})
	original := arrivals[0].Original.Record
	original.Timestamp = time.Now()
	arrivals[0].Restore(original)
	if restored, copied := triage.prepare(*arrivals[0]).Keys.Original, triage.prepare(*arrivals[1]).Keys.Original; restored != copied ||
		copied == uuid.Nil {
		t.Errorf("their keys are %s and %s", restored, copied)
	}
}

func TestSameBytesAreNoFailureOfAResendThatIsUnderWay(t *testing.T) {
	plain := errorstate.Record{Key: []byte("k"), Value: []byte("v")}
	marked := identity.ResendMark{ID: uuid.NewString(), Sender: "ehs"}.Add(plain)
	for name, c := range map[string]struct {
		headers []errorstate.Header
		onTopic []errorstate.Record
		linked  bool
	}{
		"the report has headers, but none of a resend": {headers: []errorstate.Header{{Key: "number", Value: []byte("2")}}},
		"the record on the topic is no resend":         {onTopic: []errorstate.Record{plain, plain}},
		"the service dropped the resend's headers":     {onTopic: []errorstate.Record{plain, marked}, linked: true},
		"the record cannot be read":                    {linked: true},
	} {
		b := newBench(t)
		b.fake.Send(t.Context(), "orders", c.onTopic)
		first := b.take(reportWith("temporality=temporary"))[0]
		must(b.db.Lease(t.Context(), persistence.Query{}, time.Minute))
		second := reportWith("temporality=temporary offset=1")
		second.Headers = append(second.Headers, c.headers...)
		stored := b.take(second)
		failedAgain := stored[0].Resend.Outcome == errorstate.OutcomeFailedAgain
		if linked := stored[1].PreviousID == first.ID; linked != c.linked || failedAgain != c.linked {
			t.Errorf("%s: linked is %t, and failed again %t", name, linked, failedAgain)
		}
	}
}

// watchedReads calls a function before each ReadAt.
type watchedReads struct {
	broker.Cluster
	before func()
}

func (w watchedReads) ReadAt(ctx context.Context, topic string, partition int32, offset int64,
	many bool) ([]errorstate.Record, int64, error) {
	w.before()
	return w.Cluster.ReadAt(ctx, topic, partition, offset, many)
}

func TestMarksThatAreGoneCostOneReadAndNoWritersSlot(t *testing.T) {
	b, reads := newBench(t), 0
	b.Writers = semaphore.NewWeighted(1)
	b.Clusters["home"] = watchedReads{b.fake, func() {
		reads++
		if !b.Writers.TryAcquire(1) {
			t.Error("the slot is held during a read")
			return
		}
		b.Writers.Release(1)
	}}
	b.take(reportWith("temporality=temporary"))
	must(b.db.Lease(t.Context(), persistence.Query{}, time.Minute))
	var batch []broker.Delivery
	for offset := range 5 {
		batch = append(batch, reportWith(fmt.Sprint("offset=", offset+1)))
	}
	if stored := b.take(batch...); len(stored) != 6 || reads != 1 {
		t.Errorf("%d errors after %d reads", len(stored), reads)
	}
}
