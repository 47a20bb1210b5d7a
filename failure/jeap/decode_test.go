package jeap

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/registry"
)

// wire encodes Avro by hand, so that the tests do not depend on the schemas they check.
// A string is itself, an int a long or a union's branch, and a []byte is spliced in.
func wire(parts ...any) (body []byte) {
	for _, part := range parts {
		switch part := part.(type) {
		case string:
			body = append(binary.AppendVarint(body, int64(len(part))), part...)
		case int:
			body = binary.AppendVarint(body, int64(part))
		case []byte:
			body = append(body, part...)
		}
	}
	return body
}

type sample struct {
	version                           int
	topic, offset, temporality, value string
	key, metadata                     []byte
}

func newSample() sample {
	return sample{
		newestVersion, "orders", "5000000000", "TEMPORARY", "order", wire(1, "k"),
		wire(1, 1, "m1", 1, "i1", 1, 1_600_000_000_000, 1, "shop", 1, "checkout", 1, "OrderPlaced", 1, "1.0.0",
			2, "jeap-sign", "s", "jeap-cert", "", 0),
	}
}

func (s sample) body() []byte {
	since := func(version int, part []byte) []byte {
		if s.version < version {
			return nil
		}
		return part
	}
	return wire("e1", "r1", 1_700_000_000_000, eventName, "1.0.0", since(withVariant, wire(0)), "shop", "billing",
		"message", s.topic, "3", s.offset, "exception", s.temporality, "BANK",
		s.value, s.key, "down", 1, "Wait.", 1, "trace", since(withStackHash, wire(1, "0a1b2c3d")), since(withMetadata, s.metadata),
		1, "process", "1.3.0")
}

var seven = registry.ID{Number: 7}

func (s sample) record() errorstate.Record { return errorstate.Record{Value: seven.Frame(s.body())} }

func compressed(body []byte) []byte {
	framed := bytes.NewBuffer(append([]byte{3, 5}, make([]byte, 16)...))
	w := zlib.NewWriter(framed)
	_, _ = w.Write(body)
	_ = w.Close()
	return framed.Bytes()
}

type fakeRegistry struct {
	schemas  map[registry.ID]registry.Schema
	subjects []string
	down     bool
	calls    int
}

func registryOf(schema string) *fakeRegistry {
	return &fakeRegistry{schemas: map[registry.ID]registry.Schema{seven: {Type: registry.Avro, Text: schema}}}
}

func (r *fakeRegistry) Schema(_ context.Context, id registry.ID) (registry.Schema, error) {
	r.calls++
	schema, found := r.schemas[id]
	switch {
	case r.down:
		return schema, errors.New("503")
	case !found:
		return schema, registry.ErrNotFound
	}
	return schema, nil
}

func (r *fakeRegistry) Register(_ context.Context, subject string, schema registry.Schema) (registry.ID, error) {
	if r.down {
		return registry.ID{}, errors.New("503")
	}
	r.subjects = append(r.subjects, subject)
	id := registry.ID{Number: uint32(100 + len(r.subjects))}
	r.schemas[id] = schema
	return id, nil
}

