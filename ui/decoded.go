package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/text"
)

// maxHeaders is the most headers on a page.
const maxHeaders = 10_000

// messageView is a message as the page of its error or dead letter shows it.
type messageView struct{ operator.Message }

func viewOf(r operator.Record) messageView { return messageView{r.Message()} }

// Panes are the ways to look at the value, the most readable first.
func (v messageView) Panes() []pane {
	d := v.DecodedValue
	var stored []pane
	if len(v.Value) > 0 {
		stored = panes(v.Value)
	}
	var decoded []pane
	switch {
	case !isDecoded(d):
	case d.Plain == nil:
		decoded = []pane{jsonPane("Decoded", d.Content())}
	case d.Charset == "":
		decoded = []pane{hexPane("Decoded", d.Plain)}
	case v.Value.IsText():
		decoded = []pane{jsonPane("JSON", d.Plain)}
	case operator.IsJSON(d.Plain) && len(d.Plain) <= maxText:
		decoded = []pane{jsonPane("JSON", d.Plain), textPane("Text", d.Plain)}
	default:
		decoded = []pane{textPane("Text", d.Plain)}
	}
	for i := range decoded {
		decoded[i].Note, decoded[i].Form = howDecoded(d), "decoded"
	}
	return append(decoded, stored...)
}

// messageLine is the key or a header.
type messageLine struct {
	Name  string
	Value token
	// Note says what it was decoded from, or why it was not.
	Note string
	// Part names its download. Forms are those of its forms that are too long for the page.
	Part  string
	Forms []string
}

// KeyLine is the key as a line.
func (v messageView) KeyLine() messageLine { return lineOf("Key", "key", v.Key, v.DecodedKey) }

// HeaderLines are the headers that the page has room for.
func (v messageView) HeaderLines() (all []messageLine) {
	for i, h := range v.Headers[:min(len(v.Headers), maxHeaders)] {
		line := lineOf(shownText(h.Key), fmt.Sprint("header-", i+1), h.Value, nil)
		if content, charset := text.Decode(h.Value); charset == text.Latin1 || charset == text.UTF16 {
			line.Value, line.Note = inline(content), charset+" · "+line.Value.Text
		}
		all = append(all, line)
	}
	return all
}

func lineOf(name, part string, stored operator.Bytes, d *payload.Decoded) messageLine {
	line := messageLine{Name: name, Value: inline(stored), Part: part}
	if mayBeCut(stored) {
		line.Forms = append(line.Forms, "original")
	}
	switch {
	case d == nil || d.Charset == text.UTF8 && d.Compression == "": // a line spells out control characters anyway
		return line
	case d.Problem != "":
		line.Note = d.Problem
		return line
	}
	line.Value, line.Note = inline(d.Plain), howDecoded(d)+" · "+line.Value.Text
	if d.Plain == nil {
		line.Value = token{Text: text.Cut(d.JSON, maxInline)}
	}
	if mayBeCut(d.Content()) {
		line.Forms = append(line.Forms, "decoded")
	}
	return line
}

// HasDecodedValue reports whether there is a decoded form to download.
func (v messageView) HasDecodedValue() bool { return isDecoded(v.DecodedValue) }

func isDecoded(d *payload.Decoded) bool { return d != nil && d.Problem == "" }

// howDecoded lists the compression, the charset and the schema, as far as there are any.
func howDecoded(d *payload.Decoded) string {
	steps := []string{d.Compression, d.Charset, d.SchemaName}
	if d.SchemaType != "" {
		language := map[registry.Type]string{registry.Avro: "Avro", registry.Protobuf: "Protobuf", registry.JSON: "JSON"}[d.SchemaType]
		steps = append(steps, language+" schema "+d.SchemaID)
	}
	return strings.Join(slices.DeleteFunc(steps, func(step string) bool { return step == "" }), " · ")
}
