package operator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	p "github.com/ehs/ehs/persistence"
)

func withValue(value string) func(*es.Error) {
	return func(e *es.Error) { e.Event.Value = []byte(value) }
}

func repairFrom(f *fixture, text string) (r Repair) {
	f.ok(json.Unmarshal([]byte(text), &r))
	return r
}

const toCHF = `{"patch": [{"op": "test", "path": "/currency", "value": "SFR"}, {"op": "replace", "path": "/currency", "value": "CHF"}]}`

func (f *fixture) draftRepair(o Operator, repair string) (Operation, error) {
	terms := Terms{Guarded: new(false), Rate: new(0)}
	return o.Prepare(f.Context(), OperationRequest{Action: es.ActionResend, All: true, Repair: new(repairFrom(f, repair)), Terms: terms})
}

// command gives the command, and lets the operation run to its end if it runs.
func (f *fixture) command(o Operator, id uuid.UUID, name string, terms Terms) Operation {
	f.Helper()
	f.ok(errOf(o.Control(f.Context(), id, name, terms)))
	f.ok(f.backend.RunOperations(f.Context()))
	op, err := f.admin.Operation(f.Context(), id)
	f.ok(err)
	return op
}

func TestAnEditIsSentAsItWasGivenOrNotAtAll(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct {
		original string
		edit     Edit
		want     string
	}{
		{`{"a":1,"b":2}`, Edit{Value: new("{\n\"a\":1,\n\"b\":two}")}, "line 3"},
		{"\ufeff{}", Edit{Value: new("[")}, "not"},
		{"\x00\xff", Edit{Value: new("text")}, ""},
		{"a", Edit{ValueBase64: new("?")}, "not base64"},
		{"a", Edit{Value: new("b"), ValueBase64: new("Yg==")}, "both"},
		{"a", Edit{Headers: &[]Header{{Key: "ehs-resend-id"}}}, "set by the resend"},
		{"a", Edit{}, "Nothing was changed"},
	} {
		err := f.admin.EditAndResend(t.Context(), f.add(withValue(test.original)).ID, test.edit)
		f.refused(test.original, err, Invalid)
		f.says(test.original, err, test.want)
	}
	for original, edit := range map[string]Edit{
		"Z\xfcrich, SFR": {Value: new("Zürich, CHF")}, "\x00\xff": {ValueBase64: new(" WvxyaWNoLCBD\nSEY ")},
	} {
		f.ok(f.admin.EditAndResend(t.Context(), f.add(withValue(original)).ID, edit))
	}
	f.equal("sent", f.sent("orders"), []string{"Z\xfcrich, CHF", "Z\xfcrich, CHF"})
}

func TestARepairIsTriedAndThenSent(t *testing.T) {
	f := newFixture(t)
	wrong := f.add(withValue(`{"id": 1.50, "currency": "SFR" }`), func(e *es.Error) { e.Event.Headers = []es.Header{{Key: "old"}} })
	right, unfit := f.add(withValue(`{"currency": "EUR"}`)), f.add(withValue("SFR"), inState(es.TemporaryRetryPending))
	draft, err := f.draftRepair(f.admin, `{"dropHeaders": ["old"], `+toCHF[1:])
	f.ok(err)
	preview, err := f.admin.Preview(t.Context(), draft.ID)
	f.ok(err)
	f.equal("counts", []int{preview.Changed, preview.Same, preview.Unfit, len(f.sent("orders"))}, []int{1, 1, 1, 0})
	f.equal("the first sample", preview.Samples[0].After.ValueText.Text, `{"id": 1.50, "currency": "CHF" }`)
	f.equal("why the last is not sent", preview.Samples[2].Refusal,
		"The value cannot be repaired: it is not JSON, so a patch does not apply.")
	f.equal("looks at messages", len(f.audited(es.ActionViewMessage)), 3)

	op := f.command(f.admin, draft.ID, "start", Terms{})
	f.equal("the operation", []any{op.State, op.Done, op.Failed}, []any{es.OperationFinished, 2, 1})
	f.equal("sent", f.sent("orders"), []string{`{"id": 1.50, "currency": "CHF" }`, `{"currency": "EUR"}`})
	stored := f.stored(wrong.ID)
	f.equal("what it keeps", []any{stored.Event.Value, string(stored.Edited.Value), len(stored.Edited.Headers)},
		[]any{wrong.Event.Value, f.sent("orders")[0], 0})
	f.equal("the unchanged one is not edited", f.stored(right.ID).Edited == nil, true)
	items, err := f.backend.Store.FindItems(t.Context(), p.Query{Filter: p.Filter{p.Is(p.OperationID, op.ID), p.Is(p.ID, unfit.ID)}})
	f.equal("what all are told of the unfit one", []any{items[0].Reason, err}, []any{errUnfit.Error(), nil})
	f.equal("the unfit one", []any{f.stored(unfit.ID).State, f.stored(unfit.ID).Setback}, []any{es.TemporaryRetryPending, es.Setback{}})
}

