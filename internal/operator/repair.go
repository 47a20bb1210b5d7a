package operator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/resending"
	p "github.com/ehs/ehs/persistence"
)

// Repair is a change to each message of a bulk resend. Its parts apply in this order.
type Repair struct {
	// Patch applies to the value as JSON. If a test fails or a path is missing, the whole message stays the same.
	Patch []payload.PatchStep `json:"patch,omitempty"`
	// Replace applies to the value's text.
	Replace     []TextReplacement `json:"replace,omitempty"`
	DropHeaders []string          `json:"dropHeaders,omitempty"`
	// SetHeaders give each header with the name its value, or add one.
	SetHeaders []Header `json:"setHeaders,omitempty"`
}

// TextReplacement replaces each Old with New.
type TextReplacement struct {
	Old string `json:"old"`
	New string `json:"new"`
	// WholeWords leaves an Old that is part of a longer word or number.
	WholeWords bool `json:"wholeWords,omitempty"`
}

func (t TextReplacement) applyTo(s string) string {
	var replaced strings.Builder
	done := 0
	for from := 0; ; {
		found := strings.Index(s[from:], t.Old)
		if found < 0 {
			return replaced.String() + s[done:]
		}
		start := from + found
		from = start + 1
		if end := start + len(t.Old); !t.WholeWords || !withinWord(s, start) && !withinWord(s, end) {
			replaced.WriteString(s[done:start] + t.New)
			done, from = end, end
		}
	}
}

// withinWord reports whether a cut at the offset would part a word, or a number such as 1.5.
func withinWord(s string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(s[:at])
	after, _ := utf8.DecodeRuneInString(s[at:])
	ofWord := func(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Digit) || r == '_' }
	isDigit := func(i int) bool { return i >= 0 && i < len(s) && '0' <= s[i] && s[i] <= '9' }
	isPoint := func(i int) bool { return isDigit(i-1) && isDigit(i+1) && s[i] == '.' }
	return ofWord(before) && ofWord(after) || isPoint(at) || isPoint(at-1)
}

const (
	maxRepairSteps, maxRepairBytes = 100, 64 << 10
	// maxRepaired keeps a replacement from growing a value past what any broker takes.
	maxRepaired = 16 << 20
)

var errUnfit = conflict("The repair does not fit this message, so it was not sent. Editing it shows why.")

func (r Repair) steps() int {
	return len(r.Patch) + len(r.Replace) + len(r.DropHeaders) + len(r.SetHeaders)
}

func (r Repair) check() error {
	if stored, _ := json.Marshal(r); r.steps() > maxRepairSteps || len(stored) > maxRepairBytes {
		return invalid("A repair can have %d steps and %d KiB.", maxRepairSteps, maxRepairBytes>>10)
	}
	for i, step := range r.Patch {
		if err := step.Check(); err != nil {
			return invalid("Step %d of the patch: %s.", i+1, err.Error())
		}
	}
	if slices.ContainsFunc(r.Replace, func(t TextReplacement) bool { return t.Old == "" }) {
		return invalid("A replacement needs the old text.")
	}
	for _, name := range slices.Concat(r.DropHeaders, mapped(r.SetHeaders, func(h Header) string { return h.Key })) {
		if name == "" {
			return invalid("A header needs its name.")
		}
		if err := checkHeaderName(name); err != nil {
			return err
		}
	}
	return nil
}

// applyTo returns nil if the message stays the same.
func (r Repair) applyTo(ctx context.Context, session *payload.Session, event es.CausingEvent) (_ *es.Record, err error) {
	repaired := es.Record{Key: event.Key, Value: event.Value, Headers: r.repairHeaders(event.Headers)}
	if len(r.Patch)+len(r.Replace) > 0 && event.Value != nil {
		repaired.Value, err = rewrite(ctx, session, event, "value", r.repairText)
	}
	if errors.Is(err, payload.ErrNotMeant) || len(r.Patch) > 0 && event.Value == nil {
		return nil, nil
	}
	sameHeader := func(a, b es.Header) bool { return reflect.DeepEqual(a, b) }
	if err != nil || bytes.Equal(repaired.Value, event.Value) && slices.EqualFunc(repaired.Headers, event.Headers, sameHeader) {
		return nil, err
	}
	return &repaired, nil
}

func (r Repair) repairText(document string) (_ string, err error) {
	if len(r.Patch) > 0 {
		document, err = payload.Patch(document, r.Patch)
	}
	for _, t := range r.Replace {
		if len(document)+strings.Count(document, t.Old)*(len(t.New)-len(t.Old)) > maxRepaired {
			return "", fmt.Errorf("it would be larger than %d MiB", maxRepaired>>20)
		}
		document = t.applyTo(document)
	}
	return document, err
}

func (r Repair) repairHeaders(headers []es.Header) []es.Header {
	headers = slices.DeleteFunc(slices.Clone(headers), func(h es.Header) bool { return slices.Contains(r.DropHeaders, h.Key) })
	for _, set := range r.SetHeaders {
		found := false
		for i, h := range headers {
			if h.Key == set.Key {
				headers[i].Value, found = set.Value, true
			}
		}
		if !found {
			headers = append(headers, es.Header{Key: set.Key, Value: set.Value})
		}
	}
	return headers
}

// storedRepair is what an operation does to its messages: a Repair, or the Replacement of an edit that was proposed.
type storedRepair struct {
	Repair      Repair       `json:"repair,omitzero"`
	Replacement *replacement `json:"replacement,omitempty"`
}

func repairOf(op es.Operation) (r storedRepair, _ error) {
	if op.Repair == nil {
		return r, conflict("Its change is not stored any more, since a message was erased or the Store does not keep it.")
	}
	return r, json.Unmarshal(op.Repair, &r)
}

// editor returns what changes each message just before it is sent.
func (b *Backend) editor(r storedRepair) resending.Editor {
	var oneAtATime sync.Mutex
	session := b.Payloads.Session()
	return func(ctx context.Context, e es.Error) (*es.Record, error) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		e = asResent(e)
		switch {
		case e.Event.Incomplete:
			return nil, errNoMessage
		case r.Replacement != nil:
			return r.Replacement.applyTo(e.Event.Record), nil
		}
		return r.Repair.applyTo(ctx, session, e.Event)
	}
}

// editorOf returns an operation's editor for these errors, or nil if it has none.
// A message that it has repaired, and that failed again, is not repaired twice.
func (b *Backend) editorOf(ctx context.Context, op es.Operation, errs []es.Error) (resending.Editor, error) {
	if op.Action != es.ActionEditAndResend {
		return nil, nil
	}
	r, err := repairOf(op)
	if err != nil || op.Retries == 0 || len(errs) == 0 {
		return b.editor(r), err
	}
	sent, err := b.Store.Find(ctx, p.Query{Filter: p.Filter{attemptsOf(errs...), p.Is(p.OperationID, op.ID)}})
	edit := b.editor(r)
	return func(ctx context.Context, e es.Error) (*es.Record, error) {
		if slices.ContainsFunc(sent, func(earlier es.Error) bool { return earlier.FirstID == e.FirstID }) {
			return nil, nil
		}
		return edit(ctx, e)
	}, err
}
