package check

import (
	"testing"
	"time"

	"github.com/ehs/ehs/e2e/chaos/journal"
)

func TestOnlyAResendDuringItsTopicsDeletionMayBeMissing(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	e := evidence{recreations: []journal.Recreation{{Topic: "orders", Start: at(100), End: at(105)}}}
	for _, c := range []struct {
		name, topic     string
		began, recorded int64
		excused         bool
	}{
		{"sent meanwhile", "orders", 101, 102, true},
		{"sent meanwhile, in a batch that ended much later", "orders", 101, 130, true},
		{"begun long before, and recorded meanwhile", "orders", 70, 101, true},
		{"recorded before the archive", "orders", 88, 89, false},
		{"begun after the deletion", "orders", 116, 117, false},
		{"sent to another topic", "payments", 101, 102, false},
	} {
		r := row{resentTo: journal.Position{Topic: c.topic}, resendBegan: at(c.began), resentAt: at(c.recorded)}
		if got := e.missedByArchive(r); got != c.excused {
			t.Errorf("%s: excused is %t", c.name, got)
		}
	}
}
