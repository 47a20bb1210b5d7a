package intake

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/persistence"
)

type documents map[string]persistence.Document

func (d documents) Document(_ context.Context, name string) (persistence.Document, error) {
	return persistence.Document{Name: name, Value: d[name].Value, Version: d[name].Version}, nil
}

func (d documents) SaveDocument(_ context.Context, document persistence.Document) (bool, error) {
	document.Version++
	d[document.Name] = document
	return true, nil
}

func TestALossIsListedOnceAndGrowsOnlyWhileOpen(t *testing.T) {
	shared := SharedState{Store: documents{}, Now: time.Now}
	record := func(topicID string, from, to int64) []Loss {
		if err := shared.Record(t.Context(), "default",
			broker.Gap{TopicID: topicID, Cause: broker.Removed, Topic: "failed", From: from, To: to}); err != nil {
			t.Fatal(err)
		}
		losses, _ := shared.Losses(t.Context())
		return losses
	}
	record("a", 2, 5)
	record("a", 2, 5)
	acknowledged := record("a", 5, 8)[0]
	if err := shared.Acknowledge(t.Context(), acknowledged.ID, "anna"); err != nil {
		t.Fatal(err)
	}
	record("a", 5, 8)
	record("a", 8, 9)
	var got string
	for _, loss := range record("recreated", 2, 5) {
		got += fmt.Sprintln(loss.FirstOffset, loss.LastOffset, loss.Count, loss.Open())
	}
	if want := "2 4 3 true\n8 8 1 true\n2 7 6 false\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}

	var losses []Loss
	for i := range int64(maxLosses - 2) {
		losses = record("a", 100+2*i, 101+2*i)
	}
	if oldest := losses[len(losses)-1]; len(losses) != maxLosses || oldest.FirstOffset != 8 {
		t.Errorf("%d losses, of which the oldest is %v", len(losses), oldest)
	}
}
