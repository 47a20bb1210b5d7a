package payload

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/registry"
)

var (
	byNumber = registry.ID{Number: 7}
	byGUID   = registry.ID{Framing: registry.ConfluentGUID, UUID: uuid.MustParse("0f5c1d2e-3a4b-c5d6-e7f8-091a2b3c4d5e")}
	byGlue   = registry.ID{Framing: registry.Glue, UUID: uuid.MustParse("b7b4a7f0-9c96-4e4a-a687-fb5de9ef0c63")}
)

type lookup func(context.Context, registry.ID) (registry.Schema, error)

func (l lookup) Schema(ctx context.Context, id registry.ID) (registry.Schema, error) {
	return l(ctx, id)
}

func (lookup) Register(context.Context, string, registry.Schema) (registry.ID, error) {
	return registry.ID{}, errors.ErrUnsupported
}

func using(l lookup) *Renderer {
	return NewRenderer(map[string]registry.Registry{"main": l})
}

// holding returns a Renderer whose registry has the schema under every id.
func holding(schema registry.Schema) *Renderer {
	return using(func(context.Context, registry.ID) (registry.Schema, error) { return schema, nil })
}

func event(value []byte, headers ...errorstate.Header) errorstate.CausingEvent {
	return errorstate.CausingEvent{Cluster: "main", Record: errorstate.Record{Value: value, Headers: headers}}
}

// value asks again while the schema is still compiling, as a large one may be on a busy machine.
func (r *Renderer) value(e errorstate.CausingEvent) *Decoded {
	for {
		_, value := r.Session().Decode(context.Background(), e, Style{AvroJSON: true})
		if value == nil || !strings.Contains(value.Problem, errSlow.Error()) {
			return value
		}
	}
}

