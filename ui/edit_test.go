package ui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ehs/ehs/internal/operator"
)

func TestAnEditChangesOnlyWhatWasTyped(t *testing.T) {
	headers := []operator.Header{{Key: "null"}, {Key: "empty", Value: []byte{}}, {Key: "bytes", Value: []byte{0xff}}, {Key: "lines", Value: []byte("a\nb")}}
	for value, want := range map[string]string{
		`{"n":9007199254740993,"s":"\u00e4<","a":1.50,"k":"old"}`: `{"n":9007199254740993,"s":"\u00e4<","a":1.50,"k":"new"}`,
		"one\r\nold\r\n": "one\r\nnew\r\n", "\nold\n": "\nnew\n",
	} {
		original := operator.Record{Value: []byte(value), Headers: headers}
		d := draftOf(original)
		d.Value = strings.Replace(d.Value, "old", "new", 1)
		if edit, err := d.edit(original); err != nil || *edit.Value != want || edit.Headers != nil {
			t.Errorf("%q: got %+v and %v", value, edit, err)
		}
		d = draftOf(original)
		d.Headers = append(d.Headers, headerRow{"added", "1", "text"})
		edit, err := d.edit(original)
		if want := append(headers, operator.Header{Key: "added", Value: []byte("1")}); err != nil || edit.Value != nil || fmt.Sprintf("%#v", *edit.Headers) != fmt.Sprintf("%#v", want) {
			t.Errorf("%q with a new header: got %+v and %v", value, edit, err)
		}
	}
}

func TestBrokenJSONIsRefusedWithItsLine(t *testing.T) {
	original := operator.Record{Value: []byte(`{"a":1,"b":2}`)}
	d := draftOf(original)
	d.Value = strings.Replace(d.Value, "2", "two", 1)
	if _, err := d.edit(original); err == nil || !strings.Contains(err.Error(), "line 3") {
		t.Errorf("got %v", err)
	}
}

func TestDiff(t *testing.T) {
	got := fmt.Sprint(diff(strings.Fields("a b c d e f g h"), strings.Fields("a b c d e X Y g")))
	if want := "[{gap …} {same c} {same d} {same e} {removed f} {added X} {added Y} {same g} {removed h}]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestPanesSuitTheValue(t *testing.T) {
	for value, want := range map[string]string{`{"a":"\"b\":"}`: "JSON Text Hex ", "plain": "Text Hex ", "\x00\xff": "Hex ", "[" + strings.Repeat("1,", maxText) + "1]": "Text Hex "} {
		got := ""
		for _, p := range panes([]byte(value)) {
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
