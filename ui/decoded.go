package ui

import (
	"strings"

	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/text"
)

// messageView is a message as its error's page shows it.
type messageView struct{ operator.Message }

// Panes are the ways to look at the value, the decoded one first.
func (v messageView) Panes() (all []pane) {
	if d := v.DecodedValue; d != nil && d.JSON != "" {
		decoded := pane{Name: "Decoded", Note: schemaNote(d), Cut: len(d.JSON) > maxText}
		if decoded.Cut {
			decoded.Tokens = []token{{Text: text.Cut(d.JSON, maxText)}}
		} else {
			decoded.Tokens = highlight(readable(operator.Bytes(d.JSON)))
		}
		all = append(all, decoded)
	}
	if len(v.Value) > 0 {
		all = append(all, panes(v.Value)...)
	}
	return all
}

// ShownKey is the decoded key if there is one, and else its bytes.
func (v messageView) ShownKey() token {
	if d := v.DecodedKey; d != nil && d.JSON != "" {
		return token{Text: text.Cut(d.JSON, maxInline)}
	}
	return inline(v.Key)
}

// KeyNote says what the key was decoded from, or why it was not.
func (v messageView) KeyNote() string {
	switch d := v.DecodedKey; {
	case d == nil:
		return ""
	case d.Problem != "":
		return d.Problem
	}
	return schemaNote(v.DecodedKey) + " · " + inline(v.Key).Text
}

func schemaNote(d *payload.Decoded) string {
	language := map[registry.Type]string{registry.Avro: "Avro", registry.Protobuf: "Protobuf", registry.JSON: "JSON"}[d.SchemaType]
	return strings.TrimPrefix(d.SchemaName+" · "+language+" schema "+d.SchemaID, " · ")
}
