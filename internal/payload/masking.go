package payload

import (
	"reflect"
	"slices"

	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/text"
)

// Masker changes nothing if its Redactor is nil.
type Masker struct {
	Redactor redact.Redactor
	Log      *zap.Logger
}

// Error returns a masked copy.
func (m Masker) Error(e errorstate.Error) errorstate.Error {
	if m.Redactor == nil {
		return e
	}
	e.Warnings = slices.Clone(e.Warnings)
	texts := []*string{&e.Failure.Message, &e.Failure.Description, &e.Failure.StackTrace, &e.Event.ID}
	for _, s := range []*string{&e.ClosingReason, &e.Escalation, &e.Setback.Reason, &e.Resend.Note} {
		if *s != "" { // a Redactor that hides every text must not make up a reason
			texts = append(texts, s)
		}
	}
	for i := range e.Warnings {
		texts = append(texts, &e.Warnings[i])
	}
	e.Event.Record = m.Record(e.Failure.Service, e.Event.Record, texts...)
	if e.Edited != nil {
		edited := errorstate.Record{Topic: e.Event.Topic, Key: e.Edited.Key, Value: e.Edited.Value, Headers: e.Edited.Headers}
		edited.Value = hideBinaryFields(edited.Value, e.Event.Record) // an edit need not repeat the types
		e.Edited = new(m.Record(e.Failure.Service, edited))
	}
	return e
}

// Record returns a masked copy, and masks the texts in place.
func (m Masker) Record(service string, record errorstate.Record, texts ...*string) errorstate.Record {
	if m.Redactor == nil {
		return record
	}
	record.Value = hideBinaryFields(record.Value, record)
	record = m.redact(service, record, texts...)
	// A user's Redactor may pass bytes that it cannot read, so it also gets what an operator could read in them.
	readable := record
	readable.Key, readable.Value = readOrHide(&record.Key), readOrHide(&record.Value)
	readable.Headers = slices.Clone(record.Headers)
	for i, h := range readable.Headers {
		readable.Headers[i].Value, _ = text.Decode(h.Value)
	}
	if reflect.DeepEqual(readable, record) {
		return record
	}
	if masked := m.redact(service, readable); !reflect.DeepEqual(masked, readable) {
		return masked
	}
	return record
}

// readOrHide returns what the bytes hold. If they cannot be decompressed here, it hides them, since another tool might.
func readOrHide(b *[]byte) []byte {
	r := text.Read(*b)
	if r.Problem != nil {
		*b = []byte(redact.Hidden)
		return *b
	}
	return r.Content
}

func (m Masker) redact(service string, record errorstate.Record, texts ...*string) errorstate.Record {
	record = record.Clone()
	content := redact.Content{Service: service, Topic: record.Topic, Key: record.Key, Value: record.Value, Headers: record.Headers}
	for _, s := range texts {
		content.Texts = append(content.Texts, *s)
	}
	if jobs.Guard(m.Log, "redactor", func() { content = m.Redactor.Redact(content) }) != nil || len(content.Texts) != len(texts) {
		content = redact.Content{
			Key: []byte(redact.Hidden), Value: []byte(redact.Hidden), Texts: slices.Repeat([]string{redact.Hidden}, len(texts)),
		}
	}
	record.Key, record.Value, record.Headers = content.Key, content.Value, content.Headers
	for i, s := range texts {
		*s = content.Texts[i]
	}
	return record
}
