package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/httpapi/access"
)

// byColleague marks the context of the demo's own calls to the API.
type byColleague struct{}

// authenticate asks for no password. It only tells the visitor from a colleague, since an approval takes two users.
func authenticate(r *http.Request) (access.Principal, error) {
	name := "visitor"
	if r.Context().Value(byColleague{}) != nil {
		name = "day-shift"
	}
	return access.Principal{Name: name, Grants: []access.Grant{{Permissions: access.Permissions()}}}, nil
}

// rule has a harmless problem's future errors closed, and lets some come.
func (h *history) rule(ctx context.Context, story *story) error {
	story.say("\nSome payments arrive twice, and shipping refuses the second. That is harmless, so an operator makes a rule.")
	shipping := service{"shipping", payments, "PaymentReceived", func(o order) error {
		return consumer.Permanent(fmt.Errorf("the pickup for %s is booked already", o.ID), "ALREADY_BOOKED", "")
	}}
	if err := h.report(ctx, failures{shipping, 3, 2 * time.Hour, time.Hour, func(*order) {}}); err != nil {
		return err
	}
	var first struct{ Errors []struct{ GroupID string } }
	if err := h.call(ctx, http.MethodGet, "/errors?code=ALREADY_BOOKED", "", &first); err != nil {
		return err
	}
	const rule = `{"action": "close", "reason": "The bank repeats some payments; each parcel is booked once"}`
	if err := h.call(ctx, http.MethodPost, "/groups/"+first.Errors[0].GroupID+"/rules", rule, nil); err != nil {
		return err
	}
	if err := h.report(ctx, failures{shipping, 40, time.Hour, 0, func(*order) {}}); err != nil {
		return err
	}
	var made struct{ Rules []struct{ Errors int } }
	if err := h.call(ctx, http.MethodGet, "/rules", "", &made); err != nil {
		return err
	}
	story.event("EHS", "closed the next %d by the rule, and called nobody", made.Rules[0].Errors)
	return nil
}

// repair proposes to correct a currency code, and leaves the approval to the visitor.
func (h *history) repair(ctx context.Context, story *story) error {
	story.say("\nA till wrote SFR for CHF. No resend can help, so an operator proposes a repair.")
	if err := h.report(ctx, failures{h.shop.services()[0], 120, 2 * time.Hour, 0, func(o *order) { o.Currency = "SFR" }}); err != nil {
		return err
	}
	const request = `{"action": "resend", "reason": "The till wrote SFR for CHF", "repair": {"patch": [
		{"op": "test", "path": "/currency", "value": "SFR"}, {"op": "replace", "path": "/currency", "value": "CHF"}]}}`
	var op struct{ ID, State string }
	if err := h.call(ctx, http.MethodPost, "/operations?code=INVALID_CURRENCY", request, &op); err != nil {
		return err
	}
	if err := h.await(ctx, "/operations/"+op.ID, &op, func() bool { return op.State == "proposed" }); err != nil {
		return err
	}
	var preview struct{ Changed int }
	if err := h.call(ctx, http.MethodGet, "/operations/"+op.ID+"/preview", "", &preview); err != nil {
		return err
	}
	story.event("EHS", "would change %d orders, and waits for a second user's approval", preview.Changed)
	return nil
}

// approveVisitor approves the visitor's own edits, which would otherwise wait for ever.
func (h *history) approveVisitor(ctx context.Context) {
	var overview struct {
		Operations []struct {
			ID       string
			Commands []string
		}
	}
	_ = h.call(ctx, http.MethodGet, "/overview", "", &overview) // the next round tries again
	for _, op := range overview.Operations {
		if slices.Contains(op.Commands, "approve") {
			_ = h.call(ctx, http.MethodPost, "/operations/"+op.ID+"/approve", "{}", nil) // it may have been withdrawn since
		}
	}
}
