package ui

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
)

// edit shows the form, then the differences and the preflight, and then sends. After a refusal, the form keeps what was typed.
func (v *visit) edit() error {
	id := web.ID(v.c)
	original, err := v.Operator.Editable(v.ctx(), id)
	if err != nil {
		return err
	}
	d, status := data{"ID": id, "Text": original.Value.IsText(), "Reason": v.form.Get("reason")}, http.StatusOK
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

// takeStep adds the review to the page. If asked to, it answers with the new value instead, or sends
// it, unless the form has changed since its review.
func (v *visit) takeStep(original operator.Record, posted draft, d data) (answered bool, _ error) {
	id := web.ID(v.c)
	edit, err := posted.edit(original)
	if err != nil {
		return false, err
	}
	edited, err := edit.Apply(original)
	if err != nil {
		return false, err
	}
	edit.Reason = v.form.Get("reason")
	digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", posted)))
	step := v.form.Get("step")
	switch {
	case step == "download":
		return true, web.Download(v.c, id.String()+"-edited", edited.Value)
	case step == "send" && v.form.Has("reviewed") && v.form.Get("reviewed") != digest:
		d["Alert"] = "Nothing was sent: the form changed since its review."
	case step == "send":
		if err := v.Operator.EditAndResend(v.ctx(), id, edit); err != nil {
			return false, err
		}
		return true, v.redirect("/errors/" + id.String())
	}
	preflight, err := v.Operator.EditPreflight(v.ctx(), id, edit)
	if err == nil {
		d["Diff"], d["Preflight"], d["Digest"] = changes(original, edited), preflight, digest
	}
	return false, err
}

// changes compares the bytes that are stored with those that are sent.
func changes(original, edited operator.Record) []diffLine {
	return diff(reviewLines(original), reviewLines(edited))
}

func reviewLines(r operator.Record) (shown []string) {
	for _, h := range draftOf(operator.Record{Headers: r.Headers}).Headers {
		if h.Encoding != "text" {
			h.Key += " (" + h.Encoding + ")"
		}
		shown = append(shown, h.Key+": "+h.Value)
	}
	shown = append(shown, "")
	switch {
	case r.Value == nil:
		return append(shown, "(null)")
	case !r.Value.IsText():
		return append(shown, "(unchanged bytes)")
	}
	lines, ends := splitLines(string(r.Value))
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
