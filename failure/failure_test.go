package failure_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
)

func record(pairs ...string) errorstate.Record {
	r := errorstate.Record{Topic: "orders"}
	for pair := range slices.Chunk(pairs, 2) {
		r.Headers = append(r.Headers, errorstate.Header{Key: pair[0], Value: []byte(pair[1])})
	}
	return r
}

func decode(t *testing.T, r errorstate.Record) failure.MessageProcessingFailedEvent {
	t.Helper()
	event, err := failure.Decode(r)
	if err != nil {
		t.Fatal(err)
	}
	return event
}

func fullEvent() failure.MessageProcessingFailedEvent {
	at := time.UnixMilli(1772375400123).UTC()
	return failure.MessageProcessingFailedEvent{
		ID: "r1", Format: failure.FormatNative, Targeted: true,
		Original: errorstate.CausingEvent{Type: "OrderPlaced", ID: "m1", Record: errorstate.Record{
			Topic: "orders", Partition: 11, Offset: 1 << 40, Timestamp: at, Key: []byte{}, Value: []byte{0, 255},
			Headers: []errorstate.Header{{Key: "a", Value: []byte("1")}, {Key: "b"}, {Key: "a", Value: []byte{}}},
		}},
		Failure: errorstate.Failure{
			Service: "billing", ConsumerGroup: "billing-1", Temporality: errorstate.TemporalityTemporary, Code: "DOWN",
			Message: " no answer ", Description: "The bank is down.", StackTrace: "top\nbottom\n", StackHash: "0a1b", FailedAt: at,
		},
	}
}

func TestRoundTrip(t *testing.T) {
	event := fullEvent()
	if got := decode(t, slices.Collect(event.Records("failed"))[0]); !reflect.DeepEqual(got, event) {
		t.Errorf("got  %+v\nwant %+v", got, event)
	}
}

func TestReportHeadersCopiedOntoTheOriginalDoNotCount(t *testing.T) {
	event := failure.MessageProcessingFailedEvent{
		Original: errorstate.CausingEvent{Record: record("ehs-reference-only", "true", "ehs-code", "OLD")},
	}
	if got := decode(t, slices.Collect(event.Records("failed"))[0]); got.ReferenceOnly || got.Failure.Code != "" {
		t.Errorf("got %+v", got)
	}
}

func TestRecordsShortenTheTraceBeforeTheyDropTheOriginal(t *testing.T) {
	event := fullEvent()
	event.Failure.StackTrace = "top\n" + strings.Repeat("\tat some.Frame\n", 2000) + "root cause"
	var references []bool
	var traces []int
	for r := range event.Records("failed") {
		got := decode(t, r)
		trace := got.Failure.StackTrace
		if !strings.HasPrefix(trace, "top\n") || !strings.HasSuffix(trace, "root cause") || got.ReferenceOnly != (r.Value == nil) {
			t.Errorf("got %+v", got)
		}
		references, traces = append(references, got.ReferenceOnly), append(traces, len(trace)>>10)
	}
	if !slices.Equal(references, []bool{false, false, false, true, true, true}) || !slices.Equal(traces, []int{29, 7, 0, 29, 7, 0}) {
		t.Errorf("references %v with traces of %v KiB", references, traces)
	}
}

func TestHeadersAsPeopleTypeThem(t *testing.T) {
	want := decode(t, record("ehs-topic", "orders", "ehs-partition", "3", "ehs-temporality", "TEMPORARY", "ehs-failed-at", "1772375400000"))
	for _, at := range []string{
		"2026-03-01T14:30:00Z", "2026-03-01t14:30:00.000z", " 2026-03-01 15:30:00+01:00 ", "2026-03-01 15:30:00 +0100",
		"2026-03-01T15:30+01:00[Europe/Zurich]", "2026-03-01 14:30:00+00",
	} {
		got := decode(t, record("ehs-topic", "old", "EHS-Topic ", " orders\r\n", "ehs_partition", " 03",
			"ehs-temporality", "Temporary ", "ehs-failed-at", at))
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", at, got)
		}
	}
}

func TestAnUnreadableValueIsNamedAndTheReportKept(t *testing.T) {
	bare := decode(t, record("ehs-topic", "orders"))
	for _, bad := range [][2]string{
		{"ehs-partition", "three"}, {"ehs-partition", "4294967296"}, {"ehs-offset", "1,000"}, {"ehs-temporality", "maybe"},
		{"ehs-timestamp", "01/02/2026"}, {"ehs-timestamp", "9223372036854775807"},
		{"ehs-failed-at", "2026-03-01T14:30:00"}, {"ehs-failed-at", "1772375400"},
	} {
		got := decode(t, record("ehs-topic", "orders", bad[0], bad[1]))
		if len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], bad[0]) || !strings.Contains(got.Warnings[0], bad[1]) {
			t.Errorf("%v: warnings %q", bad, got.Warnings)
		}
		got.Warnings = nil
		if !reflect.DeepEqual(got, bare) {
			t.Errorf("%v: got %+v", bad, got)
		}
	}
}

func TestARecordWithoutATopicIsNoReport(t *testing.T) {
	for _, r := range []errorstate.Record{{}, record("ehs-code", "X"), record("ehs-topic", " ")} {
		if _, err := failure.Decode(r); !errors.Is(err, failure.ErrNoReport) {
			t.Errorf("%+v: %v", r, err)
		}
	}
}
