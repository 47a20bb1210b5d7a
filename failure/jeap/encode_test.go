package jeap

import (
	"bytes"
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/registry"
)

func newReport() failure.MessageProcessingFailedEvent {
	return failure.MessageProcessingFailedEvent{
		ID: "r1",
		Original: errorstate.CausingEvent{Record: errorstate.Record{
			Topic: "orders", Partition: 3, Offset: 9, Timestamp: time.UnixMilli(1_600_000_000_000),
			Key: []byte("k"), Value: []byte("order"),
		}},
		Failure: errorstate.Failure{
			Service: "billing", Temporality: "TEMPORARY", Code: "BANK", Message: "down", Description: "Wait.", StackTrace: "trace",
			FailedAt: time.UnixMilli(1_700_000_000_000),
		},
	}
}

func encode(t *testing.T, r registry.Registry, report failure.MessageProcessingFailedEvent) []errorstate.Record {
	t.Helper()
	encoder, err := NewEncoder(" shop ", r)
	if err != nil {
		t.Fatal(err)
	}
	records, err := encoder.Records(t.Context(), "failed", report)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(records)
}

func TestTheBytesOfAnEvent(t *testing.T) {
	r, report := registryOf(""), newReport()
	report.Original.ID, report.Failure.StackHash, report.Failure.Code = "m1", "0a1b2c3d", "BA\x00NK"
	report.Original.Headers = []errorstate.Header{
		header("tenant", "de"), header("tenant", "ch"), {Key: "null"}, header("n\x00l", "x"),
		header("traceparent", "t"), header("jeap_eh_target_service", "billing"),
	}
	want := errorstate.Record{
		Topic: "failed", Partition: -1, Offset: -1, Headers: []errorstate.Header{header("traceparent", "t")},
		Key: registry.ID{Number: 102}.Frame(wire("m1")),
		Value: registry.ID{Number: 101}.Frame(wire("r1", "r1", 1_700_000_000_000, eventName, "1.0.0", 0, "shop", "billing",
			"message", "orders", "3", "9", "exception", "TEMPORARY", "BA\uFFFDNK", "order", 1, "k",
			"down", 1, "Wait.", 1, "trace", 1, "0a1b2c3d",
			1, 1, "m1", 1, "m1", 1, 1_600_000_000_000, 1, "shop", 1, "unknown", 1, "orders", 1, "unknown",
			1, "tenant", "ch", 0, 0, "1.3.0")),
	}
	if got := encode(t, r, report)[0]; !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %q\nwant %q", []any{got.Key, got.Value, got.Headers}, []any{want.Key, want.Value, want.Headers})
	}
	const prefix = "failed-ch.admin.bit.jeap.messaging.avro.errorevent.MessageProcessingFailed"
	if !slices.Equal(r.subjects, []string{prefix + "Event", prefix + "MessageKey"}) {
		t.Errorf("subjects %q", r.subjects)
	}
}

type glue struct{ *fakeRegistry }

func (g glue) Register(ctx context.Context, subject string, schema registry.Schema) (registry.ID, error) {
	_, err := g.fakeRegistry.Register(ctx, subject, schema)
	return registry.ID{Framing: registry.Glue}, err
}

func TestGlueNamesTheKeysSchemaApart(t *testing.T) {
	r := glue{registryOf("")}
	if first := encode(t, r, newReport())[0]; first.Value[0] != 3 || !strings.HasSuffix(r.subjects[1], "MessageKey-key") {
		t.Errorf("%q under %q", first.Value, r.subjects)
	}
}

func TestNullEmptyAndLargeOffsetsSurvive(t *testing.T) {
	for _, content := range [][]byte{nil, {}, []byte(Tombstone)} {
		r, report := registryOf(""), newReport()
		report.Original.Key, report.Original.Value, report.Original.Offset = content, content, 1<<40
		first := encode(t, r, report)[0]
		got := decode(t, r, first)
		same := reflect.DeepEqual(got.Original.Key, content) && reflect.DeepEqual(got.Original.Value, content)
		if got.ReferenceOnly != (string(content) == Tombstone) || !got.ReferenceOnly && !same ||
			got.Original.Offset != 1<<40 || got.Warnings != nil {
			t.Errorf("%q: %+v", content, got)
		}
		if _, leaked := got.Original.Header("ehs-tombstone"); leaked || !got.ReferenceOnly && !got.Copy.ExactValue {
			t.Errorf("%q is not known exactly: %+v", content, got)
		}
		if !bytes.Contains(first.Value, wire("3", "-1", "exception")) {
			t.Errorf("the offset does not fit jEAP's column: %q", first.Value)
		}
	}
}

func TestAMessageWithoutAnIDKeepsOneAcrossResends(t *testing.T) {
	idOf := func(change func(*errorstate.Record)) string {
		report := newReport()
		change(&report.Original.Record)
		return decode(t, nil, encode(t, registryOf(""), report)[0]).Original.ID
	}
	first := idOf(func(*errorstate.Record) {})
	resent := idOf(func(r *errorstate.Record) {
		r.Partition, r.Offset, r.Timestamp = 0, 99, time.Now()
		r.Headers = []errorstate.Header{header("b3", "1"), header("jeap_eh_target_service", "billing")}
	})
	other := idOf(func(r *errorstate.Record) { r.Headers = []errorstate.Header{header("tenant", "ch")} })
	if first == "" || resent != first || other == first {
		t.Errorf("first %q, resent %q, other %q", first, resent, other)
	}
}

func TestSmallerFormsEndInAReferenceThatJEAPCannotResend(t *testing.T) {
	report := newReport()
	report.Original.Value, report.Failure.StackTrace = bytes.Repeat([]byte("v"), 1<<20), strings.Repeat("frame\n", 20_000)
	report.Original.Headers = []errorstate.Header{header("large", strings.Repeat("h", 1000)), header("jeap-sign", "s")}
	records := encode(t, registryOf(""), report)
	var headerCounts []int
	for i, record := range records {
		got := decode(t, nil, record)
		if i > 0 && record.Size() >= records[i-1].Size() || got.Failure.Temporality != "TEMPORARY" ||
			got.Original.Topic != "orders" || got.Original.Offset != 9 ||
			!got.ReferenceOnly && !bytes.Equal(got.Original.Value, report.Original.Value) {
			t.Errorf("form %d of %d bytes is wrong", i, record.Size())
		}
		headerCounts = append(headerCounts, len(got.Original.Headers))
	}
	last := records[len(records)-1]
	if !slices.Equal(headerCounts, []int{2, 2, 2, 1, 0, 0, 0}) || last.Size() > 3000 {
		t.Errorf("headers %d, and %d bytes at the least", headerCounts, last.Size())
	}
	seen := decode(t, nil, errorstate.Record{Value: last.Value})
	if seen.Failure.Temporality != "PERMANENT" || !strings.Contains(seen.Original.Topic, " ") || seen.Original.Value == nil ||
		!strings.Contains(seen.Failure.Description, "offset 9") {
		t.Errorf("jEAP sees %+v", seen)
	}
}

func TestAnEncoderNeedsASystemAndARegistry(t *testing.T) {
	_, noSystem := NewEncoder(" ", registryOf(""))
	if _, noRegistry := NewEncoder("shop", nil); noSystem == nil || noRegistry == nil {
		t.Errorf("%v, %v", noSystem, noRegistry)
	}
}
