package identity

import (
	"fmt"
	"testing"
	"time"

	"github.com/ehs/ehs/errorstate"
)

// Stored errors hold these digests, so a change here would make a release miss its predecessor's duplicates.
func TestTheRecipesStayAsTheyAre(t *testing.T) {
	record := errorstate.Record{
		Topic: "orders", Partition: 1, Offset: 2, Timestamp: time.UnixMilli(3), Value: []byte("v"),
		Headers: []errorstate.Header{{Key: "a"}},
	}
	e := errorstate.Error{
		Failure: errorstate.Failure{Service: "billing"},
		Event:   errorstate.CausingEvent{Record: record, Cluster: "default", ID: "m1"},
	}
	keys := Keys(e, "resend")
	got := fmt.Sprintf("%.8s %.8s %.8s %.8s %.8s %.8s %.8s", Report("id", "", record), Report("", "default", record),
		keys.Original, keys.Message, keys.Content, Landing(e.Event.Cluster, e.Event.Topic, 1, 9),
		Group(errorstate.Group{Service: "billing", Code: "X"}))
	if want := "abd93ed3 001f181e 52b838f9 20c9814b 5a3e1e33 f69dad53 90344668"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestTheOtherRecipesStayAsTheyAre(t *testing.T) {
	e := errorstate.Error{Failure: errorstate.Failure{Service: "billing"}, FirstOffset: 7}
	got := fmt.Sprintf("%.8s %.8s %.8s %.8s", OnResendForAnother(e), Reopened(e.ID), RecordKey([]byte("k")), RecordKey([]byte{}))
	if want := "595879b5 cdcc79fd a9d0aef8 00000000"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestNullAndEmptyDiffer(t *testing.T) {
	seen := map[any]bool{}
	for _, r := range []errorstate.Record{{}, {Key: []byte{}}, {Value: []byte{}}, {Key: []byte("a")}, {Value: []byte("a")}} {
		seen[Report("", "", r)] = true
	}
	if len(seen) != 5 {
		t.Errorf("%d digests for 5 records", len(seen))
	}
}
