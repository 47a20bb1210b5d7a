package operator

import (
	"slices"
	"strings"
	"testing"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/testkit/fakebroker"
)

func TestEachActionKeepsToItsDeclaration(t *testing.T) {
	for _, a := range Actions() {
		t.Run(string(a.Name), func(t *testing.T) {
			f := newFixture(t)
			if a.Summary == "" || a.Past == "" || a.NeedsReason && a.Question == "" {
				t.Error("it lacks a Summary, a Past, or a Question for the form that takes its reason")
			}
			applied := 0
			for _, state := range es.States() {
				e := f.add(inState(state))
				act := func(o Operator, reason string) error { return errOf(o.Act(t.Context(), a.Name, e.ID, reason)) }
				f.refused("without its permission", act(f.asAllBut(a.Permission), "r"), Forbidden)
				f.refused("by another team", act(f.asTeam("mail"), "r"), NotFound)
				f.refused("with a long reason", act(f.admin, strings.Repeat("r", MaxReason+1)), Invalid)
				if a.NeedsReason {
					f.refused("without a reason", act(f.admin, " "), Invalid)
				}
				if a.AppliesTo(state) {
					f.ok(act(f.as(access.Grant{Permissions: []access.Permission{a.Permission}}), " why "))
					applied++
				}
				f.refused("a second time, or in the wrong state", act(f.admin, "r"), Conflict)
			}
			f.equal("the audit trail", f.audited(a.Name), slices.Repeat([]string{"why"}, applied))
		})
	}
}

func TestResending(t *testing.T) {
	f := newFixture(t)
	e, lost := f.add(), f.add(func(e *es.Error) { e.Event.Topic = "missing" })
	resend := func(e es.Error) error { return errOf(f.admin.Act(t.Context(), es.ActionResend, e.ID, "")) }
	f.refused("to a missing topic", resend(lost), Conflict)
	f.broker.Fail(fakebroker.ErrDown)
	f.refused("while the broker is down", resend(e), Unavailable)
	f.broker.Fail(nil)
	f.backend.Sender.ObserveOnly = true
	f.refused("while only observing", resend(e), Conflict)
	f.backend.Sender.ObserveOnly = false
	f.ok(resend(e))
	f.equal("sent", f.sent("orders"), []string{string(e.Event.Value)})
	f.equal("still open", f.list(f.admin, "state=open"), ids(lost))
}

func TestClosingAndReopening(t *testing.T) {
	f := newFixture(t)
	e := f.add()
	f.ok(errOf(f.admin.Act(t.Context(), es.ActionClose, e.ID, "not needed")))
	closed := f.stored(e.ID)
	f.equal("closed", []any{StateKind(closed.State), closed.ClosingReason}, []any{"closed", "not needed"})
	effect, err := f.admin.Act(t.Context(), es.ActionReopen, e.ID, "")
	f.ok(err)
	reopened := f.stored(effect.ErrorID)
	f.equal("reopened", []any{reopened.State.Open(), reopened.PreviousID, reopened.Event.Value}, []any{true, e.ID, e.Event.Value})
	f.ok(f.admin.CloseWithOptionalReason(t.Context(), reopened.ID, ""))
	f.equal("closed again", f.list(f.admin, "state=closed"), ids(e, reopened))
}

// addCopy stores another service's error of the same record.
func (f *fixture) addCopy(of es.Error, service string) es.Error {
	return f.add(ofService(service), func(e *es.Error) { e.Event, e.FirstOffset = of.Event, of.FirstOffset })
}

func TestErasingReachesTheCopiesThatTheOperatorMayErase(t *testing.T) {
	f := newFixture(t)
	for o, left := range map[*Operator]int{&f.admin: 0, new(f.asTeam("billing")): 1} {
		e := f.add()
		copied := f.addCopy(e, "mail")
		effect, err := o.Act(t.Context(), es.ActionErase, e.ID, "on request")
		f.ok(err)
		f.equal("copies left", effect.CopiesLeft, left)
		f.equal("erased", []bool{f.stored(e.ID).Erased, f.stored(copied.ID).Erased}, []bool{true, left == 0})
	}
}

func TestErasingReachesTheOtherSubscriptionsOfAJMSAddress(t *testing.T) {
	f := newFixture(t)
	add := func(queue, id string) es.Error {
		return f.add(func(e *es.Error) {
			record := es.Record{Topic: queue, Partition: -1, Offset: -1, Value: []byte("order")}
			e.Event, e.FirstOffset = es.CausingEvent{Cluster: "jms", ID: id, Record: record}, -1
		})
	}
	errs := []es.Error{add("events::billing", "1"), add("events::mail", "1"), add("events::mail", "2"), add("other::mail", "1")}
	f.ok(errOf(f.admin.Act(t.Context(), es.ActionErase, errs[0].ID, "on request")))
	f.equal("erased", mapped(errs, func(e es.Error) bool { return f.stored(e.ID).Erased }), []bool{true, true, false, false})
}

func TestAnEditIsSentAndTheOriginalKept(t *testing.T) {
	f := newFixture(t)
	e := f.add(func(e *es.Error) { e.Event.Value = []byte(`{"n": 1}`) })
	send := func(o Operator, edit Edit) error { return o.EditAndResend(t.Context(), e.ID, edit) }
	edit := Edit{Value: new(`{"n": 2}`), Reason: "a typo"}
	for _, missing := range []access.Permission{access.EditPayload, access.Resend, access.Unmask} {
		f.refused("without "+string(missing), send(f.asAllBut(missing), edit), Forbidden)
	}
	f.refused("no change", send(f.admin, Edit{}), Invalid)
	f.refused("broken JSON", send(f.admin, Edit{Value: new("{")}), Invalid)
	f.ok(send(f.admin, edit))
	f.refused("a second time", send(f.admin, edit), Conflict)
	f.equal("sent", f.sent("orders"), []string{`{"n": 2}`})
	f.equal("kept", string(f.stored(e.ID).Event.Value), `{"n": 1}`)
	f.equal("the audit trail", f.audited(es.ActionEditAndResend), []string{"a typo"})
}
