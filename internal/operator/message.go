package operator

import (
	"context"
	"reflect"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/payload"
)

// Message is an error's content.
type Message struct {
	Record
	// DecodedKey and DecodedValue are set for bytes that name a schema.
	DecodedKey   *payload.Decoded `json:"decodedKey,omitempty"`
	DecodedValue *payload.Decoded `json:"decodedValue,omitempty"`
	// Edited is what an operator sent in its place.
	Edited *Record `json:"edited,omitempty"`
	// Masked means that parts of it are masked or hidden.
	Masked bool `json:"masked"`
}

// Message returns an error's key, value and headers, and audits that.
func (o Operator) Message(ctx context.Context, id uuid.UUID) (Message, error) {
	e, err := o.load(ctx, id, true, access.View)
	if err == nil && e.Event.Incomplete {
		err = Refuse(NotFound, "This error holds no message: it was erased, or its original could not be read.")
	}
	if err == nil {
		err = o.audit(ctx, es.ActionViewMessage, e, "")
	}
	if err != nil {
		return Message{}, err
	}
	shown := o.mask(e)
	decoding, masked := o.decode(ctx, o.Payloads.Session(), e, payload.Style{AvroJSON: true})
	m := Message{
		Record: recordOf(shown.Event.Record), DecodedKey: decoding.DecodedKey, DecodedValue: decoding.DecodedValue,
		Masked: masked || !reflect.DeepEqual(shown.Event.Record, e.Event.Record),
	}
	if shown.Edited != nil {
		m.Edited = new(recordOf(*shown.Edited))
	}
	return m, nil
}
