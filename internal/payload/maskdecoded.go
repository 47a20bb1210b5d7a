package payload

import (
	"encoding/json"
	"strings"

	"github.com/ehs/ehs/errorstate"
)

// Decoded masks a record's decoded key and value in place, and reports whether anything is masked. Either may be nil.
func (m Masker) Decoded(service string, record errorstate.Record, key, value *Decoded) (masked bool) {
	// The Redactor gets the record, with JSON in place of the bytes.
	for _, part := range []struct {
		decoded *Decoded
		in      func(*errorstate.Record) *[]byte
	}{
		{key, func(r *errorstate.Record) *[]byte { return &r.Key }},
		{value, func(r *errorstate.Record) *[]byte { return &r.Value }},
	} {
		if part.decoded == nil || part.decoded.JSON == "" {
			continue
		}
		masked = maskDecoded(part.decoded, func(document string) string {
			shown := record
			*part.in(&shown) = []byte(document)
			shown = m.Record(service, shown)
			return asJSON(*part.in(&shown))
		}) || masked
	}
	return masked
}

func maskDecoded(d *Decoded, mask func(string) string) (masked bool) {
	plain := *d
	d.JSON = mask(d.JSON)
	if d.AvroJSON != "" {
		// A rule can fail to match in Avro's JSON, where a date is a number and a union adds a level.
		d.AvroJSON = mask(d.AvroJSON)
		if !showsNoMore(*d, plain) {
			d.AvroJSON = d.JSON
		}
	}
	return d.Withheld || d.JSON != plain.JSON
}

func asJSON(b []byte) string {
	if !json.Valid(b) {
		b, _ = json.Marshal(string(b))
	}
	return string(b)
}

// showsNoMore reports whether each value in the masked AvroJSON is the same as
// in the masked JSON, or is Avro's form of one that was left unmasked there.
func showsNoMore(masked, plain Decoded) bool {
	shown, avroShown := scalars(masked.JSON), scalars(masked.AvroJSON)
	values, avroValues := scalars(plain.JSON), scalars(plain.AvroJSON)
	if len(shown) != len(avroShown) || len(values) != len(avroValues) {
		return false
	}
	forms := map[[2]json.Token]bool{}
	for i, value := range values {
		if value != avroValues[i] {
			forms[[2]json.Token{value, avroValues[i]}] = true
		}
	}
	for i, value := range shown {
		if value != avroShown[i] && !forms[[2]json.Token{value, avroShown[i]}] {
			return false
		}
	}
	return true
}

// scalars returns a document's values in order, without the names of members.
func scalars(document string) (all []json.Token) {
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return all
		}
		_, isDelimiter := token.(json.Delim)
		if isName := strings.HasPrefix(strings.TrimLeft(document[decoder.InputOffset():], " \t\r\n"), ":"); !isDelimiter && !isName {
			all = append(all, token)
		}
	}
}
