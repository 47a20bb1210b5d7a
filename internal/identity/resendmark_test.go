package identity_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
)

func record(pairs ...string) errorstate.Record {
	r := errorstate.Record{Topic: "orders"}
	for pair := range slices.Chunk(pairs, 2) {
		r.Headers = append(r.Headers, errorstate.Header{Key: pair[0], Value: []byte(pair[1])})
	}
	return r
}

func TestAMarkIsAddedOnceAndRemovedWhole(t *testing.T) {
	mark := identity.ResendMark{ID: "e2", TargetService: "billing", Sender: "shop-ehs"}
	marked := mark.Add(identity.ResendMark{ID: "e1", TargetService: "mail"}.Add(record("a", "1")))
	want := record("a", "1", "jeap_eh_target_service", "billing", "jeap_eh_error_handling_service", "shop-ehs",
		"ehs-resend-id", "e2", "ehs-resend-topic", "orders")
	if !reflect.DeepEqual(marked, want) {
		t.Errorf("marked as %+v", marked)
	}
	if bare, got := identity.RemoveResendMark(marked); got != mark || !reflect.DeepEqual(bare, record("a", "1")) {
		t.Errorf("unmarked to %+v and %+v", bare, got)
	}
	marked.Topic = "invoices"
	if bare, got := identity.RemoveResendMark(marked); got != (identity.ResendMark{}) || len(bare.Headers) != 1 {
		t.Errorf("on another topic: %+v and %+v", bare, got)
	}
	if _, got := identity.RemoveResendMark(record("jeap_eh_target_service", "billing")); got.TargetService != "billing" {
		t.Errorf("jEAP's own resend: %+v", got)
	}
}
