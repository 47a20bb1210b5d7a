package operator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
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
func (o Operator) Editable(ctx context.Context, id uuid.UUID) (Record, error) {
	e, err := o.editable(ctx, id, access.View)
	if err != nil {
		return Record{}, err
	}
	return recordOf(e.Event.Record), o.audit(ctx, es.ActionViewMessage, e, "")
}

func (o Operator) editable(ctx context.Context, id uuid.UUID, also ...access.Permission) (es.Error, error) {
	e, err := o.load(ctx, id, true, append(also, access.EditPayload, access.Resend)...)
	switch {
	case err != nil:
		return e, err
	case o.masked(e.Failure.Service):
		return e, Refuse(Forbidden, "Editing needs the permission %q as well, or the masks would be sent.", access.Unmask)
	case e.Event.Incomplete:
		return e, conflict("This error holds no message to edit.")
	}
	return e, o.checkOne(ctx, Action{AppliesTo: es.State.Unresolved}, e)
}

// Apply returns the message as it would be sent. It refuses a change that would not be sent as it was given.
func (edit Edit) Apply(original Record) (Record, error) {
	if edit.Value == nil && edit.Headers == nil {
		return original, invalid("Nothing was changed. Give a value or headers, or resend the original.")
	}
	edited := original
	if edit.Value != nil {
		if err := edit.checkValue(original.Value); err != nil {
			return original, err
		}
		edited.Value = []byte(*edit.Value)
	}
	if edit.Headers == nil {
		return edited, nil
	}
	edited.Headers = *edit.Headers
	for _, h := range edited.Headers {
		unmarked, _ := identity.RemoveResendMark(es.Record{Headers: []es.Header{{Key: h.Key}}})
		if len(unmarked.Headers) == 0 {
			return original, invalid("The header %s is set by the resend itself, so it cannot be edited. Remove it.", text.Name(h.Key))
		}
	}
	return edited, nil
}

func (edit Edit) checkValue(original Bytes) error {
	if !original.IsText() {
		return invalid("This value is not plain UTF-8 text. Only its headers can be edited.")
	}
	value := *edit.Value
	if document, hasBOM := bytes.CutPrefix(original, []byte(text.BOM)); hasBOM {
		original, value = document, strings.TrimPrefix(value, text.BOM)
	}
	err := json.Unmarshal([]byte(value), new(json.RawMessage))
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok && IsJSON(original) {
		line := 1 + strings.Count(value[:bad.Offset], "\n")
		return invalid("The original is JSON, but the new value is not: %v, in line %d.", bad, line)
	}
	return nil
}

// IsJSON reports whether the bytes are a JSON object or array.
func IsJSON(b Bytes) bool {
	return b.IsText() && json.Valid(b) && strings.ContainsAny(strings.TrimSpace(string(b))[:1], "{[")
}

// edited returns an error, and the record that the edit makes of its message.
func (o Operator) edited(ctx context.Context, id uuid.UUID, edit Edit, also ...access.Permission) (es.Error, *es.Record, error) {
	e, err := o.editable(ctx, id, also...)
	if err != nil {
		return e, nil, err
	}
	r, err := edit.Apply(recordOf(e.Event.Record))
	headers := mapped(r.Headers, func(h Header) es.Header { return es.Header{Key: h.Key, Value: h.Value} })
	return e, &es.Record{Key: r.Key, Value: r.Value, Headers: headers}, err
}

// EditPreflight checks the resend of a changed message.
func (o Operator) EditPreflight(ctx context.Context, id uuid.UUID, edit Edit) (Preflight, error) {
	_, edited, err := o.edited(ctx, id, edit, access.View)
	if err != nil {
		return Preflight{}, err
	}
	return o.preflight(ctx, p.Is(p.ID, id), edited)
}

// EditAndResend sends a changed message. The original stays with the error.
func (o Operator) EditAndResend(ctx context.Context, id uuid.UUID, edit Edit) error {
	e, edited, err := o.edited(ctx, id, edit)
	reason, errReason := checkReason(edit.Reason, false)
	if err := cmp.Or(err, errReason); err != nil {
		return err
	}
	done, err := o.send(ctx, []es.Error{e}, es.ActionEditAndResend, reason, edited)
	return o.finishOne(ctx, e, done, err)
}
