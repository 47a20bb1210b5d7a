package operator

import (
	"testing"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
)

func (f *fixture) export() (all []Exported) {
	f.Helper()
	f.ok(f.admin.Export(f.Context(), nil, func(e Exported) error {
		all = append(all, e)
		return nil
	}))
	return all
}

func TestAStoredSpringCopyIsShownAsItIsSent(t *testing.T) {
	f := newFixture(t)
	e := f.add(func(e *es.Error) {
		e.Format, e.Warnings = "spring-kafka", []string{identity.CopyWarning}
		e.Event.Value, e.Event.Headers = []byte(`"aGVsbG8="`), []es.Header{{Key: "__TypeId__", Value: []byte("[B")}}
	})
	want := Record{Value: Bytes("hello"), Headers: []Header{}}
	f.equal("exported", f.export()[0].Content, want)
	f.equal("found by its text", f.list(f.admin, "payload=hello"), ids(e))
	f.equal("found by its wrapper", f.list(f.admin, "payload=aGVsbG8"), ids())
	reviewed, err := f.admin.Editable(t.Context(), e.ID)
	f.ok(err)
	f.equal("reviewed", reviewed.Record, want)
	f.ok(f.admin.EditAndResend(t.Context(), e.ID, Edit{Value: new("hullo")}))
	message, err := f.admin.Message(t.Context(), e.ID)
	f.ok(err)
	edited := Record{Value: Bytes("hullo"), Headers: []Header{}}
	f.equal("before and after the edit", []Record{message.Record, *message.Edited}, []Record{want, edited})
}

func TestAStoredEmptyContentIsNotShownAsATombstone(t *testing.T) {
	f := newFixture(t)
	for i, warnings := range [][]string{{identity.CopyWarning}, {identity.CopyWarning, identity.TombstoneWarning}} {
		e := f.add(func(e *es.Error) { e.Format, e.Warnings, e.Event.Value = "jeap", warnings, nil })
		incomplete := i == 0
		detail, err := f.admin.Error(t.Context(), e.ID)
		f.ok(err)
		f.equal("incomplete, shown and exported", []bool{detail.Incomplete, f.export()[i].Incomplete}, []bool{incomplete, incomplete})
		_, err = f.admin.Message(t.Context(), e.ID)
		if incomplete {
			f.refused("the message", err, NotFound)
		} else {
			f.ok(err)
		}
	}
}
