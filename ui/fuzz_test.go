package ui

import (
	"bytes"
	"encoding/json"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ehs/ehs/internal/operator"
)

// bracketsInStrings is deep, though a count of its brackets never gets past two.
var bracketsInStrings = strings.Repeat(`["]",`, 9000) + "1" + strings.Repeat("]", 9000)

func FuzzPanes(f *testing.F) {
	for _, seed := range []string{`{"a":"\"b\":","n":[-1.5e+3,true,null]}`, `["\\"]`, "plain", "\x00\xff", "", " ", `[[],{}]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		for _, p := range panes(value) {
			var shown, got, want bytes.Buffer
			for _, token := range p.Tokens {
				shown.WriteString(token.Text)
			}
			if shown.Len() > maxText+maxIndentation || p.Name == "Text" && !p.Cut && shown.String() != string(value) {
				t.Errorf("%s shows %q as %q", p.Name, value, &shown)
			}
			if p.Name == "JSON" &&
				(json.Compact(&got, shown.Bytes()) != nil || json.Compact(&want, value) != nil || got.String() != want.String()) {
				t.Errorf("%q is shown as %q", value, &shown)
			}
		}
	})
}

// submit returns what a browser sends for the form: a text area with CRLF, and input fields without line breaks.
func submit(d draft) url.Values {
	form := url.Values{"value": {strings.ReplaceAll(d.Value.Text, "\n", "\r\n")}, "value-base64": {d.Value.Base64}}
	oneLine := strings.NewReplacer("\r", "", "\n", "", "\x00", "\uFFFD")
	for _, row := range d.Headers {
		form.Add("header-key", oneLine.Replace(strings.ToValidUTF8(row.Key, "\uFFFD")))
		form.Add("header-value", oneLine.Replace(row.Value))
		form.Add("header-encoding", row.Encoding)
	}
	return form
}

func FuzzEditForm(f *testing.F) {
	seeds := [][3]string{
		{`{"a":1}`, "k", "v"}, {"a\r\nb\r", "", ""}, {"\xff", "k", "a\nb"}, {"", "k", "\x00"},
		{"v", "a\nb", "v"}, {"v", "\xff", "v"}, {"v", "\n", "v"},
	}
	for _, seed := range seeds {
		f.Add([]byte(seed[0]), seed[1], []byte(seed[2]))
	}
	f.Fuzz(func(t *testing.T, value []byte, key string, header []byte) {
		original := asText(operator.Record{Value: value, Headers: []operator.Header{{Key: key, Value: header}, {Key: key}}})
		shown := draftOf(original)
		if edit, err := postedDraft(submit(shown), shown).edit(original); err == nil {
			t.Errorf("an untouched form changes %+v to %+v", original, edit)
		}
		typed := shown
		typed.Headers = append(slices.Clone(shown.Headers), headerRow{"added", "1", "text"}, headerRow{Encoding: "text"})
		edit, err := postedDraft(submit(typed), shown).edit(original)
		want := append(original.Headers, operator.Header{Key: "added", Value: []byte("1")})
		if err != nil || edit.Value != nil || edit.ValueBase64 != nil || !reflect.DeepEqual(*edit.Headers, want) {
			t.Errorf("a new header changes %+v to %+v, %v", original, edit, err)
		}
	})
}

func FuzzLineEnds(f *testing.F) {
	for _, seed := range [][2]string{
		{"a\rb\r\nc\n", "a\nx\ny\nc"}, {"", "\n"}, {"\r\r\n\n", ""}, {"a\r", strings.Repeat("b\n", 2*maxChanges)},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, original, typed string) {
		if got := restoreLineEnds(unixLines(original), original); got != original {
			t.Errorf("untouched, %q becomes %q", original, got)
		}
		withoutEnds := strings.NewReplacer("\r", "", "\n", "").Replace
		if got := restoreLineEnds(unixLines(typed), original); withoutEnds(got) != withoutEnds(typed) {
			t.Errorf("%q, typed over %q, becomes %q", typed, original, got)
		}
	})
}

func FuzzDiff(f *testing.F) {
	for _, seed := range [][2]string{{"abcdefgh", "abcdeXYg"}, {"", "a"}, {"aaa", "a"}, {strings.Repeat("a", 150) + "b", "b"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		lines, restA, restB := align(strings.Split(a, ""), strings.Split(b, ""))
		sides := map[string]string{}
		for _, line := range lines {
			for _, without := range []string{"added", "removed"} {
				if line.Kind != without {
					sides[without] += line.Text
				}
			}
		}
		if sides["added"]+strings.Join(restA, "") != a || sides["removed"]+strings.Join(restB, "") != b {
			t.Errorf("%q to %q: %v", a, b, lines)
		}
	})
}

func TestOnlyJSONThatStaysSmallIsIndented(t *testing.T) {
	wide := strings.Repeat("[", 90) + strings.Repeat("1,", 100_000) + "1" + strings.Repeat("]", 90)
	for value, indented := range map[string]bool{bracketsInStrings: false, wide: false, `["\"` + strings.Repeat("{", 500) + `"]`: true} {
		if got := readable([]byte(value)); (got != value) != indented {
			t.Errorf("%.20q grew from %d to %d bytes", value, len(value), len(got))
		}
	}
}

func TestAHugeDiffHasFewLinesAndHidesNothing(t *testing.T) {
	got := diff([]string{"a"}, append(make([]string, 1_000_000), "the end"))
	if last := got[len(got)-1]; len(got) > 2*maxChanges || !strings.HasSuffix(last.Text, "the end") {
		t.Errorf("%d lines, ending in %.50q", len(got), last.Text)
	}
}
