package ui

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/web"
)

// edit shows the form, then the differences and the preflight, and then sends. After a refusal, the form keeps what was typed.
func (v *visit) edit() error {
	id := web.ID(v.c)
	original, err := v.Operator.Editable(v.ctx(), id)
	if err != nil {
		return err
	}
	d, status := data{"ID": id, "Original": original, "Reason": v.form.Get("reason")}, http.StatusOK
	posted := draftOf(original)
	if v.c.Request().Method == http.MethodPost {
		posted = postedDraft(v.form, posted)
		answered, err := v.takeStep(original, posted, d)
		if refusal, ok := errors.AsType[*operator.Refusal](err); ok {
			d["Alert"], status = refusal.Detail, web.Status(refusal)
		} else if err != nil || answered {
			return err
		}
	}
	posted.Headers = append(posted.Headers, headerRow{Encoding: "text"}, headerRow{Encoding: "text"})
	d["Draft"] = posted
	return v.render(status, "edit", "Edit and resend", d)
}

// takeStep adds the review to the page. If asked to, it answers with the new value instead, or drafts
// a repair of the whole problem, or sends the message, unless the form has changed since its review.
func (v *visit) takeStep(original operator.Editable, posted draft, d data) (answered bool, _ error) {
	id := web.ID(v.c)
	edit, err := posted.edit(original)
	if err != nil {
		return false, err
	}
	change, err := v.Operator.ReviewEdit(v.ctx(), id, edit)
	if err != nil {
		return false, err
	}
	edit.Reason = v.form.Get("reason")
	digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", posted)))
	switch step := v.form.Get("step"); {
	case step == "download":
		return true, web.Download(v.c, id.String()+"-edited", change.After.Value)
	case step == "repair":
		op, err := v.Operator.DraftRepairLike(v.ctx(), id, edit)
		return true, v.goTo("/operations/"+op.ID.String(), err)
	case step == "send" && v.form.Has("reviewed") && v.form.Get("reviewed") != digest:
		d["Alert"] = "Nothing was sent: the form changed since its review."
	case step == "send":
		return true, v.goTo("/errors/"+id.String(), v.Operator.EditAndResend(v.ctx(), id, edit))
	}
	preflight, err := v.Operator.EditPreflight(v.ctx(), id, edit)
	if err == nil {
		d["Diff"], d["Preflight"], d["Digest"] = changes(change), preflight, digest
	}
	return false, err
}

// changes compares what is stored with what is sent.
func changes(c operator.Change) []diffLine {
	asBytes := func(before, after operator.EditableText, sameBytes bool) bool {
		return before.Format != after.Format || before.Format == "" || before.Text == after.Text && !sameBytes
	}
	keyAsBytes := asBytes(c.Before.KeyText, c.After.KeyText, bytes.Equal(c.Before.Key, c.After.Key))
	valueAsBytes := asBytes(c.Before.ValueText, c.After.ValueText, bytes.Equal(c.Before.Value, c.After.Value))
	lines := func(m operator.Editable) (shown []string) {
		if !reflect.DeepEqual(c.Before.Key, c.After.Key) {
			for _, line := range reviewLines(m.Key, m.KeyText, keyAsBytes) {
				shown = append(shown, "(key) "+line)
			}
		}
		for _, h := range headerRows(m.Headers) {
			if h.Encoding != "text" {
				h.Key += " (" + h.Encoding + ")"
			}
			shown = append(shown, h.Key+": "+h.Value)
		}
		return slices.Concat(shown, []string{""}, reviewLines(m.Value, m.ValueText, valueAsBytes))
	}
	return diff(lines(c.Before), lines(c.After))
}

// sentChanges is changes for a message that has been resent, as the operator may see it.
func sentChanges(m operator.Message) []diffLine {
	textOf := func(b operator.Bytes, d *payload.Decoded) operator.EditableText {
		switch {
		case d != nil && d.Problem == "" && d.Plain == nil:
			return operator.EditableText{Text: readable([]byte(d.JSON)), Format: "JSON"}
		case d != nil && d.Charset != "" && !b.IsText():
			return operator.EditableText{Text: string(d.Plain), Format: "text"}
		case b.IsText():
			return operator.EditableText{Text: string(b), Format: "text"}
		}
		return operator.EditableText{}
	}
	editable := func(r operator.Record, d operator.Decoding) operator.Editable {
		return operator.Editable{Record: r, KeyText: textOf(r.Key, d.DecodedKey), ValueText: textOf(r.Value, d.DecodedValue)}
	}
	return changes(operator.Change{Before: editable(m.Record, m.Decoding), After: editable(*m.Edited, m.EditedDecoding)})
}

// reviewLines shows bytes in hexadecimal where their text would not tell all.
func reviewLines(b []byte, t operator.EditableText, asBytes bool) (shown []string) {
	switch {
	case b == nil:
		return []string{"(null)"}
	case asBytes:
		return strings.Split(strings.TrimSuffix(hex.Dump(b), "\n"), "\n")
	}
	lines, ends := splitLines(formText(t))
	for i, line := range lines {
		shown = append(shown, visible(line)+map[string]string{"\r": "⟨CR⟩", "\r\n": "⟨CRLF⟩"}[ends[i]])
	}
	return shown
}

// visible spells out the characters that are not printable, and the white space at the line's end.
func visible(line string) string {
	var shown strings.Builder
	end := len(strings.TrimRight(line, " \t"))
	for i, r := range line {
		switch {
		case r == ' ' && i >= end:
			shown.WriteString("⟨SP⟩")
		case r == '\t':
			shown.WriteString("⟨TAB⟩")
		case isHidden(r) || r == '⟨': // text that looks like a spelled character must differ from it
			fmt.Fprintf(&shown, "⟨%U⟩", r)
		default:
			shown.WriteRune(r)
		}
	}
	return shown.String()
}
