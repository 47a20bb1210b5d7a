package redact_test

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/text"
)

var cardNumber = regexp.MustCompile(`\d{16}`)

func newStrictRedactor(t testing.TB) redact.Redactor {
	r, err := redact.New(redact.Rules{Fields: []string{"pin"}, Patterns: []string{cardNumber.String()}})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// leaks checks a parsed document, so that escapes cannot hide a match.
func leaks(value any) (found bool) {
	switch v := value.(type) {
	case map[string]any:
		for name, member := range v {
			found = found || leaks(name) || leaks(member) || strings.EqualFold(name, "pin") && member != redact.Mask
		}
	case []any:
		for _, item := range v {
			found = found || leaks(item)
		}
	case json.Number:
		return leaks(string(v))
	case string:
		return cardNumber.MatchString(v)
	}
	return found
}

func FuzzRedact(f *testing.F) {
	for _, seed := range []string{
		`{"pin":1234,"a":[{"P\u0069n" : {"b":[1]}}]}`, `[4111111111111111,"\u0034111111111111111"]`,
		`{"4111111111111111":"pin=1, x"}`, `{"a":"{\"pin\":\"1\"}"}`,
		` [ 1.50 , "\u00e4<" ] `, `{"pin":`, "pin: 12", "\xff", "", `[null]`, "\ufeff[1]", "{\"pin\":\"\xfc\"}",
	} {
		f.Add([]byte(seed))
	}
	r := newStrictRedactor(f)
	f.Fuzz(func(t *testing.T, given []byte) {
		got := r.Redact(redact.Content{Key: bytes.Clone(given), Value: bytes.Clone(given), Texts: []string{string(given)}})
		read := text.Read(given)
		for _, shown := range []string{string(got.Key), string(got.Value), got.Texts[0]} {
			if len(shown) > 16+8*max(len(given), len(read.Content)) {
				t.Errorf("%q grew to %q", given, shown)
			}
		}
		if cardNumber.MatchString(got.Texts[0]) {
			t.Errorf("the text %q is shown as %q", given, got.Texts[0])
		}
		if string(got.Value) == redact.Hidden || len(bytes.TrimSpace(read.Content)) == 0 {
			return
		}
		var document any
		decoder := json.NewDecoder(bytes.NewReader(text.Read(got.Value).Content))
		decoder.UseNumber()
		if err := decoder.Decode(&document); err != nil || leaks(document) {
			t.Errorf("%q is shown as %q: %v", given, got.Value, err)
		}
		if !bytes.Contains(got.Value, []byte(redact.Mask)) && !bytes.Equal(got.Value, given) && read.Compression == "" {
			t.Errorf("%q has nothing to mask, but is shown as %q", given, got.Value)
		}
	})
}

func TestExtremeJSONIsMaskedOrHidden(t *testing.T) {
	nested := func(depth int, core string) string {
		return strings.Repeat("[", depth) + core + strings.Repeat("]", depth)
	}
	// Work that grew with the values times the spaces would take hours here.
	padded := func(core string) string {
		return "[" + strings.Repeat("1,", 100_000) + core + "]" + strings.Repeat(" ", 4<<20)
	}
	const unmasked, masked = `{"pin":7}`, `{"pin":"` + redact.Mask + `"}`
	for _, c := range [][2]string{
		{nested(9999, unmasked), nested(9999, masked)}, {nested(1_000_000, unmasked), redact.Hidden}, {padded(unmasked), padded(masked)},
	} {
		if got := newStrictRedactor(t).Redact(redact.Content{Value: []byte(c[0])}).Value; string(got) != c[1] {
			t.Errorf("%d bytes are shown as %.40q", len(c[0]), got)
		}
	}
}