func TestBadRepairsAreRefused(t *testing.T) {
	f := newFixture(t)
	for repair, want := range map[string]string{
		`{}`: "empty", `{"patch": [{"op": "set", "path": "/a"}]}`: "no op", `{"patch": [{"op": "remove", "path": "a"}]}`: "JSON Pointer",
		`{"patch": [{"op": "add", "path": "/a"}]}`: "needs a value", `{"replace": [{"new": "a"}]}`: "old text",
		`{"setHeaders": [{"key": "ehs-resend-id", "value": null}]}`:            "set by the resend",
		`{"dropHeaders": [` + strings.Repeat(`"a",`, maxRepairSteps) + `"a"]}`: "100 steps",
	} {
		f.says(repair, errOf(f.draftRepair(f.admin, repair)), want)
	}
}

func TestARepairTellsNothingThatIsMasked(t *testing.T) {
	f := newFixture(t)
	f.add(withValue(`{"currency": "SFR", "iban": "secret-1"}`))
	f.add(withValue(`{"currency": "SFR"}`), ofService("mail"))
	masked := f.asAllBut(access.Unmask)
	f.refused("a repair", errOf(f.draftRepair(masked, toCHF)), Forbidden)
	plain, err := masked.Prepare(t.Context(), OperationRequest{Action: es.ActionResend, All: true})
	f.ok(err)
	f.refused("a repair of their own draft", errOf(masked.SetRepair(t.Context(), plain.ID, repairFrom(f, toCHF))), Forbidden)

	draft, err := f.draftRepair(f.admin, toCHF)
	f.ok(err)
	f.refused("its preview", errOf(masked.Preview(t.Context(), draft.ID)), Forbidden)
	f.refused("its start", errOf(masked.Control(t.Context(), draft.ID, "start", Terms{})), Forbidden)
	f.says("another's start", errOf(f.named("bob").Control(t.Context(), draft.ID, "start", Terms{})), "Only they can start it")
	f.refused("another's draft", errOf(f.named("bob").SetRepair(t.Context(), draft.ID, Repair{})), Conflict)

	partly := f.as(masked.Grants[0], access.Grant{Permissions: []access.Permission{access.Unmask}, Services: []string{"mail"}})
	draft, err = f.draftRepair(partly, toCHF)
	f.equal("the errors of one who may unmask one service", []any{draft.Total, err}, []any{1, nil})
}

