package intake

import (
	"bytes"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/text"
)

func FuzzTraceID(f *testing.F) {
	id := strings.Repeat("4B", 16)
	for _, seed := range [][2]string{
		{"TraceParent", " 00-" + id + "-00f067aa0ba902b7-01"}, {"b3", id[:16] + "-1"}, {"b3", "0"},
		{"X-B3-TraceId", id + "\n"}, {"other", id},
	} {
		f.Add(seed[0], seed[1])
	}
	wellFormed := regexp.MustCompile(`^([0-9a-f]{16}){0,2}$`)
	f.Fuzz(func(t *testing.T, key, value string) {
		header := errorstate.Header{Key: key, Value: []byte(value)}
		got := traceID(errorstate.Record{Headers: []errorstate.Header{header}})
		if !wellFormed.MatchString(got) || !strings.Contains(strings.ToLower(value), got) {
			t.Errorf("%s: %q gives %q", key, value, got)
		}
		if after := traceID(errorstate.Record{Headers: []errorstate.Header{{Key: "x-b3-traceid", Value: []byte(id)},
			header}}); after == "" || got != "" && after != got {
			t.Errorf("%s: %q after a good header gives %q", key, value, after)
		}
	})
}

// Whatever a header says, PostgreSQL can store the error's texts, and its bytes stay.
func FuzzPrepare(f *testing.F) {
	for _, seed := range [][2]string{
		{"ehs-service", "a\x00\xff"}, {"ehs-message", "\xc3"}, {"ehs-code", strings.Repeat("é", 200)},
		{"ehs-failed-at", "9999-12-31T23:59:59-01:00"},
		{"ehs-partition", "\x00"}, {"ehs-stack-trace", "\tat a\x00"}, {"kafka_dlt-original-topic", "\x00"}, {"ehs-resend-id", "x"},
	} {
		f.Add(seed[0], []byte(seed[1]))
	}
	f.Fuzz(func(t *testing.T, key string, value []byte) {
		record := errorstate.Record{
			Value: bytes.Clone(value), Headers: []errorstate.Header{{Key: "ehs-topic", Value: []byte("orders")}, {Key: key, Value: value}},
		}
		event, err := failure.Decode(record)
		if err != nil {
			return
		}
		r := Triage{Now: time.Now}.prepare(arrival{MessageProcessingFailedEvent: event, record: record})
		texts := r.Warnings
		for _, part := range []any{r.Error, r.Failure, r.Event, r.Event.Record, r.group} {
			for _, field := range reflect.ValueOf(part).Fields() {
				if field.Kind() == reflect.String {
					texts = append(texts, field.String())
				}
			}
		}
		for _, s := range texts {
			if s != text.Clean(s) {
				t.Errorf("%s: %q leaves %q", key, value, s)
			}
		}
		if _, err := r.Failure.FailedAt.MarshalText(); err != nil || !bytes.Equal(r.Event.Value, value) {
			t.Errorf("%s: %q gives the value %q and %v", key, value, r.Event.Value, err)
		}
	})
}
