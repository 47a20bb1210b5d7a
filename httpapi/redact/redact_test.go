package redact_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/redact"
)

func newRedactor(t *testing.T, fields ...string) redact.Redactor {
	t.Helper()
	r, err := redact.New(redact.Rules{Fields: fields, Patterns: []string{`\w+@example\.org`, `4\d{15}`}})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestValues(t *testing.T) {
	r := newRedactor(t, "full_name", "Address")
	for value, want := range map[string]string{
		`{"id": 9007199254740993, "fullName" : "A \" B", "b": 1.50}`:      `{"id": 9007199254740993, "fullName" : "•••", "b": 1.50}`,
		`[{"a":{"ADDRESS":{"street":["x"]},"full\u004eame":null}},true] `: `[{"a":{"ADDRESS":"•••","full\u004eame":"•••"}},true] `,
		`{"to": "mail a\u0040example.org", "card": 4111111111111111}`:     `{"to": "mail •••", "card": "•••"}`,
		`{"a@example.org": 1, "kind": "address", "n": 2}`:                 `{"•••": 1, "kind": "address", "n": 2}`,
		`{"inner": "{\"fullName\": \"A B\", \"n\": 1}"}`:                  `{"inner": "{\"fullName\": •••, \"n\": 1}"}`,
		`{"fullName": "A B"`: redact.Hidden, `<fullName>A B</fullName>`: redact.Hidden, "\x00\x00\x00\x00\x07A B": redact.Hidden, "": "",
	} {
		if got := string(r.Redact(redact.Content{Value: []byte(value)}).Value); got != want {
			t.Errorf("%s:\n got %s\nwant %s", value, got, want)
		}
	}
	if got := string(newRedactor(t).Redact(redact.Content{Value: []byte("to a@example.org")}).Value); got != "to •••" {
		t.Errorf("text under patterns alone: %s", got)
	}
}

func TestAnotherSpellingEscapesNoRule(t *testing.T) {
	r := newRedactor(t, "prénom")
	for given, want := range map[string]string{
		`to a\u0040example.org`: "to •••", `pr\u00e9nom\u003dAda`: "prénom=•••", "pre\u0301nom: Ada": "prénom: •••",
		`"prénom":"A\u0022da", x`: `"prénom":•••, x`, `Z\u00fcrich`: `Z\u00fcrich`, "Z\xfcrich": "Z\xfcrich", "pr\xe9nom=Ada": "prénom=•••",
		"{\"pre\u0301nom\":1}": "{\"pre\u0301nom\":\"•••\"}", "text with a NUL\x00": redact.Hidden,
	} {
		got := r.Redact(redact.Content{Key: []byte(given), Headers: []errorstate.Header{{Value: []byte(given)}}})
		if string(got.Key) != want || string(got.Headers[0].Value) != want {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
}

func TestKeysHeadersAndTexts(t *testing.T) {
	got := newRedactor(t, "fullName", "authorization").Redact(redact.Content{
		Key:     []byte("a@example.org"),
		Headers: []errorstate.Header{{Key: "Authorization", Value: []byte("Bearer x")}, {Key: "null"}, {Key: "raw", Value: []byte{0xff}}},
		Texts: []string{
			`Customer(full_name=A B, id=7)`, `bad body {"fullName":"A, B","n":1}`,
			`got "{\"fullName\":\"A, B\"}"`, "fullName: {first: A, last: B}\nnext",
		},
	})
	want := redact.Content{
		Key: []byte("•••"),
		Headers: []errorstate.Header{
			{Key: "Authorization", Value: []byte("•••")}, {Key: "null"}, {Key: "raw", Value: []byte(redact.Hidden)},
		},
		Texts: []string{
			`Customer(full_name=•••, id=7)`, `bad body {"fullName":•••,"n":1}`, `got "{\"fullName\":•••}"`, "fullName: •••\nnext",
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestBadRulesAreNamed(t *testing.T) {
	_, err := redact.New(redact.Rules{Fields: []string{"-"}, Patterns: []string{"(", "a*"}})
	for _, want := range []string{"no name", `"("`, "matches empty text"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is missing from: %v", want, err)
		}
	}
}

func TestUndoingEscapesUnmasksNothing(t *testing.T) {
	r, err := redact.New(redact.Rules{Fields: []string{"pin"}, Patterns: []string{`CH\d+`, `acct\\/\d+`}})
	if err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{
		`pin=12\u002634`: redact.Hidden, `pin='12\u002734'`: redact.Hidden, `acct\/12 CH34`: redact.Hidden,
		`pin: \u002712, 34\u0027`: redact.Hidden, `"pin":"1\u00fc" in Z\u00fcrich`: `"pin":••• in Zürich`,
		`pin=1, \u0043H2`: "pin=•••, •••",
	} {
		if got := r.Redact(redact.Content{Texts: []string{given}}).Texts[0]; got != want {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}

func TestAKeyWhoseSchemaIsInAHeaderShowsNoField(t *testing.T) {
	r := newRedactor(t, "name")
	for given, want := range map[string]string{
		"\x22Ada King Lovelace": redact.Hidden, "\x201234567890123456": redact.Hidden, // in Avro, a length can be a printable byte
		`{"name":"Ada"}`: `{"name":"•••"}`, `"order-7"`: `"order-7"`, "7": "7",
	} {
		headers := []errorstate.Header{{Key: "__key_schema_id", Value: []byte("\x00\x00\x00\x00\x01")}}
		if got := string(r.Redact(redact.Content{Key: []byte(given), Headers: headers}).Key); got != want {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
}

func TestBytesThatOnlyStartLikeUTF16ShowNoMatch(t *testing.T) {
	if got := string(newRedactor(t).Redact(redact.Content{Value: []byte("\xff\xfe4111111111111111")}).Value); got != redact.Hidden {
		t.Errorf("got %q", got)
	}
}