func TestADerivedRepairChangesOnlyWhatIsLikeTheEdit(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct{ before, edited, other, want string }{
		{`{"c": "SFR"}`, `{ "c":"CHF" }`, `{"n": 1, "c": "SFR"}`, `{"n": 1, "c": "CHF"}`},
		{`{"c": "SFR"}`, `{"c": "CHF"}`, `{"c": "EUR"}`, `{"c": "EUR"}`},
		{`{}`, `{"c": "CHF"}`, `{"c": "EUR"}`, `{"c": "EUR"}`},
		{`{"zip": 3000}`, `{"plz": 3000}`, `{"zip": 1, "plz": 2}`, `{"zip": 1, "plz": 2}`},
		{`{"debug": true}`, `{"paid": true}`, `{"debug":false}`, `{"paid":true}`},
		{"pay 5 SFR now", "pay 5 CHF now", "SFR 7, SFRX", "CHF 7, SFRX"},
		{"net=1;tax=1", "net=1;tax=2", "tax=1;tax=10;tax=1.5;max_tax=1", "tax=2;tax=10;tax=1.5;max_tax=1"},
		{"id=A7;qty=0", "id=A7;qty=1", "id=A100;n=0;qty=0", "id=A100;n=0;qty=1"},
		{"für 1.5 grün", "für 1.6 grün", "1.5 für 1.5", "1.5 für 1.6"},
		{"a b", "a x b", "ba a c", "ba a x c"},
	} {
		r, err := f.admin.DeriveRepair(t.Context(), f.add(withValue(test.before)).ID, Edit{Value: &test.edited})
		f.ok(err)
		other := f.add(withValue(test.other)).Event
		repaired, err := r.applyTo(t.Context(), f.backend.Payloads.Session(), other)
		f.ok(err)
		f.equal(fmt.Sprint(test), string(cmp.Or(repaired, &other.Record).Value), test.want)
	}
	f.refused("a new key", errOf(f.admin.DeriveRepair(t.Context(), f.add().ID, Edit{Key: new("k")})), Invalid)
}

func TestAConditionCoversTheWholeRepair(t *testing.T) {
	f := newFixture(t)
	f.add(withValue(`{"in": "CH", "to": "", "c": "EUR"}`))
	other := f.add(withValue(`{"in": "DE", "to": "", "c": "EUR"}`))
	draft, err := f.draftRepair(f.admin, `{"replace": [{"old": "EUR", "new": "CHF"}], "setHeaders": [{"key": "k", "value": null}],
		"patch": [{"op": "test", "path": "/in", "value": "CH"}, {"op": "replace", "path": "/to", "value": "A & B"}]}`)
	f.ok(err)
	f.command(f.admin, draft.ID, "start", Terms{})
	f.equal("sent", f.sent("orders"), []string{`{"in": "CH", "to": "A & B", "c": "CHF"}`, string(other.Event.Value)})
	f.equal("the other has no edit", f.stored(other.ID).Edited == nil, true)
}

func TestErasingAMessageEndsTheRepairThatWasDerivedFromIt(t *testing.T) {
	f := newFixture(t)
	source := f.add(withValue(`{"name": "Otilie"}`))
	f.add(func(e *es.Error) { e.GroupID = source.GroupID })
	draft, err := f.admin.DraftRepairLike(t.Context(), source.ID, Edit{Value: new(`{"name": "Ottilie"}`), Reason: "Ottilie called"})
	f.ok(err)
	f.ok(errOf(f.admin.Act(t.Context(), es.ActionErase, source.ID, "on request")))
	op, err := f.backend.loadOperation(t.Context(), draft.ID)
	f.equal("what is left", []any{draft.Total, op.State, op.Repair, op.Reason, err},
		[]any{2, es.OperationCancelled, []byte(nil), "(erased)", nil})
}

func TestMergingIntoARuleNeedsItsPermission(t *testing.T) {
	f := newFixture(t)
	ruled := f.add().GroupID
	f.ok(errOf(f.admin.CreateRule(t.Context(), ruled, RuleRequest{Action: "close", Reason: "harmless"})))
	err := f.asAllBut(access.Close).Merge(t.Context(), ruled, MergeRequest{Groups: []uuid.UUID{uuid.New()}})
	f.says("the merge", err, "rule would cover")
}
