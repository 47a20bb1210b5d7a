package operator

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// Edit is a change to one message. What is left out stays.
type Edit struct {
	// Value and Key are text or, for what has a schema, JSON. An empty Key leaves the message without one.
	Value *string `json:"value,omitempty"`
	Key   *string `json:"key,omitempty"`
	// ValueBase64 and KeyBase64 are bytes that are sent as they are.
	ValueBase64 *string `json:"valueBase64,omitempty"`
	KeyBase64   *string `json:"keyBase64,omitempty"`
	// Headers replace all headers.
	Headers *[]Header `json:"headers,omitempty"`
	Reason  string    `json:"reason,omitempty"`
}

// Editable is a message, with its key and value as they are edited.
type Editable struct {
	Record
	KeyText   EditableText `json:"keyText"`
	ValueText EditableText `json:"valueText"`
	// JMS is as in Message.
	JMS bool `json:"jms,omitempty"`
}

// EditableText has a Text and its Format, or else says why only the bytes can be replaced.
type EditableText struct {
	Text    string `json:"text,omitempty"`
	Format  string `json:"format,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Change is a message before and after an edit or a repair.
type Change struct {
	ErrorID uuid.UUID `json:"errorId"`
	Before  Editable  `json:"before"`
	After   Editable  `json:"after"`
	// Refusal says why it is not sent. After is then the same as Before.
	Refusal string `json:"refusal,omitempty"`
}

func editableOf(ctx context.Context, session *payload.Session, event es.CausingEvent) Editable {
	textOf := func(part string) EditableText {
		document, err := session.Document(ctx, event, part)
		if err != nil {
			return EditableText{Problem: err.Error()}
		}
		return EditableText{Text: document.Text, Format: document.Format}
	}
	return Editable{Record: recordOf(event.Record), KeyText: textOf("key"), ValueText: textOf("value")}
}

// asResent returns the error without the headers that its resend leaves out, so that an edit starts from what would be sent.
func asResent(e es.Error) es.Error {
	e.Event.Record = identity.DropHeaders(e.Event.Record, e.DropHeaders)
	return e
}

// changeOf shows what the edited record holds when it is read back.
func changeOf(ctx context.Context, session *payload.Session, e es.Error, edited *es.Record) Change {
	e = asResent(e)
	after := e.Event
	if edited != nil {
		after.Key, after.Value, after.Headers = edited.Key, edited.Value, edited.Headers
	}
	return Change{ErrorID: e.ID, Before: editableOf(ctx, session, e.Event), After: editableOf(ctx, session, after)}
}

// Editable returns an error's message for editing, and audits that.
func (o Operator) Editable(ctx context.Context, id uuid.UUID) (Editable, error) {
	e, err := o.editable(ctx, id, access.View)
	if err != nil {
		return Editable{}, err
	}
	editable := editableOf(ctx, o.Payloads.Session(), e.Event)
	editable.JMS = e.Format == broker.JMS
	return editable, o.audit(ctx, es.ActionViewMessage, e, "")
}

var errMasked = Refuse(Forbidden, "Editing needs the permission %q as well, or the masks would be sent.", access.Unmask)

func (o Operator) editable(ctx context.Context, id uuid.UUID, also ...access.Permission) (es.Error, error) {
	e, err := o.load(ctx, id, true, append(also, access.EditPayload, access.Resend)...)
	switch {
	case err != nil:
		return e, err
	case o.masked(e.Failure.Service):
		return e, errMasked
	case e.Event.Incomplete:
		return e, errNoMessage
	}
	return asResent(e), o.checkOne(ctx, Action{AppliesTo: es.State.Unresolved}, e)
}

var errNoMessage = conflict("This error holds no message to edit.")

// replacement holds the exact bytes of an Edit.
type replacement struct {
	NewKey, NewValue, NewHeaders bool
	Key, Value                   []byte
	// Headers has each name as bytes too, since JSON would change one that is not UTF-8.
	Headers [][2][]byte
}

func (r replacement) applyTo(record es.Record) *es.Record {
	edited := &es.Record{Key: record.Key, Value: record.Value, Headers: record.Headers}
	if r.NewKey {
		edited.Key = r.Key
	}
	if r.NewValue {
		edited.Value = r.Value
	}
	if r.NewHeaders {
		edited.Headers = mapped(r.Headers, func(h [2][]byte) es.Header { return es.Header{Key: string(h[0]), Value: h[1]} })
	}
	return edited
}

// encode refuses a change that would not be sent as it was given.
func (edit Edit) encode(ctx context.Context, session *payload.Session, event es.CausingEvent) (r replacement, _ error) {
	r.NewKey, r.NewValue = cmp.Or(edit.Key, edit.KeyBase64) != nil, cmp.Or(edit.Value, edit.ValueBase64) != nil
	r.NewHeaders = edit.Headers != nil
	if !r.NewKey && !r.NewValue && !r.NewHeaders {
		return r, invalid("Nothing was changed. Give a value, a key or headers, or resend the original.")
	}
	var errKey, errValue, errHeaders error
	if edit.Key == nil || *edit.Key != "" || edit.KeyBase64 != nil {
		r.Key, errKey = encodePart(ctx, session, event, "key", edit.Key, edit.KeyBase64)
	}
	r.Value, errValue = encodePart(ctx, session, event, "value", edit.Value, edit.ValueBase64)
	for _, h := range *cmp.Or(edit.Headers, new([]Header)) {
		r.Headers, errHeaders = append(r.Headers, [2][]byte{[]byte(h.Key), h.Value}), cmp.Or(errHeaders, checkHeaderName(h.Key))
	}
	return r, cmp.Or(errKey, errValue, errHeaders)
}

func encodePart(
	ctx context.Context, session *payload.Session, event es.CausingEvent, part string, typed, inBase64 *string,
) ([]byte, error) {
	switch {
	case typed != nil && inBase64 != nil:
		return nil, invalid("The %s is given both as text and as bytes. Leave one out.", part)
	case inBase64 != nil:
		plain := strings.NewReplacer("-", "+", "_", "/").Replace(strings.Join(strings.Fields(*inBase64), ""))
		decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(plain, "="))
		if err != nil {
			return nil, invalid("The bytes of the %s are not base64.", part)
		}
		return decoded, nil
	case typed == nil:
		return nil, nil
	}
	return rewrite(ctx, session, event, part, func(string) (string, error) { return *typed, nil })
}

// rewrite returns a key or a value with its text changed. No refusal quotes either text.
func rewrite(
	ctx context.Context, session *payload.Session, event es.CausingEvent, part string, change func(string) (string, error),
) ([]byte, error) {
	document, err := session.Document(ctx, event, part)
	if errors.Is(err, payload.ErrUnavailable) {
		return nil, Refuse(Unavailable, "%v", err)
	} else if err != nil {
		return nil, invalid("%s", err.Error())
	}
	changed, err := change(document.Text)
	if errors.Is(err, payload.ErrNotMeant) {
		return nil, err
	} else if err != nil {
		return nil, invalid("The %s cannot be repaired: %s.", part, err.Error())
	}
	if changed == document.Text {
		return map[string][]byte{"key": event.Key, "value": event.Value}[part], nil
	}
	encoded, err := document.Encode(changed)
	if err != nil {
		return nil, invalid("%s", err.Error())
	}
	return append([]byte{}, encoded...), nil // empty, not null
}

func checkHeaderName(name string) error {
	if unmarked, _ := identity.RemoveResendMark(es.Record{Headers: []es.Header{{Key: name}}}); len(unmarked.Headers) == 0 {
		return invalid("The header %s is set by the resend itself, so it cannot be edited. Remove it.", text.Name(name))
	}
	return nil
}

// edited returns an error, and what the edit replaces in its message.
func (o Operator) edited(ctx context.Context, id uuid.UUID, edit Edit, also ...access.Permission) (es.Error, replacement, error) {
	e, err := o.editable(ctx, id, also...)
	if err != nil {
		return e, replacement{}, err
	}
	r, err := edit.encode(ctx, o.Payloads.Session(), e.Event)
	return e, r, err
}

// ReviewEdit returns the message as it would be sent. The caller has audited the look at it, with Editable.
func (o Operator) ReviewEdit(ctx context.Context, id uuid.UUID, edit Edit) (Change, error) {
	e, r, err := o.edited(ctx, id, edit, access.View)
	if err != nil {
		return Change{}, err
	}
	return changeOf(ctx, o.Payloads.Session(), e, r.applyTo(e.Event.Record)), nil
}

// EditPreflight checks the resend of a changed message.
func (o Operator) EditPreflight(ctx context.Context, id uuid.UUID, edit Edit) (Preflight, error) {
	_, r, err := o.edited(ctx, id, edit, access.View)
	if err != nil {
		return Preflight{}, err
	}
	return o.preflight(ctx, p.Is(p.ID, id), o.editor(storedRepair{Replacement: &r}))
}

// EditAndResend sends a changed message, or proposes that. The original stays with the error.
func (o Operator) EditAndResend(ctx context.Context, id uuid.UUID, edit Edit) error {
	e, r, err := o.edited(ctx, id, edit)
	reason, errReason := checkReason(edit.Reason, false)
	if err := cmp.Or(err, errReason); err != nil {
		return err
	}
	if o.Approval.Covers(es.ActionEditAndResend, 1) {
		return o.proposeOne(ctx, e, OperationRequest{Action: es.ActionResend, replacement: &r, subject: e, Terms: Terms{Reason: reason}})
	}
	done, err := o.send(ctx, []es.Error{e}, reason, o.editor(storedRepair{Replacement: &r}))
	return o.finishOne(ctx, e, done, err)
}
