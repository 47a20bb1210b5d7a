package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/text"
)

// DeriveRepair returns the repair that makes this edit, for use on other messages. It audits that, since it shows what was replaced.
func (o Operator) DeriveRepair(ctx context.Context, id uuid.UUID, edit Edit) (Repair, error) {
	e, replaced, err := o.edited(ctx, id, edit, access.View)
	if err != nil {
		return Repair{}, err
	}
	change := changeOf(ctx, o.Payloads.Session(), e, replaced.applyTo(e.Event.Record))
	before, after := change.Before, change.After
	if !reflect.DeepEqual(before.Key, after.Key) || edit.ValueBase64 != nil {
		return Repair{}, invalid("A new key, or a value given as bytes, suits only one message. Leave it out to repair others.")
	}
	var r Repair
	r.deriveHeaders(before.Headers, after.Headers)
	old, edited := before.ValueText.Text, after.ValueText.Text
	if before.ValueText.Format != "text" && json.Valid([]byte(old)) {
		r.Patch, err = payload.DerivePatch(old, edited)
	} else if old != edited {
		r.Replace = []TextReplacement{changedWords(old, edited)}
	}
	if err != nil || r.check() != nil || r.steps() == 0 {
		return r, invalid("No repair follows from this edit. Change a few fields, words or headers, and nothing else.")
	}
	return r, o.audit(ctx, es.ActionViewMessage, e, "")
}

// DraftRepairLike drafts a resend of the error's whole problem, with the repair that makes this edit.
func (o Operator) DraftRepairLike(ctx context.Context, id uuid.UUID, edit Edit) (Operation, error) {
	repair, errRepair := o.DeriveRepair(ctx, id, edit)
	e, err := o.load(ctx, id, false, access.View)
	if err := cmp.Or(errRepair, err); err != nil {
		return Operation{}, err
	}
	filter := url.Values{"group": {e.GroupID.String()}}
	return o.Prepare(ctx, OperationRequest{
		Action: es.ActionResend, Filter: filter, Repair: &repair, Terms: Terms{Reason: edit.Reason}, subject: e,
	})
}

func (r *Repair) deriveHeaders(before, after []Header) {
	for _, h := range before {
		stays := slices.ContainsFunc(after, func(other Header) bool { return other.Key == h.Key })
		if !stays && !slices.Contains(r.DropHeaders, h.Key) {
			r.DropHeaders = append(r.DropHeaders, h.Key)
		}
	}
	for _, h := range after {
		if !slices.ContainsFunc(before, func(other Header) bool { return reflect.DeepEqual(other, h) }) {
			r.SetHeaders = append(r.SetHeaders, h)
		}
	}
}

// changedWords returns the shortest run of whole words that holds all differences, occurs only once, and is more than a number.
func changedWords(before, after string) TextReplacement {
	a, b := []rune(before), []rune(after)
	start, end := text.SharedEnds(a, b)
	start, end = len(string(a[:start])), len(string(a[len(a)-end:])) // now in bytes
	fits := func(s string, at int) bool { return (at == len(s) || utf8.RuneStart(s[at])) && !withinWord(s, at) }
	for step := 1; ; step *= 2 {
		for start > 0 && (!fits(before, start) || !fits(after, start)) {
			start--
		}
		for end > 0 && (!fits(before, len(before)-end) || !fits(after, len(after)-end)) {
			end--
		}
		old := before[start : len(before)-end]
		if strings.ContainsFunc(old, unicode.IsLetter) && strings.Count(before, old) == 1 || start+end == 0 {
			return TextReplacement{Old: old, New: after[start : len(after)-end], WholeWords: true}
		}
		if start > 0 { // what comes before a value usually names it
			start = max(start-step, 0)
		} else {
			end = max(end-step, 0)
		}
	}
}
