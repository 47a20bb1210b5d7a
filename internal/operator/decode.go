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

// contains reports whether the decoded text holds the words, or whether that is unknown because a registry fails.
func (d Decoding) contains(words string) (found, unknown bool) {
	for _, part := range []*payload.Decoded{d.DecodedKey, d.DecodedValue} {
		if part != nil {
			found, unknown = found || text.Contains(part.JSON, words), unknown || part.Unavailable
		}
	}
	return found, unknown && !found
}
