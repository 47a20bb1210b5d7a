package intake

import (
	"context"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/broker"
)

func reportedTwice(t *testing.T, copied failure.Copy) (arrivals []*arrival, triage Triage) {
	in := Intake{ClusterOf: func(string) string { return "" }, Triage: Triage{Now: time.Now}}
	in.Decoder.Decoders = []failure.Decoder{failure.DecoderFunc(func(context.Context,
		errorstate.Record) (e failure.MessageProcessingFailedEvent, _ error) {
		e.ID, e.Copy, e.Original.Record = uuid.NewString(), copied, errorstate.Record{Topic: "orders", Offset: 7, Value: []byte("v")}
		return e, nil
	})}
	arrivals, _, _, err := in.read(t.Context(), make([]broker.Delivery, 2))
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
