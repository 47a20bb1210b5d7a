package intake

import (
	"fmt"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

// docs/limits.md states these.
const (
	maxOriginal = 32 << 20
	maxHeaders  = 10_000
	maxText     = 256 << 10
	maxTrace    = 1 << 20
	maxWarning  = 4 << 10
)

func checkHeaders(what string, record errorstate.Record) error {
	if len(record.Headers) > maxHeaders {
		return fmt.Errorf("%s has %d headers, and the limit is %d", what, len(record.Headers), maxHeaders)
	}
	return nil
}

func checkOriginal(original errorstate.Record) error {
	if size := original.Size(); size > maxOriginal {
		return fmt.Errorf("the original has %d bytes, and the limit is %d MiB", size, maxOriginal>>20)
	}
	return checkHeaders("the original", original)
}

// size is about the memory that the decoded report takes.
func (a *arrival) size() int {
	const perHeader = 40
	size := a.Original.Size() + perHeader*len(a.Original.Headers)
	for _, t := range texts(&errorstate.Error{Failure: a.Failure, Event: a.Original}) {
		size += len(*t.text)
	}
	return size + len(a.ID)
}

type limitedText struct {
	what  string
	text  *string
	limit int
}

func texts(e *errorstate.Error) [16]limitedText {
	f := &e.Failure
	return [...]limitedText{
		{"message", &f.Message, maxText}, {"description", &f.Description, maxText}, {"stack trace", &f.StackTrace, maxTrace},
		{"service", &f.Service, text.MaxName}, {"consumer group", &f.ConsumerGroup, text.MaxName}, {"code", &f.Code, text.MaxName},
		{"stack hash", &f.StackHash, text.MaxName}, {"trace id", &f.TraceID, text.MaxName},
		{"temporality", (*string)(&f.Temporality), text.MaxName},
		{"format", &e.Format, text.MaxName}, {"cluster", &e.Event.Cluster, text.MaxName}, {"topic", &e.Event.Topic, text.MaxName},
		{"message type", &e.Event.Type, text.MaxName}, {"message id", &e.Event.ID, text.MaxName},
		{"publisher", &e.Event.Publisher, text.MaxName}, {"order", &f.Order, text.MaxName},
	}
}

// clean makes every text storable, and warns of each that it cuts. The record's own bytes stay as they are.
func clean(e *errorstate.Error) {
	warnings := make([]string, len(e.Warnings))
	for i, warning := range e.Warnings {
		warnings[i] = text.Clean(text.Cut(warning, maxWarning))
	}
	for _, t := range texts(e) {
		if len(*t.text) > t.limit {
			warnings = append(warnings, fmt.Sprintf("The report's %s was cut: it has %d bytes, and the limit is %d.",
				t.what, len(*t.text), t.limit))
		}
		if t.limit == text.MaxName {
			*t.text = text.Name(*t.text)
		} else {
			*t.text = text.Clean(text.CutMiddle(*t.text, t.limit)) // cut first, since cleaning can triple a text
		}
	}
	e.Warnings = warnings
}