func decode(schema registry.Schema, body []byte) *Decoded {
	return holding(schema).value(event(byGUID.Frame(body)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantJSON(t *testing.T, got *Decoded, want string) {
	t.Helper()
	if got == nil || got.JSON != want {
		t.Errorf("got  %+.900v\nwant %.900s", got, want)
	}
}

func wantProblem(t *testing.T, got *Decoded, want string) {
	t.Helper()
	if got == nil || got.JSON != "" || !strings.Contains(got.Problem, want) {
		t.Errorf("got %+.300v, want a problem with %q", got, want)
	}
}

func compressed(body []byte) []byte {
	framed := bytes.NewBuffer(byGlue.Frame(nil))
	framed.Bytes()[1] = 5
	w := zlib.NewWriter(framed)
	must(w.Write(body))
	_ = w.Close()
	return framed.Bytes()
}

func TestAValueThatWasCompressedWithItsSchemasIDIsDecoded(t *testing.T) {
	var b bytes.Buffer
	w := zlib.NewWriter(&b)
	must(w.Write(byNumber.Frame(long(7))))
	_ = w.Close()
	if d := holding(registry.Schema{Text: `"int"`}).value(event(b.Bytes())); d == nil || d.JSON != "7" || d.Compression != "zlib" {
		t.Errorf("got %+v", d)
	}
}

func TestEveryFramingOfKeyAndValue(t *testing.T) {
	r := holding(registry.Schema{Type: registry.JSON, Text: `{"title": "Order"}`})
	body, want := []byte(`{"z": 12345678901234567890, "a": 1.50}`), `{"z":12345678901234567890,"a":1.50}`
	for name, c := range map[string]struct {
		content, header []byte
		id              registry.ID
	}{
		"number":      {byNumber.Frame(body), nil, byNumber},
		"GUID":        {byGUID.Frame(body), nil, byGUID},
		"header":      {body, byGUID.Frame(nil), byGUID},
		"number head": {body, byNumber.Frame(nil), byNumber},
		"Glue":        {byGlue.Frame(body), nil, byGlue},
		"BOM":         {byNumber.Frame(append([]byte("\ufeff"), body...)), nil, byNumber},
		"zlib":        {compressed(body), nil, byGlue},
	} {
		e := event(c.content,
			errorstate.Header{Key: "__value_schema_id", Value: c.header}, errorstate.Header{Key: "__key_schema_id", Value: c.header})
		e.Key = c.content
		key, value := r.Session().Decode(t.Context(), e, Style{})
		wantDecoded := Decoded{JSON: want, SchemaType: registry.JSON, SchemaID: c.id.String(), SchemaName: "Order"}
		if !reflect.DeepEqual(key, &wantDecoded) || !reflect.DeepEqual(value, &wantDecoded) {
			t.Errorf("%s: got %+v and %+v", name, key, value)
		}
	}
	if d := r.value(event(nil, errorstate.Header{Key: "__value_schema_id", Value: byGUID.Frame(nil)})); d != nil {
		t.Errorf("a tombstone: %+v", d)
	}
	wantProblem(t, r.value(event(byNumber.Frame([]byte(`{"secret`)))), "it is not JSON.")
	wantProblem(t, r.value(event(compressed(body)[:25])), "damaged")
	wantProblem(t, r.value(event(compressed(make([]byte, 40<<20)))), "limit of 32 MiB")
	wantProblem(t, r.value(event(compressed(make([]byte, 9<<20)))), "limit of 8 MiB")
	wantProblem(t, r.value(event(byNumber.Frame(body), errorstate.Header{Key: "jeap_encrypted_value", Value: []byte{1}})), "encrypted")
}

func TestBytesThatOnlyStartLikeAnIDPassQuietly(t *testing.T) {
	number := func(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }
	unknown := using(func(context.Context, registry.ID) (registry.Schema, error) {
		return registry.Schema{}, registry.ErrNotFound
	})
	for _, r := range []*Renderer{nil, unknown, holding(registry.Schema{Text: orderSchema})} {
		for _, content := range [][]byte{
			{}, {0}, []byte("text"), number(42), number(123456789), number(1_700_000_000_000),
			make([]byte, 64), []byte("\x00\xf3 random bytes"),
		} {
			if d := r.value(event(content)); d != nil {
				t.Errorf("%x: %+v", content, d)
			}
		}
	}
	framed := event(byNumber.Frame([]byte("some body")))
	wantProblem(t, NewRenderer(nil).value(framed), "schema 7, but no schema registry is set up")
	wantProblem(t, unknown.value(framed), "schema 7, but the registry does not have")
}

func TestEachClusterUsesItsOwnRegistry(t *testing.T) {
	r := holding(registry.Schema{Text: `"int"`})
	on := func(cluster string) *Decoded {
		e := event(byNumber.Frame([]byte{2}))
		e.Cluster = cluster
		return r.value(e)
	}
	wantJSON(t, on("its old name"), "1")
	r.registries["other"] = holding(registry.Schema{Text: `{"type":"enum","name":"E","symbols":["A","B"]}`}).registries["main"]
	r.registries["plain"] = nil
	wantJSON(t, on("main"), "1")
	wantJSON(t, on("other"), `"B"`)
	wantProblem(t, on("plain"), "no schema registry")
	wantProblem(t, on("unknown"), "no schema registry")
}

func TestARegistryThatHangsIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		answer := make(chan struct{})
		r := using(func(_ context.Context, id registry.ID) (registry.Schema, error) {
			calls.Add(1)
			if id != byGUID {
				<-answer // and ignores its context
			}
			return registry.Schema{Text: `"int"`}, nil
		})
		known := event(byGUID.Frame([]byte{2}))
		wantJSON(t, r.value(known), "1")
		session := r.Session()
		for n := range uint32(5) {
			_, d := session.Decode(t.Context(), event(registry.ID{Number: 7 + n}.Frame([]byte{2})), Style{})
			wantProblem(t, d, "not answered within 3s")
			if !d.Unavailable {
				t.Error("the problem is not attributed to the registry")
			}
		}
		_, d := session.Decode(t.Context(), known, Style{})
		wantJSON(t, d, "1")
		close(answer)
		synctest.Wait()
		wantJSON(t, r.value(event(byNumber.Frame([]byte{4}))), "2")
		if calls.Load() != 2 {
			t.Errorf("%d lookups, want 2", calls.Load())
		}
	})
}

func TestAFailingRegistryIsAskedAgainByTheNextSession(t *testing.T) {
	calls := 0
	r := using(func(context.Context, registry.ID) (registry.Schema, error) {
		calls++
		switch calls {
		case 1:
			return registry.Schema{}, errors.New("connection refused")
		case 2:
			panic("a bug")
		}
		return registry.Schema{Text: `"int"`}, nil
	})
	e, session := event(byGUID.Frame([]byte{2})), r.Session()
	_, d := session.Decode(t.Context(), e, Style{})
	wantProblem(t, d, "connection refused")
	// Bytes that name no real schema could be anything.
	_, d = session.Decode(t.Context(), e, Style{ForMasking: true})
	wantProblem(t, d, "It seems to name a schema, but the schema registry fails.")
	wantProblem(t, r.value(e), "panic")
	wantJSON(t, r.value(e), "1")
}
