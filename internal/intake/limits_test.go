package intake

import (
	"context"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/metrics"
)

func TestATextIsKeptUpToItsLimitAndThenCutWithAWarning(t *testing.T) {
	var e errorstate.Error
	for what, c := range map[string]struct {
		text  *string
		limit int
	}{
		"message": {&e.Failure.Message, 256 << 10}, "description": {&e.Failure.Description, 256 << 10},
		"stack trace": {&e.Failure.StackTrace, 1 << 20},
		"service":     {&e.Failure.Service, 255},
	} {
		e = errorstate.Error{}
		whole := "first" + strings.Repeat("é", (c.limit-9)/2)
		whole += strings.Repeat(" ", c.limit-4-len(whole)) + "last"
		*c.text = whole
		clean(&e)
		if *c.text != whole || len(e.Warnings) > 0 {
			t.Errorf("a %s at the limit: %d bytes and %q", what, len(*c.text), e.Warnings)
		}
		*c.text += "!"
		clean(&e)
		if got := *c.text; len(got) > c.limit || !utf8.ValidString(got) || !strings.HasPrefix(got, "first") ||
			what != "service" && !strings.HasSuffix(got, "last!") {
			t.Errorf("a %s past the limit: %d bytes, %.20q", what, len(got), got)
		}
		if len(e.Warnings) != 1 || !strings.Contains(e.Warnings[0], what+" was cut") {
			t.Errorf("a %s past the limit: %q", what, e.Warnings)
		}
	}
}

// observe takes in records that each decode to the original. It returns what was stored, by transaction.
func observe(t *testing.T, records []errorstate.Record, original errorstate.Record) (stored [][]errorstate.Error) {
	decoder := failure.DecoderFunc(func(context.Context, errorstate.Record) (event failure.MessageProcessingFailedEvent, _ error) {
		event.Original.Record = original
		return event, nil
	})
	in := Intake{
		Store:   adder{add: func(errs []errorstate.Error) { stored = append(stored, errs) }},
		Decoder: Decoder{Decoders: []failure.Decoder{decoder}}, ClusterOf: func(string) string { return "" },
		Triage:    Triage{Now: time.Now, ObserveOnly: true, Groups: grouper(adder{})},
		Obstacles: &Obstacles{}, Metrics: metrics.New(), Log: zap.NewNop(),
	}
	if err := in.Take(t.Context(), deliveries(records)); err != nil {
		t.Fatal(err)
	}
	return stored
}

func TestARecordIsRefusedOnlyPastALimit(t *testing.T) {
	headers, value := make([]errorstate.Header, 10_001), make([]byte, 32<<20+1)
	for _, c := range []struct {
		record, original errorstate.Record
		reason           string
	}{
		{errorstate.Record{Headers: headers[1:]}, errorstate.Record{Headers: headers[1:], Value: value[1:]}, ""},
		{errorstate.Record{Headers: headers}, errorstate.Record{}, "the record has 10001 headers, and the limit is 10000"},
		{errorstate.Record{}, errorstate.Record{Headers: headers}, "the original has 10001 headers, and the limit is 10000"},
		{errorstate.Record{}, errorstate.Record{Value: value}, "the original has 33554433 bytes, and the limit is 32 MiB"},
	} {
		if e := observe(t, []errorstate.Record{c.record}, c.original)[0][0]; e.Failure.Message != c.reason ||
			e.Event.Incomplete != (c.reason != "") {
			t.Errorf("got %q, want %q", e.Failure.Message, c.reason)
		}
	}
}

func TestSmallRecordsThatInflateAreTakenAFewAtATime(t *testing.T) {
	stored := observe(t, make([]errorstate.Record, 5), errorstate.Record{Value: make([]byte, originalsBytes/2)})
	if len(stored) != 3 || len(stored[0]) != 2 || len(stored[1]) != 2 || len(stored[2]) != 1 {
		t.Errorf("%d transactions, the first of %d errors", len(stored), len(stored[0]))
	}
}
