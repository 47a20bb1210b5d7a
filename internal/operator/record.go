package operator

import (
	"encoding/json"
	"errors"
	"strings"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

// Record is a message's content.
type Record struct {
	Key     Bytes    `json:"key"`
	Value   Bytes    `json:"value"`
	Headers []Header `json:"headers"`
}

// Header is a record header.
type Header struct {
	Key   string `json:"key"`
	Value Bytes  `json:"value"`
}

func recordOf(r es.Record) Record {
	return Record{r.Key, r.Value, mapped(r.Headers, func(h es.Header) Header { return Header{h.Key, h.Value} })}
}

// Bytes is null, {"text": "…"} or {"base64": "…"} in JSON. A JSON payload travels as text, so no parser rounds its numbers.
type Bytes []byte

// IsText reports whether the bytes can be shown as text.
func (b Bytes) IsText() bool { return text.Is(b) }

// MarshalJSON implements json.Marshaler.
func (b Bytes) MarshalJSON() ([]byte, error) {
	switch {
	case b == nil:
		return []byte("null"), nil
	case b.IsText():
		return json.Marshal(map[string]string{"text": string(b)})
	}
	return json.Marshal(map[string][]byte{"base64": b})
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	var given *struct {
		Text   *string
		Base64 []byte
	}
	err := json.Unmarshal(data, &given)
	switch {
	case err == nil && given == nil:
		*b = nil
	case err != nil || (given.Text == nil) == (given.Base64 == nil):
		return errors.New(`write bytes as {"text": "…"} or {"base64": "…"}`)
	case given.Text != nil:
		*b = []byte(*given.Text)
	default:
		*b = given.Base64
	}
	return nil
}

// IsJSON reports whether the bytes are a JSON object or array.
func IsJSON(b Bytes) bool {
	return b.IsText() && json.Valid(b) && strings.ContainsAny(strings.TrimSpace(string(b))[:1], "{[")
}
