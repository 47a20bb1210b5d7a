package payload

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ehs/ehs/failure/registry"
)

// FuzzDocument replaces some text in a value. What it does not touch must read as before.
func FuzzDocument(f *testing.F) {
	var types []string
	var stored []byte
	for _, c := range avroEdits {
		types, stored = append(types, c.schema), append(stored, c.stored...)
	}
	renderers := []*Renderer{
		holding(registry.Schema{Text: orderSchema}), holding(avroRecord(types...)), holding(invoiceSchema()),
		holding(jsonSchema(`{"properties":{"a":{"items":{"maximum":5}}}}`)), NewRenderer(nil),
	}
	f.Add(uint8(0), byNumber.Frame(order()), "12.50", "7")
	f.Add(uint8(1), byNumber.Frame(stored), "1970", "1980")
	f.Add(uint8(1), byNumber.Frame(stored), "7,8", "8,null")
	f.Add(uint8(2), byNumber.Frame(first(invoice())), `"x"`, `{"y":1}`)
	f.Add(uint8(2), compressed(first(invoice())), `"9"`, `"11"`)
	f.Add(uint8(3), byGUID.Frame([]byte(`{"a": [1]}`)), "1", "2")
	f.Add(uint8(4), []byte("Z\xfcrich, Zürich"), "ri", "è")
	f.Add(uint8(4), []byte("\xff\xfea\x00\x00\xd8b\x00"), "a", "😀")
	f.Fuzz(func(t *testing.T, schema uint8, value []byte, from, to string) {
		session := renderers[int(schema)%len(renderers)].Session()
		d, err := session.Document(t.Context(), event(value), "value")
		if err != nil {
			return
		}
		unchanged, isBinary := d.Text, d.Format == "Avro" || d.Format == "Protobuf"
		if isBinary {
			var indented bytes.Buffer
			must(0, json.Indent(&indented, []byte(d.Text), "", " "))
			unchanged = indented.String()
		}
		wantBytes(t, d, unchanged, value)
		edited := strings.Replace(d.Text, from, to, 1)
		encoded, err := d.Encode(edited)
		if !utf8.ValidString(d.Text) || err != nil && strings.Contains(err.Error(), "a panic") {
			t.Fatalf("%q to %q: %v", d.Text, edited, err)
		}
		if err != nil || !d.JSON { // an edit can make text read as binary
			return
		}
		after, err := session.Document(t.Context(), event(encoded), "value")
		if !isBinary {
			if err == nil && after.Text != edited {
				t.Errorf("%q reads as %q", edited, after.Text)
			}
			return
		}
		if err != nil {
			t.Fatalf("%s cannot be read: %v", edited, err)
		}
		old, got := must(parseTree(d.Text)), must(parseTree(after.Text))
		for _, member := range must(parseTree(edited)).items {
			if same(member, old.member(member.name)) && !same(member, got.member(member.name)) {
				t.Errorf("%s changed from %s to %s", member.name, d.Text, after.Text)
			}
		}
	})
}
