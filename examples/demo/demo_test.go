package main

import (
	"context"
	"strings"
	"testing"
	"time"
)

func TestTheStoryIsTold(t *testing.T) {
	var out strings.Builder
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	if err := run(ctx, "127.0.0.1:0", true, &out); err != nil {
		t.Fatalf("%v, after:\n%s", err, &out)
	}
	for text, times := range map[string]int{
		"inventory     processed ORD-1001": 1, "billing       processed ORD-1001": 1,
		"It still failed after 3 retries.": 1, "opened a task": 3,
		"saw every order consumed": 1, "halted the replay after 10 of 1800": 1,
		"closed the next 40 by the rule": 1, "would change 120 orders": 1,
	} {
		if got := strings.Count(out.String(), text); got != times {
			t.Errorf("%q is told %d times, want %d:\n%s", text, got, times, &out)
		}
	}
}
