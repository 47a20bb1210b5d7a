package operator

import (
	"context"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/payload"
)

// Decoding is a message's key and value as JSON. Each is set for bytes that name a schema.
type Decoding struct {
	DecodedKey   *payload.Decoded `json:"decodedKey,omitempty"`
	DecodedValue *payload.Decoded `json:"decodedValue,omitempty"`
}

// decode takes the unmasked error, and masks the result for the operator.
func (o Operator) decode(ctx context.Context, session *payload.Session, e es.Error, style payload.Style) (d Decoding, masked bool) {
	style.Discreet = o.masked(e.Failure.Service)
	d.DecodedKey, d.DecodedValue = session.Decode(ctx, e.Event, style)
	return d, style.Discreet && o.Masker.Decoded(e.Failure.Service, e.Event.Record, d.DecodedKey, d.DecodedValue)
}

// holds reports whether the decoded text holds the words, and whether a registry's failure leaves that open.
func (d Decoding) mentions(words string) (found, unsure bool) {
	for _, part := range []*payload.Decoded{d.DecodedKey, d.DecodedValue} {
		if part != nil {
			found, unsure = found || mentions(words, part.JSON), unsure || part.Unavailable
		}
	}
	return found, unsure && !found
}

// reading is one pass over errors that decodes their messages as needed.
type reading struct {
	Operator
	session *payload.Session
	// lenient skips a message that cannot be searched while its registry fails, and counts it.
	lenient    bool
	unsearched int
}

func (o Operator) reading() *reading { return &reading{Operator: o, session: o.Payloads.Session()} }

// matches applies the searches that the Store cannot, to the error as it is shown and to its decoded message.
func (r *reading) matches(ctx context.Context, f filter, stored, shown es.Error) (bool, error) {
	words := f.payload
	if f.matches(shown) {
		return true, nil
	}
	if f.payload = ""; !f.matches(shown) {
		return false, nil
	}
	decoding, _ := r.decode(ctx, r.session, stored, payload.Style{})
	found, unsure := decoding.mentions(words)
	if !unsure {
		return found, nil
	}
	if r.unsearched++; r.lenient {
		return false, nil
	}
	return false, Refuse(Unavailable,
		"The schema registry fails, so the payload of error %s cannot be searched. An operation waits for the registry, unless you cancel it.", stored.ID)
}
