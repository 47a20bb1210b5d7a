package payload

import (
	"slices"

	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/jobs"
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
	for _, text := range []*string{&e.ClosingReason, &e.Escalation, &e.Setback.Reason, &e.Resend.Note} {
		if *text != "" { // a Redactor that hides every text must not make up a reason
			texts = append(texts, text)
		}
	}
	for i := range e.Warnings {
		texts = append(texts, &e.Warnings[i])
	}
	e.Event.Record = m.Record(e.Failure.Service, e.Event.Record, texts...)
	if e.Edited != nil {
		edited := errorstate.Record{Topic: e.Event.Topic, Key: e.Edited.Key, Value: e.Edited.Value, Headers: e.Edited.Headers}
		e.Edited = new(m.Record(e.Failure.Service, edited))
	}
	return e
}

// Record returns a masked copy, and masks the texts in place.
func (m Masker) Record(service string, record errorstate.Record, texts ...*string) errorstate.Record {
	if m.Redactor == nil {
		return record
	}
	record = record.Clone()
	content := redact.Content{Service: service, Topic: record.Topic, Key: record.Key, Value: record.Value, Headers: record.Headers}
	for _, text := range texts {
		content.Texts = append(content.Texts, *text)
	}
	if jobs.Guard(m.Log, "redactor", func() { content = m.Redactor.Redact(content) }) != nil || len(content.Texts) != len(texts) {
		content = redact.Content{
			Key: []byte(redact.Hidden), Value: []byte(redact.Hidden), Texts: slices.Repeat([]string{redact.Hidden}, len(texts)),
		}
	}
	record.Key, record.Value, record.Headers = content.Key, content.Value, content.Headers
	for i, text := range texts {
		*text = content.Texts[i]
	}
	return record
}
