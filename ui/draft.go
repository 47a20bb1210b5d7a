package ui

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
)

// draft is a message as the edit form holds it.
type draft struct {
	// Value has LF for every line end, since a text area keeps no other.
	Value   string
	Headers []headerRow
}

// headerRow's encoding is text, quoted, base64 or null.
type headerRow struct{ Key, Value, Encoding string }

func draftOf(r operator.Record) (d draft) {
	if r.Value.IsText() {
		d.Value = unixLines(string(r.Value))
	}
	for _, h := range r.Headers {
		row := headerRow{shownKey(h.Key), string(h.Value), "text"}
		_, charset := text.Decode(h.Value)
		switch {
		case h.Value == nil:
			row.Encoding = "null"
		case charset == "":
			row.Value, row.Encoding = base64.StdEncoding.EncodeToString(h.Value), "base64"
		case !isPlain(row.Value): // an input field would hide a space at its end, and drop a line break
			row.Value, row.Encoding = quote(row.Value), "quoted"
		}
		d.Headers = append(d.Headers, row)
	}
	return d
}

// shownKey quotes a header's name unless it can be shown and typed as it is.
func shownKey(key string) string {
	if key == "" || key[0] == '"' || !isPlain(key) {
		return quote(key)
	}
	return key
}

func postedDraft(form url.Values, original draft) draft {
	d := draft{Value: original.Value}
	if form.Has("value") {
		d.Value = unixLines(form.Get("value"))
	}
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
func (d draft) edit(original operator.Record) (edit operator.Edit, _ error) {
	before := draftOf(original)
	if d.Value != before.Value {
		edit.Value = new(restoreLineEnds(d.Value, string(original.Value)))
	}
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
	if edit.Value == nil && edit.Headers == nil {
		return edit, operator.Refuse(operator.Invalid, "Nothing is changed yet.")
	}
	return edit, nil
}

func (row headerRow) header() (h operator.Header, err error) {
	h = operator.Header{Key: row.Key, Value: []byte(row.Value)}
	if key, err := strconv.Unquote(row.Key); err == nil && row.Key[0] == '"' {
		h.Key = key
	}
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
