package operator

import (
	"context"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/text"
)

// Decoding is a message's key and value as JSON. Each is set for bytes that name a schema, are compressed, or are nearly text.
type Decoding struct {
	DecodedKey   *payload.Decoded `json:"decodedKey,omitempty"`
	DecodedValue *payload.Decoded `json:"decodedValue,omitempty"`
}

// decode reads what names a schema. It takes the unmasked error, and masks the result for the operator.
func (o Operator) decode(ctx context.Context, session *payload.Session, e es.Error, style payload.Style) (d Decoding, masked bool) {
	style.ForMasking = o.masked(e.Failure.Service)
	d.DecodedKey, d.DecodedValue = session.Decode(ctx, e.Event, style)
	return d, style.ForMasking && o.Masker.Decoded(e.Failure.Service, e.Event.Record, d.DecodedKey, d.DecodedValue)
}

// orRead adds the parts that name no schema. It reads the record as the operator sees it, which is masked already.
func (d Decoding) orRead(shown Record) Decoding {
	if d.DecodedKey == nil {
		d.DecodedKey = payload.Read(shown.Key)
	}
	if d.DecodedValue == nil {
		d.DecodedValue = payload.Read(shown.Value)
	}
	return d
}

// contains reports whether the decoded text holds the words.
func (d Decoding) contains(words string) bool {
	return d.any(func(part *payload.Decoded) bool { return text.Contains(part.JSON, words) })
}

func (d Decoding) hasProblem() bool {
	return d.any(func(part *payload.Decoded) bool { return part.Problem != "" })
}

func (d Decoding) registryFails() bool {
	return d.any(func(part *payload.Decoded) bool { return part.Unavailable })
}

func (d Decoding) any(is func(*payload.Decoded) bool) bool {
	return d.DecodedKey != nil && is(d.DecodedKey) || d.DecodedValue != nil && is(d.DecodedValue)
}
