package operator

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/text"
)

// Part is a piece of a Message that can be downloaded.
type Part struct {
	name, form string
	// header counts from 1. It is 0 unless the part is one header's value.
	header int
}

// ParsePart takes value, key, headers or header-1, and original, decoded or edited. Blanks mean the original value.
func ParsePart(name, form string) (Part, error) {
	part := Part{name: strings.ToLower(cmp.Or(Trim(name), "value")), form: strings.ToLower(cmp.Or(Trim(form), "original"))}
	if number, ok := strings.CutPrefix(part.name, "header-"); ok {
		part.header, _ = strconv.Atoi(number)
	}
	switch {
	case part.header < 1 && !slices.Contains([]string{"value", "key", "headers"}, part.name):
		return part, invalid("%q is no part. Use value, key, headers, or header-1 for the first header.", text.Name(name))
	case !slices.Contains([]string{"original", "decoded", "edited"}, part.form):
		return part, invalid("%q is no form. Use original, decoded or edited.", text.Name(form))
	}
	return part, nil
}

// Of returns the part's bytes, whole.
func (part Part) Of(m Message) ([]byte, error) {
	record := &m.Record
	if part.form == "edited" {
		record = m.Edited
	}
	switch {
	case part.form == "decoded":
		return part.decoded(m.Decoding)
	case record == nil:
		return nil, Refuse(NotFound, "This message was not edited.")
	case part.header > len(record.Headers):
		return nil, Refuse(NotFound, "This message has no %s.", text.Name(part.name))
	case part.header > 0:
		return record.Headers[part.header-1].Value, nil
	case part.name == "headers":
		return json.Marshal(record.Headers)
	case part.name == "key":
		return record.Key, nil
	}
	return record.Value, nil
}

func (part Part) decoded(decoding Decoding) ([]byte, error) {
	d := map[string]*payload.Decoded{"key": decoding.DecodedKey, "value": decoding.DecodedValue}[part.name]
	switch {
	case d == nil:
		return nil, Refuse(NotFound, "This part has no decoded form. Download the original.")
	case d.Unavailable:
		return nil, Refuse(Unavailable, "%s", d.Problem)
	case d.Problem != "":
		return nil, Refuse(NotFound, "The %s is not decoded. %s", part.name, d.Problem)
	}
	return d.Content(), nil
}

// FileName names the download by the id of its error or dead letter, without an extension.
func (part Part) FileName(id string) string {
	if part.form != "original" {
		id += "-" + part.form
	}
	if part.name != "value" {
		id += "-" + part.name
	}
	return id
}
