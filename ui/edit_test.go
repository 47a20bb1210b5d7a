package ui

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/testkit/compressed"
)

func asText(r operator.Record) operator.Editable {
	textOf := func(b operator.Bytes) operator.EditableText {
		if !b.IsText() {
			return operator.EditableText{}
		}
		return operator.EditableText{Text: string(b), Format: "text"}
	}
	return operator.Editable{Record: r, KeyText: textOf(r.Key), ValueText: textOf(r.Value)}
}

func TestAnEditChangesOnlyWhatWasTyped(t *testing.T) {
	headers := []operator.Header{
		{Key: "null"}, {Key: "empty", Value: []byte{}}, {Key: "bytes", Value: []byte{0xff}}, {Key: "lines", Value: []byte("a\nb")},
		{Key: "spaces", Value: []byte(" a  b ")}, {Key: "Latin-1", Value: []byte("Z\xfcrich")},
	}
	headers = append(headers, operator.Header{Value: []byte("no name")}, operator.Header{Key: `"null"`}, headers[0])
	for _, value := range []string{
		`{"n":9007199254740993,"s":"\u00e4<","a":1.50,"k":"old"}`, `{"a": 1, "s": "old"}`, "{\"s\":\"old\"}\n", "one\r\nold\r\n", "\nold\n",
		"MSH|x\rITM|old\r", "a\r\nold\rb\n\nold\r\n\rold", "\ufeff old\t ",
	} {
		want := strings.ReplaceAll(value, "old", "new")
		original := asText(operator.Record{Value: []byte(value), Headers: headers})
		d := draftOf(original)
		d.Value.Text = strings.ReplaceAll(d.Value.Text, "old", "new")
		if edit, err := d.edit(original); err != nil || *edit.Value != want || edit.Headers != nil {
			t.Errorf("%q: got %+v and %v", value, edit, err)
		}
		d = draftOf(original)
		d.Headers = append(d.Headers, headerRow{"added", "1", "text"})
		edit, err := d.edit(original)
		wantHeaders := append(headers, operator.Header{Key: "added", Value: []byte("1")})
		if err != nil || edit.Value != nil || fmt.Sprintf("%#v", *edit.Headers) != fmt.Sprintf("%#v", wantHeaders) {
			t.Errorf("%q with a new header: got %+v and %v", value, edit, err)
		}
	}
}

func TestAddedAndRemovedLinesLeaveTheOtherEnds(t *testing.T) {
	const original = "a\r\nb\rc\nd"
	for typed, want := range map[string]string{
		"a\nc\nd": "a\r\nc\nd", "a\nb\nnew\nc\nd": "a\r\nb\rnew\rc\nd", "new\na\nb\nC\nd\n": "new\r\na\r\nb\rC\nd\n", "a": "a", "": "",
	} {
		if got := restoreLineEnds(typed, original); got != want {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
}

func TestAHeaderThatWouldNotBeSentAsTypedIsRefused(t *testing.T) {
	original := asText(operator.Record{Headers: []operator.Header{{Key: "old", Value: []byte("1")}}})
	for row, want := range map[headerRow]string{
		{"k", "v", "null"}: "set to null", {"", "v", "text"}: "no name", {"k", "?", "base64"}: "not base64", {"", "1", "text"}: "<nil>",
		{"k", `"a`, "quoted"}: "not quoted",
	} {
		_, err := postedDraft(submit(draft{Headers: []headerRow{row}}), draftOf(original)).edit(original)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: %v", row, err)
		}
	}
}

func TestTheReviewShowsEveryChange(t *testing.T) {
	header := func(value operator.Bytes) operator.Record {
		return operator.Record{Headers: []operator.Header{{Key: "k", Value: value}}}
	}
	value := func(value string) operator.Record { return operator.Record{Value: []byte(value)} }
	for want, pair := range map[string][2]operator.Record{
		"[a ⟨CR⟩ ]":            {value("a\nb"), value("a\rb")},
		"[ ⟨U+FEFF⟩ a]":        {value("a"), value("\ufeffa")},
		"[a ⟨SP⟩⟨TAB⟩ ]":       {value("a"), value("a \t")},
		"[a⟨ U+27E8⟩ CR⟩]":     {value("a\r"), value("a⟨CR⟩\n")},
		`[k  (quoted): "a " ]`: {header([]byte("a")), header([]byte("a "))},
		"[ (null) ]":           {value(""), {}},
		"[k  (null) : ]":       {header([]byte{}), header(nil)},
	} {
		lines := changes(operator.Change{Before: asText(pair[0]), After: asText(pair[1])})
		if i := slices.IndexFunc(lines, func(l diffLine) bool { return l.Kind == "added" }); i < 0 || fmt.Sprint(lines[i].Parts) != want {
			t.Errorf("got %q, want %s", lines, want)
		}
	}
}

func TestDiff(t *testing.T) {
	var got []string
	for _, line := range diff(strings.Fields("a b c d e f g h"), strings.Fields("a b c d e X Y g")) {
		got = append(got, line.Kind+" "+line.Text)
	}
	if want := "gap …, same c, same d, same e, removed f, added X, added Y, same g, removed h"; strings.Join(got, ", ") != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestALineHidesNoBytes(t *testing.T) {
	for value, want := range map[string]string{
		"a b": "a b", "a ": `"a "`, "a  b": `"a \x20b"`, "a\r": `"a\r"`, "a\u200b": `"a\u200b"`, "a\u3164": `"a\u3164"`,
		"Z\xfcrich": `"Z\xfcrich"`, "\x00\xff": "0x00ff",
	} {
		if got := inline([]byte(value)).Text; got != want {
			t.Errorf("%q is shown as %s", value, got)
		}
	}
}

func TestAPaneLabelsWhatWouldNotShow(t *testing.T) {
	const want = "a<span data-code=\"U+00A0\">\u00a0</span>&lt;␀\t&#13;\n"
	if got := verbatim("a\u00a0<\x00\t\r\n"); got != want {
		t.Errorf("got %q", got)
	}
}

func TestHeadersPastTheLimitAreLeftOut(t *testing.T) {
	lines := viewOf(operator.Record{Headers: make([]operator.Header, maxHeaders+1)}).HeaderLines()
	if last := lines[len(lines)-1]; len(lines) != maxHeaders || last.Part != "header-10000" {
		t.Errorf("%d lines, ending in %+v", len(lines), last)
	}
}

func TestPanesSuitTheValue(t *testing.T) {
	panesByValue := map[string]string{
		`{"a":"\"b\":"}`: "JSON Text Hex ", "plain": "Text Hex ", "\x00\xff": "Hex ",
		"[" + strings.Repeat("1,", maxText) + "1]": "Text Hex ",
		"Z\xfcrich": "Text Hex ", "\ufeff{}": "JSON Text Hex ", "\ufeffplain": "Text Hex ", "[\"Z\xfcrich\"]": "JSON Text Hex ",
		string(compressed.Gzip("{}")): "JSON Text Hex ", string(compressed.Gzip("\x00\xff")): "Decoded Hex ",
	}
	for value, want := range panesByValue {
		got := ""
		for _, p := range viewOf(operator.Record{Value: []byte(value)}).Panes() {
			got += p.Name + " "
		}
		if got != want {
			t.Errorf("%.20q: %s", value, got)
		}
	}
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	if got := readable([]byte(deep)); got != deep {
		t.Errorf("deep nesting grew to %d bytes", len(got))
	}
}
