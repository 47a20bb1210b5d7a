package payload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"testing"
	"testing/quick"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/registry"
	producer "github.com/ehs/ehs/internal/testkit/compressed"
	"github.com/ehs/ehs/internal/text"
)

func (r *Renderer) document(t testing.TB, e errorstate.CausingEvent) Document {
	t.Helper()
	r.value(e) // waits for the schema
	d, err := r.Session().Document(t.Context(), e, "value")
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func open(t testing.TB, schema registry.Schema, body []byte) Document {
	t.Helper()
	return holding(schema).document(t, event(byGUID.Frame(body)))
}

func openPlain(t testing.TB, stored string) Document {
	t.Helper()
	return NewRenderer(nil).document(t, event([]byte(stored)))
}

// replaced returns the text with the first of each pair replaced, once, by the second.
func replaced(t testing.TB, s string, pairs ...string) string {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(s, pair[0]) {
			t.Fatalf("%.500s lacks %s", s, pair[0])
		}
		s = strings.Replace(s, pair[0], pair[1], 1)
	}
	return s
}

func wantBytes(t *testing.T, d Document, edited string, want []byte) {
	t.Helper()
	if got, err := d.Encode(edited); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%.300s to %.300s: %v\ngot  %.300q\nwant %.300q", d.Text, edited, err, got, want)
	}
}

// wantRefusal also checks that the sentence quotes neither of the values that the tests use as masked ones.
func wantRefusal(t *testing.T, d Document, edited, want string) {
	t.Helper()
	got, err := d.Encode(edited)
	if err == nil || got != nil {
		t.Errorf("%.300s: got %.300q, want a refusal with %q", edited, got, want)
		return
	}
	s := err.Error()
	isSentence := strings.HasPrefix(s, "The ") && strings.HasSuffix(s, ".")
	if !strings.Contains(s, want) || !isSentence || strings.Contains(s, "secret") || strings.Contains(s, "4711") {
		t.Errorf("%.300s: got %q, want %q", edited, s, want)
	}
}

