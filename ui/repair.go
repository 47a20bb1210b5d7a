package ui

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/web"
)

// repairRow is one step of a repair, as its form holds it. Kind is an op of JSON Patch, or text, words, set-header or drop-header.
type repairRow struct{ Kind, What, To string }

// repairKinds has each kind with its label.
func repairKinds() [][2]string {
	return [][2]string{
		{"replace", "Set a field"}, {"add", "Add or set a field"}, {"remove", "Remove a field"}, {"move", "Rename a field"},
		{"copy", "Copy a field"}, {"test", "Only if a field is"}, {"text", "Replace text"},
		{"words", "Replace whole words"}, {"set-header", "Set a header"}, {"drop-header", "Drop a header"},
	}
}

// repairRows returns the repair's steps. What an input field cannot hold is quoted.
func repairRows(r *operator.Repair) (rows []repairRow) {
	if r == nil {
		return nil
	}
	for _, step := range r.Patch {
		if step.From != "" {
			rows = append(rows, repairRow{step.Op, shownText(step.From), shownText(step.Path)})
		} else {
			rows = append(rows, repairRow{step.Op, shownText(step.Path), string(step.Value)})
		}
	}
	for _, t := range r.Replace {
		kind := "text"
		if t.WholeWords {
			kind = "words"
		}
		rows = append(rows, repairRow{kind, shownText(t.Old), shownText(t.New)})
	}
	for _, name := range r.DropHeaders {
		rows = append(rows, repairRow{"drop-header", shownText(name), ""})
	}
	for _, h := range r.SetHeaders {
		rows = append(rows, repairRow{"set-header", shownText(h.Key), shownText(string(h.Value))})
	}
	return rows
}

func postedRepair(form url.Values) (r operator.Repair, _ error) {
	kinds, whats, tos := form["kind"], form["what"], form["to"]
	for i := range min(len(kinds), len(whats), len(tos)) {
		what, to := typedText(whats[i]), typedText(tos[i])
		switch kind := kinds[i]; {
		case whats[i] == "":
		case kind == "text" || kind == "words":
			r.Replace = append(r.Replace, operator.TextReplacement{Old: what, New: to, WholeWords: kind == "words"})
		case kind == "set-header":
			r.SetHeaders = append(r.SetHeaders, operator.Header{Key: typedName(whats[i]), Value: []byte(to)})
		case kind == "drop-header":
			r.DropHeaders = append(r.DropHeaders, typedName(whats[i]))
		case kind == "remove":
			r.Patch = append(r.Patch, payload.PatchStep{Op: kind, Path: pointer(whats[i])})
		case strings.TrimSpace(tos[i]) == "":
			return r, operator.Refuse(operator.Invalid, `Step %d needs its second field. For an empty text, write "".`, i+1)
		case kind == "move" || kind == "copy":
			r.Patch = append(r.Patch, payload.PatchStep{Op: kind, From: pointer(whats[i]), Path: pointer(tos[i])})
		default:
			r.Patch = append(r.Patch, payload.PatchStep{Op: kind, Path: pointer(whats[i]), Value: typedJSON(tos[i])})
		}
	}
	return r, nil
}

func typedName(typed string) string { return typedText(strings.TrimSpace(typed)) }

// pointer takes "currency" and "order/currency" for JSON Pointers.
func pointer(typed string) string { return "/" + strings.TrimPrefix(typedName(typed), "/") }

// typedJSON takes what is not JSON for a string.
func typedJSON(typed string) json.RawMessage {
	if typed = strings.TrimSpace(typed); json.Valid([]byte(typed)) {
		return json.RawMessage(typed)
	}
	return payload.JSON(typed)
}

func (v *visit) repair() error {
	repair, err := postedRepair(v.form)
	if err == nil {
		_, err = v.Operator.SetRepair(v.ctx(), web.ID(v.c), repair)
	}
	return v.goTo("/operations/"+web.ID(v.c).String(), err)
}