func decode(t *testing.T, r registry.Registry, record errorstate.Record) failure.MessageProcessingFailedEvent {
	t.Helper()
	report, err := (&Decoder{Registry: r}).Decode(t.Context(), record)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func header(key, value string) errorstate.Header {
	return errorstate.Header{Key: key, Value: []byte(value)}
}

func TestDecodeInEveryFraming(t *testing.T) {
	body := newSample().body()
	want := failure.MessageProcessingFailedEvent{
		ID: "r1", Format: "jeap", Targeted: true, Copy: failure.Copy{Caveat: caveat, ExactKey: true, ExactValue: true},
		Original: errorstate.CausingEvent{
			Type: "OrderPlaced", ID: "m1", Publisher: "checkout", PublishedAt: time.UnixMilli(1_600_000_000_000).UTC(),
			Record: errorstate.Record{
				Topic: "orders", Partition: 3, Offset: 5_000_000_000, Key: []byte("k"), Value: []byte("order"),
				Headers: []errorstate.Header{
					header("jeap-cert", ""), header("jeap-sign", "s"), header("traceparent", "t"), header("X-B3-TraceId", "b"),
				},
			},
		},
		Failure: errorstate.Failure{
			Service: "billing", Temporality: "TEMPORARY", Code: "BANK", Message: "down", Description: "Wait.",
			StackTrace: "trace", StackHash: "0a1b2c3d", FailedAt: time.UnixMilli(1_700_000_000_000).UTC(),
		},
	}
	glueID := registry.ID{Framing: registry.Glue, UUID: uuid.New()}
	for _, framed := range [][]byte{seven.Frame(body), glueID.Frame(body), compressed(body)} {
		got := decode(t, registryOf(eventSchema(newestVersion)), errorstate.Record{Value: framed, Headers: []errorstate.Header{
			header("jeap-sign", "of the report"), header("traceparent", "t"),
			header("jeap-sign-key", "of the report"), header("X-B3-TraceId", "b"),
		}})
		if !reflect.DeepEqual(got, want) {
			t.Errorf("framing %v:\n got %+v\nwant %+v", framed[:2], got, want)
		}
	}
}

func TestEveryWriterVersionWithAndWithoutItsSchema(t *testing.T) {
	for version, want := range []string{"order||", "order|m1|", "order|m1|0a1b2c3d", "order|m1|0a1b2c3d"} {
		s := newSample()
		s.version = version
		for _, r := range []registry.Registry{registryOf(eventSchema(version)), registryOf(`"string"`), &fakeRegistry{}, nil} {
			report := decode(t, r, s.record())
			if got := fmt.Sprintf("%s|%s|%s", report.Original.Value, report.Original.ID, report.Failure.StackHash); got != want {
				t.Errorf("version %d: got %q, want %q", version, got, want)
			}
		}
	}
}

func withFirstField(schema string) string {
	return strings.Replace(eventSchema(newestVersion), `"fields":[`, `"fields":[`+field("later", schema)+",", 1)
}

func TestALaterVersionIsReadByItsSchema(t *testing.T) {
	r := registryOf(withFirstField(`{"type":"array","items":"x.Tag"}`))
	schema := r.schemas[seven]
	schema.References = map[string]registry.Schema{"x.Tag": {Text: record("x", "Tag", optional("name", `"string"`))}}
	r.schemas[seven] = schema
	later := errorstate.Record{Value: seven.Frame(wire(2, 1, "a", 0, 0, newSample().body()))}
	d := Decoder{Registry: r}
	for range 2 {
		if report, err := d.Decode(t.Context(), later); err != nil || report.Failure.Code != "BANK" || r.calls != 1 {
			t.Errorf("%v after %d calls: %+v", err, r.calls, report)
		}
	}
	if _, err := new(Decoder).Decode(t.Context(), later); !errors.Is(err, failure.ErrNoReport) {
		t.Errorf("without its schema: %v", err)
	}
}

func TestOddReportsAreKept(t *testing.T) {
	s := newSample()
	s.value, s.key, s.offset, s.temporality = "EMPTY_CONTENT", wire(0), "n/a", "soon"
	for _, s.metadata = range [][]byte{wire(0), wire(1, 0, 0, 0, 0, 0, 0, 0, 0)} {
		r := decode(t, nil, s.record())
		if r.Original.Value != nil || r.Copy.ExactValue || r.Original.Key != nil || r.Original.Offset != -1 ||
			r.Failure.Temporality != "UNKNOWN" || len(r.Warnings) != 3 {
			t.Errorf("%+v", r)
		}
	}
	s = newSample()
	s.value, s.key, s.temporality = "", wire(1, ""), " permanent"
	r := decode(t, nil, s.record())
	if r.Original.Value == nil || r.Original.Key == nil || r.Failure.Temporality != "PERMANENT" || r.Warnings != nil {
		t.Errorf("empty is not null: %+v", r)
	}
}

func TestWhatIsNotDecoded(t *testing.T) {
	down := &fakeRegistry{down: true}
	for _, other := range [][]byte{nil, []byte(`{"type":"` + eventName + `"}`), seven.Frame(wire("order")), compressed(nil)[:20]} {
		_, err := (&Decoder{Registry: down}).Decode(t.Context(), errorstate.Record{Value: other})
		if !errors.Is(err, failure.ErrNoReport) || down.calls > 0 {
			t.Errorf("%q: %v after %d calls", other, err, down.calls)
		}
	}
	whole := newSample().record()
	if _, err := (&Decoder{Registry: down}).Decode(t.Context(), whole); !errors.Is(err, failure.ErrUnavailable) {
		t.Errorf("in an outage: %v", err)
	}
	crowded := newSample()
	crowded.metadata = wire(1, 0, 0, 0, 0, 0, 0, 0, maxHeaders+1)
	for i := range maxHeaders + 1 {
		crowded.metadata = append(crowded.metadata, wire(fmt.Sprint(i), "")...)
	}
	crowded.metadata = append(crowded.metadata, 0)
	for _, damaged := range [][]byte{whole.Value[:len(whole.Value)-1], append(slices.Clone(whole.Value), 0), crowded.record().Value} {
		_, err := (&Decoder{Registry: registryOf(eventSchema(newestVersion))}).Decode(t.Context(), errorstate.Record{Value: damaged})
		if err == nil || errors.Is(err, failure.ErrNoReport) || errors.Is(err, failure.ErrUnavailable) {
			t.Errorf("damaged: %v", err)
		}
	}
}

func TestSchemasThatCostMoreThanTheirBytesAreNotUsed(t *testing.T) {
	doubling := record("x", "R0")
	for i := 1; i < 20; i++ {
		doubling = record("x", fmt.Sprint("R", i), field("a", doubling), field("b", fmt.Sprintf(`"R%d"`, i-1)))
	}
	for schema, want := range map[string]bool{
		`{"type":"array","items":["null","long"]}`:                   true,
		record("x", "Empty"):                                         true,
		`{"type":"array","items":{"type":"array","items":"null"}}`:   false,
		`{"type":"array","items":` + record("x", "Empty") + `}`:      false,
		record("x", "List", optional("next", `"List"`)):              false,
		`{"type":"long","doc":"` + strings.Repeat("x", 1<<20) + `"}`: false,
		doubling: false,
	} {
		if got := usable(registry.Schema{Text: withFirstField(schema)}) != nil; got != want {
			t.Errorf("%.80s: usable is %t", schema, got)
		}
	}
}

func wrap(inner []byte, topic string) []byte {
	s := newSample()
	s.topic, s.value = topic, string(inner)
	return s.record().Value
}

func TestUnwrap(t *testing.T) {
	report := newSample().record().Value
	deep := wrap(report, "old-failed")
	for range 200 {
		deep = wrap(deep, "failed")
	}
	for name, c := range map[string]struct {
		letter, want []byte
		topic        string
	}{
		"no event":       {[]byte("junk"), []byte("junk"), "dead"},
		"no wrapper":     {report, report, "dead"},
		"wrapped":        {wrap(report, "failed"), report, "failed"},
		"deeply wrapped": {deep, report, "old-failed"},
		"wrapped junk":   {wrap(wrap([]byte("junk"), "failed"), "failed"), []byte("junk"), "failed"},
	} {
		isErrorTopic := func(topic string) bool { return topic == "failed" }
		got, err := new(Decoder).Unwrap(t.Context(), errorstate.Record{Topic: "dead", Value: c.letter}, isErrorTopic)
		if err != nil || !bytes.Equal(got.Value, c.want) || got.Topic != c.topic {
			t.Errorf("%s: %v, %.40q on %s", name, err, got.Value, got.Topic)
		}
	}
	_, err := (&Decoder{Registry: &fakeRegistry{down: true}}).Unwrap(t.Context(), errorstate.Record{Value: deep}, nil)
	if !errors.Is(err, failure.ErrUnavailable) {
		t.Errorf("in an outage: %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	s := newSample()
	for s.version = range newestVersion + 1 {
		f.Add(s.record().Value, eventSchema(s.version))
	}
	f.Add(compressed(s.body()), "")
	f.Add(wrap(s.record().Value, "failed"), "")
	f.Add(seven.Frame(wire(1<<31-1, s.body())), withFirstField(`{"type":"array","items":"null"}`))
	s.metadata = wire(1, 0, 0, 0, 0, 0, 0, 0, 1<<31-1)
	f.Add(s.record().Value, "")
	f.Fuzz(func(t *testing.T, value []byte, schema string) {
		d, before := Decoder{Registry: registryOf(schema)}, bytes.Clone(value)
		report, err := d.Decode(t.Context(), errorstate.Record{Value: value})
		if errors.Is(err, failure.ErrUnavailable) || err == nil && (report.Original.Offset < -1 || report.Failure.FailedAt.Year() > 9999) {
			t.Errorf("%v: %+v", err, report)
		}
		_, err = d.Unwrap(t.Context(), errorstate.Record{Value: value}, nil)
		if errors.Is(err, failure.ErrUnavailable) || !bytes.Equal(value, before) {
			t.Errorf("%v, or the value changed", err)
		}
	})
}

// subjects notes the subject of each lookup, and has no usable schema.
type subjects struct {
	registry.Registry
	asked []string
}

func (s *subjects) Schema(ctx context.Context, _ registry.ID) (registry.Schema, error) {
	s.asked = append(s.asked, registry.Subject(ctx))
	return registry.Schema{Text: `"string"`}, nil
}

func TestTheWritersSchemaIsAskedForUnderEachTopicsSubject(t *testing.T) {
	schemas, record := &subjects{}, newSample().record()
	decoder := &Decoder{Registry: schemas}
	for _, record.Topic = range []string{"a", "b", "a"} {
		if _, err := decoder.Decode(t.Context(), record); err != nil {
			t.Fatal(err)
		}
	}
	if name := "-" + namespace + "." + eventName; strings.Join(schemas.asked, " ") != "a"+name+" b"+name {
		t.Errorf("asked for %q", schemas.asked)
	}
}