// check runs a property with the same random numbers each time.
func check(t *testing.T, property func(*rand.Rand)) {
	t.Helper()
	holds := func(seed int64) bool {
		property(rand.New(rand.NewSource(seed)))
		return !t.Failed()
	}
	if err := quick.Check(holds, &quick.Config{MaxCount: 500, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.Intn(len(from))] }

func TestTextKeepsItsCharset(t *testing.T) {
	for _, c := range []struct{ stored, text, format, edited, want string }{
		{"", "", "text", "a", "a"},
		{"a", "a", "text", "", ""},
		{"12", "12", "text", "twelve", "twelve"},
		{"{ \"a\":\t1.0 }\r\n", "{ \"a\":\t1.0 }\r\n", "JSON", "{ \"a\":\t2.0 }\r\n", "{ \"a\":\t2.0 }\r\n"},
		{`{"broken`, `{"broken`, "text", `{"still`, `{"still`},
		{"\ufeff[1]", "[1]", "JSON", `["ü"]`, "\ufeff[\"ü\"]"},
		{"\xff\xfe[\x00]\x00", "[]", "JSON", "[1]", "\xff\xfe[\x001\x00]\x00"},
		{"\xfe\xff\x00a\xd8\x00\x00b\x00c", "a\ufffdbc", "text", "😀\ufffdb", "\xfe\xff\xd8\x3d\xde\x00\xd8\x00\x00b"},
		{"Z\xfcrich", "Zürich", "text", "Genève, 5 €", "Gen\xe8ve, 5 \x80"},
		{"\ufeffZ\xfcrich", "Zürich", "text", "Zürich ☃", "\ufeffZ\xfcrich ☃"},
		{"1 Z\xfcrich 2 Zürich 3 Z\xfcrich 4", "1 Zürich 2 Zürich 3 Zürich 4", "text",
			"ü Zürich two Zürich ☃ Zürich", "ü Z\xfcrich two Zürich ☃ Z\xfcrich"},
	} {
		d := openPlain(t, c.stored)
		if d.Text != c.text || d.Format != c.format || d.JSON != (c.format == "JSON") {
			t.Errorf("%q opens as %q in %s", c.stored, d.Text, d.Format)
		}
		wantBytes(t, d, d.Text, []byte(c.stored))
		wantBytes(t, d, c.edited, []byte(c.want))
	}
}

func TestTextThatCannotBeStoredIsRefused(t *testing.T) {
	for _, c := range []struct{ stored, edited, want string }{
		{"Z\xfcrich", "secret\n☃", "Latin-1, which cannot hold a character in line 2"},
		{"Z\xfcrich", "ZÃ¼rich", "read as one other character"},
		{"a", "\xff", "not valid UTF-8"},
		{"a", strings.Repeat("a", maxBody+1), "limit of 8 MiB"},
		{"{}", "{\n\"a\": secret}",
			"The original is JSON, but the new value is not: invalid character looking for beginning of value, in line 2."},
		{"{}", "[top]", "not: invalid character in literal, in line 1."},
		{"{}", "['a']", "not: invalid character looking for"},
		{"{}", "[\"\x01\"]", "not: invalid character in string literal,"},
		{"{}", "", "unexpected end of JSON input, in line 1."},
	} {
		wantRefusal(t, openPlain(t, c.stored), c.edited, c.want)
	}
}

func TestBytesOutsideEditedStretchesStay(t *testing.T) {
	check(t, func(r *rand.Rand) {
		stored, want := "é: ", "é: "
		for range 1 + r.Intn(20) {
			town := pick(r, "Z\xfcrich", "Zürich", "Gen\xe8ve", "Genève")
			stored += town + " costs 12;"
			want += town + pick(r, " costs 12;", " costs 12;", " costs 1300;", " ☃;", " costs"+strings.Repeat(" 12", r.Intn(200))+";")
		}
		wantBytes(t, openPlain(t, stored+"\xa7"), text.ToUTF8(want+"\xa7"), []byte(want+"\xa7"))
	})
}

func TestALongTextWithAnEditInEachRecordKeepsItsBytes(t *testing.T) {
	stored := strings.Repeat("Z\xfcrich CHF, Zürich CHF, Zürich CHF; ", 20_000)
	want := strings.ReplaceAll(stored, "CHF", "EURO")
	wantBytes(t, openPlain(t, stored), text.ToUTF8(want), []byte(want))
}

func TestALargeRemovalLeavesTheOtherBytes(t *testing.T) {
	var records []string
	for i := range 1000 {
		records = append(records, fmt.Sprintln(i, []string{"Z\xfcrich", "Zürich", "Zürich"}[i%3], i*i))
	}
	want := "ü" + strings.Join(slices.Concat(records[:100], records[500:900], records[901:]), "")
	wantBytes(t, openPlain(t, strings.Join(records, "")), text.ToUTF8(want), []byte(want))
}

func TestNullStaysNullAndEmptyDoesNotBecomeIt(t *testing.T) {
	d := NewRenderer(nil).document(t, event(nil, errorstate.Header{Key: "__value_schema_id", Value: byGUID.Frame(nil)}))
	if got := must(d.Encode("")); got != nil || d.Text != "" || d.Format != "text" {
		t.Errorf("null: %q from %+v", got, d)
	}
	for _, stored := range []string{"", "a", "Z\xfcrich"} {
		if must(openPlain(t, stored).Encode("")) == nil {
			t.Errorf("%q became null", stored)
		}
	}
}

func TestAnEditIsCompressedAsTheOriginalWas(t *testing.T) {
	r := holding(registry.Schema{Text: `"int"`})
	for _, c := range []struct{ content, edited, want string }{
		{"from Z\xfcrich", "to Zürich", "to Z\xfcrich"},
		{"text", "", ""},
		{string(byNumber.Frame(long(1))), "2", string(byNumber.Frame(long(2)))},
	} {
		for name, stored := range producer.All(c.content) {
			d := r.document(t, event(stored))
			wantBytes(t, d, d.Text, stored)
			got := must(d.Encode(c.edited))
			read := text.Decompress(got)
			if string(read.Content) != c.want || read.Compression != strings.Fields(name)[0] || got[0] != stored[0] {
				t.Errorf("%s: %q holds %+v", name, got, read)
			}
		}
	}
}

func TestAnEditKeepsEveryFraming(t *testing.T) {
	for format, c := range map[string]struct {
		schema                    registry.Schema
		old, edited               []byte
		confluentIndex, glueIndex []byte
	}{
		"Avro":        {avroRecord(`"int"`), long(1), long(2), nil, nil},
		"JSON Schema": {jsonSchema(`true`), []byte("\ufeff{ \"a\":1}"), []byte("\ufeff{ \"a\":2}"), nil, nil},
		"Protobuf":    {protoFile(`message A { message B { int32 a = 1; } }`), []byte{8, 1}, []byte{8, 2}, long(2, 0, 0), []byte{1}},
	} {
		r := holding(c.schema)
		for name, framed := range map[string]func([]byte) []byte{
			"number": func(b []byte) []byte { return byNumber.Frame(slices.Concat(c.confluentIndex, b)) },
			"GUID":   func(b []byte) []byte { return byGUID.Frame(slices.Concat(c.confluentIndex, b)) },
			"header": func(b []byte) []byte { return b },
			"Glue":   func(b []byte) []byte { return byGlue.Frame(slices.Concat(c.glueIndex, b)) },
			"zlib":   func(b []byte) []byte { return compressed(slices.Concat(c.glueIndex, b)) },
		} {
			e := event(nil)
			e.Key = framed(c.old)
			if name == "header" {
				e.Headers = []errorstate.Header{{Key: "__key_schema_id", Value: byGUID.Frame(c.confluentIndex)}}
			}
			d := must(r.Session().Document(t.Context(), e, "key"))
			wantBytes(t, d, d.Text, e.Key)
			got, want := must(d.Encode(replaced(t, d.Text, "1", "2"))), framed(c.edited)
			if name == "zlib" {
				_, body, _ := registry.Unframe(got)
				got = append(got[:18], compressed(body)[18:]...)
			}
			if !bytes.Equal(got, want) || d.Format != format || !d.JSON {
				t.Errorf("%s by %s: got %x in %s, want %x", format, name, got, d.Format, want)
			}
		}
	}
}

func TestWhatCannotBeReadCannotBeOpened(t *testing.T) {
	failing := func(err error) *Renderer {
		return using(func(context.Context, registry.ID) (registry.Schema, error) { return registry.Schema{}, err })
	}
	framed := event(byNumber.Frame([]byte("secret")))
	for want, c := range map[string]struct {
		renderer *Renderer
		event    errorstate.CausingEvent
	}{
		"binary":                 {nil, event([]byte{0xff, 0xfe, 0})},
		"encrypted":              {nil, event([]byte("text"), errorstate.Header{Key: "jeap_encrypted_value", Value: []byte{1}})},
		"damaged":                {nil, event(producer.Gzip("secret")[:15])},
		"no schema registry":     {nil, framed},
		"does not have":          {failing(registry.ErrNotFound), framed},
		"registry fails":         {failing(errors.New("down")), framed},
		"cannot be read with sc": {holding(registry.Schema{Text: `"int"`}), framed},
	} {
		_, err := c.renderer.Session().Document(t.Context(), c.event, "value")
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrUnavailable) != (want == "registry fails") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnEditIsHeldToTheLimits(t *testing.T) {
	list := open(t, registry.Schema{Text: `{"type":"array","items":["null","double","string"]}`}, long(0))
	wantRefusal(t, list, strings.Repeat("[", 101)+strings.Repeat("]", 101), "100 levels")
	wantRefusal(t, list, "["+strings.Repeat("0,", maxSteps)+"0]", "more values than the limit")
	wantRefusal(t, list, `["`+strings.Repeat("a", maxBody)+`"]`, "limit of 8 MiB")
	wantRefusal(t, list, "[1e999999999999999999999]", "exponent is past the limit")
	endless := `["null",{"type":"record","name":"R","fields":[{"name":"r","type":"R","default":{}}]}]`
	wantRefusal(t, open(t, registry.Schema{Text: endless}, long(0)), "{}", "100 levels")
}
