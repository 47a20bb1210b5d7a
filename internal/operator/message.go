package operator

import (
	"context"
	"reflect"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/payload"
)

// Message is an error's content.
type Message struct {
	Record
	Decoding
	// Edited is what an operator sent in its place.
	Edited         *Record  `json:"edited,omitempty"`
	EditedDecoding Decoding `json:"editedDecoding,omitzero"`
	// DroppedHeaders names those of its headers that a resend leaves out.
	DroppedHeaders []string `json:"droppedHeaders,omitempty"`
	// Masked means that parts of it are masked or hidden.
	Masked bool `json:"masked"`
	// JMS means that it has no key, and that its headers are properties.
	JMS bool `json:"jms,omitempty"`
}

// Message returns a record that belongs to no error, such as a dead letter's, with all that can be read without a schema.
func (r Record) Message() Message { return Message{Record: r, Decoding: Decoding{}.orRead(r)} }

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
	return o.showMessage(ctx, e), nil
}

func (o Operator) showMessage(ctx context.Context, e es.Error) Message {
	shown := o.mask(e)
	decoding, masked := o.decode(ctx, o.Payloads.Session(), e, payload.Style{AvroJSON: true})
	content := recordOf(shown.Event.Record)
	m := Message{Record: content, Decoding: decoding.orRead(content), JMS: e.Format == broker.JMS}
	m.Masked = masked || !reflect.DeepEqual(shown.Event.Record, e.Event.Record)
	for _, h := range shown.Event.Headers {
		if identity.IsDropped(h.Key, e.DropHeaders) {
			m.DroppedHeaders = append(m.DroppedHeaders, h.Key)
		}
	}
	m.DroppedHeaders = slices.Compact(slices.Sorted(slices.Values(m.DroppedHeaders)))
	if shown.Edited != nil {
		m.Edited = new(recordOf(*shown.Edited))
		m.Masked = m.Masked || !reflect.DeepEqual(*m.Edited, recordOf(*e.Edited))
		e.Event.Key, e.Event.Value, e.Event.Headers = e.Edited.Key, e.Edited.Value, e.Edited.Headers
		decoding, masked = o.decode(ctx, o.Payloads.Session(), e, payload.Style{})
		m.EditedDecoding, m.Masked = decoding.orRead(*m.Edited), m.Masked || masked
	}
	return m
}
