package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
)

// Edit is a change to a message. What is left out stays.
type Edit struct {
	// Value replaces a text or JSON value.
	Value *string `json:"value,omitempty"`
	// Headers replace all headers.
	Headers *[]Header `json:"headers,omitempty"`
	Reason  string    `json:"reason,omitempty"`
}

// Editable returns an error's message for editing, and audits that.
func (o Operator) Editable(ctx context.Context, id uuid.UUID) (Message, error) {
	if _, err := o.editable(ctx, id); err != nil {
		return Message{}, err
	}
	return o.Message(ctx, id)
}

func (o Operator) editable(ctx context.Context, id uuid.UUID) (es.Error, error) {
	e, err := o.load(ctx, id, true, access.EditPayload, access.Resend)
	switch {
	case err != nil:
		return e, err
	case o.masked(e.Failure.Service):
		return e, Refuse(http.StatusForbidden, "Editing needs the permission %q as well, or the masks would be sent.", access.Unmask)
	case e.Event.Incomplete:
		return e, conflict("This error holds no message to edit.")
	}
	return e, action{applies: es.State.Unresolved}.check(e)
}

// Check fails for an edit that does not suit the original value.
func (edit Edit) Check(original Bytes) error {
	if edit.Value == nil {
		return nil
	}
	if !original.IsText() {
		return invalid("This value is binary. Only its headers can be edited.")
	}
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(*edit.Value), new(json.RawMessage))); ok && IsJSON(original) {
		return invalid("The original is JSON, but the new value is not: %v, in line %d.", bad, 1+strings.Count((*edit.Value)[:bad.Offset], "\n"))
	}
	return nil
}

// IsJSON reports whether the bytes are a JSON object or array.
func IsJSON(b Bytes) bool {
	return b.IsText() && json.Valid(b) && strings.ContainsAny(strings.TrimSpace(string(b))[:1], "{[")
}

// EditAndResend sends a changed message. The original stays with the error.
func (o Operator) EditAndResend(ctx context.Context, id uuid.UUID, edit Edit) error {
	e, err := o.editable(ctx, id)
	if err != nil {
		return err
	}
	reason, err := action{}.reason(edit.Reason)
	if err = cmp.Or(err, edit.Check(e.Event.Value)); err != nil {
		return err
	}
	if edit.Value == nil && edit.Headers == nil {
		return invalid("Nothing was changed. Give a value or headers, or resend the original.")
	}
	edited := es.Record{Key: e.Event.Key, Value: e.Event.Value, Headers: e.Event.Headers}
	if edit.Value != nil {
		edited.Value = []byte(*edit.Value)
	}
	if edit.Headers != nil {
		edited.Headers = mapped(*edit.Headers, func(h Header) es.Header { return es.Header{Key: h.Key, Value: h.Value} })
	}
	done, err := o.send(ctx, []es.Error{e}, es.ActionEditAndResend, reason, &edited)
	return o.outcome(ctx, []es.Error{e}, done, err)
}
