package identity_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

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
	mark := identity.ResendMark{ID: "e2", TargetService: "billing", Sender: "shop-ehs", Offset: "0", Timestamp: "17"}
	marked := mark.Add(identity.ResendMark{ID: "e1", TargetService: "mail", Offset: "5", Timestamp: "6"}.Add(record("a", "1")))
	want := record("a", "1", "jeap_eh_target_service", "billing", "jeap_eh_error_handling_service", "shop-ehs",
		"ehs-resend-id", "e2", "ehs-resend-topic", "orders", "ehs-resend-original-offset", "0", "ehs-resend-original-timestamp", "17")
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

func TestAMarkNamesOnlyWhatIsKnownOfTheFirstRecord(t *testing.T) {
	event := errorstate.CausingEvent{Record: errorstate.Record{Offset: 7, Timestamp: time.UnixMilli(70)}}
	for want, e := range map[[2]string]errorstate.Error{
		{"3", "30"}: {Event: event, Attempt: 2, FirstOffset: 3, FirstTimestamp: time.UnixMilli(30)},
		{"7", "70"}: {Event: event, Attempt: 1, FirstOffset: 7}, // as v0.1.0 stored them
		{"3", ""}:   {Event: event, Attempt: 2, FirstOffset: 3},
		{"", ""}:    {Event: event, Attempt: 2, FirstOffset: -1},
	} {
		if mark := identity.NewResendMark(e); [2]string{mark.Offset, mark.Timestamp} != want {
			t.Errorf("got %+v, want %q", mark, want)
		}
	}
}
