package ui

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
)

// draft is a message as the edit form holds it.
type draft struct {
	Key, Value partDraft
	Headers    []headerRow
}

// partDraft is a key or a value.
type partDraft struct {
	// Text has LF for every line end, since a text area keeps no other.
	Text string
	// Base64 is empty unless the part has no text, or is to be replaced by bytes.
	Base64 string
}

// headerRow's encoding is text, quoted, base64 or null.
type headerRow struct{ Key, Value, Encoding string }

func draftOf(m operator.Editable) draft {
	of := func(b []byte, t operator.EditableText) partDraft {
		if t.Format == "" {
			return partDraft{Base64: base64.StdEncoding.EncodeToString(b)}
		}
		return partDraft{Text: unixLines(formText(t))}
	}
	return draft{of(m.Key, m.KeyText), of(m.Value, m.ValueText), headerRows(m.Headers)}
}

// formText indents the JSON that a schema gives. Any other text has white space of its own.
func formText(t operator.EditableText) string {
	var indented bytes.Buffer
	if (t.Format == "Avro" || t.Format == "Protobuf") && json.Indent(&indented, []byte(t.Text), "", "  ") == nil {
		return indented.String()
	}
	return t.Text
}

func headerRows(headers []operator.Header) (rows []headerRow) {
	for _, h := range headers {
		row := headerRow{shownText(h.Key), string(h.Value), "text"}
		_, charset := text.Decode(h.Value)
		switch {
		case h.Value == nil:
			row.Encoding = "null"
		case charset == "":
			row.Value, row.Encoding = base64.StdEncoding.EncodeToString(h.Value), "base64"
		case !isPlain(row.Value): // an input field would hide a space at its end, and drop a line break
			row.Value, row.Encoding = quote(row.Value), "quoted"
		}
		rows = append(rows, row)
	}
	return rows
}

// shownText quotes a text unless it can be shown and typed as it is.
func shownText(s string) string {
	if s == "" || s[0] == '"' || !isPlain(s) {
		return quote(s)
	}
	return s
}

// typedText undoes shownText.
func typedText(typed string) string {
	if s, err := strconv.Unquote(typed); err == nil && typed[0] == '"' {
		return s
	}
	return typed
}

func postedDraft(form url.Values, original draft) draft {
	posted := func(name string, part partDraft) partDraft {
		if form.Has(name) {
			part.Text = unixLines(form.Get(name))
		}
		if form.Has(name + "-base64") {
			part.Base64 = strings.TrimSpace(form.Get(name + "-base64"))
		}
		if form.Has(name + "-file") {
			part.Base64 = base64.StdEncoding.EncodeToString([]byte(form.Get(name + "-file")))
		}
		return part
	}
	d := draft{Key: posted("key", original.Key), Value: posted("value", original.Value)}
	keys, values, encodings := form["header-key"], form["header-value"], form["header-encoding"]
	for i := range min(len(keys), len(values), len(encodings)) {
		row := headerRow{keys[i], values[i], encodings[i]}
		// A cleared name removes its header. A new value without a name stays, to be refused.
		isOld := func(old headerRow) bool { return old.Value == row.Value }
		if row.Key != "" || row.Value != "" && !slices.ContainsFunc(original.Headers, isOld) {
			d.Headers = append(d.Headers, row)
		}
	}
	return d
}

// edit returns only what differs, since a browser normalizes the text in a form.
func (d draft) edit(original operator.Editable) (edit operator.Edit, _ error) {
	before := draftOf(original)
	changed := func(part, before partDraft, t operator.EditableText) (typed, inBase64 *string) {
		if part.Text != before.Text {
			typed = new(restoreLineEnds(part.Text, t.Text))
		}
		if part.Base64 != before.Base64 {
			inBase64 = &part.Base64
		}
		return typed, inBase64
	}
	edit.Key, edit.KeyBase64 = changed(d.Key, before.Key, original.KeyText)
	edit.Value, edit.ValueBase64 = changed(d.Value, before.Value, original.ValueText)
	if !slices.Equal(d.Headers, before.Headers) {
		edit.Headers = &[]operator.Header{}
		for _, row := range d.Headers {
			h, err := row.header()
			if err != nil {
				return edit, err
			}
			*edit.Headers = append(*edit.Headers, h)
		}
	}
	if edit == (operator.Edit{}) {
		return edit, operator.Refuse(operator.Invalid, "Nothing is changed yet.")
	}
	return edit, nil
}

func (row headerRow) header() (h operator.Header, err error) {
	h = operator.Header{Key: typedText(row.Key), Value: []byte(row.Value)}
	switch {
	case row.Key == "":
		return h, operator.Refuse(operator.Invalid, "A header has a value but no name. Name it, or clear its value too.")
	case row.Encoding == "null" && row.Value != "":
		return h, operator.Refuse(operator.Invalid, "The header %q has a value, but is set to null. Choose text, or clear it.", row.Key)
	case row.Encoding == "null":
		h.Value = nil
	case row.Encoding == "quoted":
		value, err := strconv.Unquote(strings.TrimSpace(row.Value))
		if err != nil {
			return h, operator.Refuse(operator.Invalid, `The header %q is not quoted. Write it as in "a\tb ", or choose text.`, row.Key)
		}
		h.Value = []byte(value)
	case row.Encoding == "base64":
		h.Value, err = base64.StdEncoding.DecodeString(strings.TrimSpace(row.Value))
		if err != nil {
			return h, operator.Refuse(operator.Invalid, "The header %q is not base64.", row.Key)
		}
	}
	return h, nil
}
