package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ehs/ehs/e2e/chaos/journal"
)

// Violation is a way of breaking a guarantee.
type Violation string

// The violations. A repeat is needless if no fault had it in flight.
const (
	Lost           Violation = "lost"
	StoredTwice    Violation = "stored twice"
	Altered        Violation = "altered"
	Untrue         Violation = "untrue"
	NotErased      Violation = "not erased"
	Stuck          Violation = "stuck"
	DuplicateTask  Violation = "duplicate tasks"
	NeedlessRepeat Violation = "needless repeats"
)

// Verdict holds a run's figures.
type Verdict struct {
	// Violations is empty if the run has passed. Examples describes the first few of each.
	Violations map[Violation]int
	Examples   []string
	// Failures counts the records that a handler failed on, originals and resends.
	Messages, Failures, Resends, DeadLetters, Tasks int
	Faults, States                                  map[string]int

	RepeatedResends, RepeatedDeadLetters, RepeatedCalls Repeats
	// ReportedAgain counts the errors for a record that had one before, resolved by then.
	ReportedAgain int
	// Redone counts the resends and dead letters that a restore or a reset has repeated.
	Redone int
	// Destroyed counts the records that went unread with their topic, and Erased the messages that an operator erased.
	Destroyed, Erased int
}

func newVerdict(faults []journal.Fault) *Verdict {
	v := &Verdict{Violations: map[Violation]int{}, Faults: map[string]int{}, States: map[string]int{}}
	for _, f := range faults {
		v.Faults[f.Name]++
	}
	return v
}

func (v *Verdict) report(violation Violation, format string, args ...any) {
	v.Violations[violation]++
	if v.Violations[violation] <= 3 {
		v.Examples = append(v.Examples, string(violation)+": "+fmt.Sprintf(format, args...))
	}
}

func (v *Verdict) String() string {
	var text strings.Builder
	line := func(name string, n int, note string) {
		text.WriteString(strings.TrimRight(fmt.Sprintf("%9d  %s %s", n, name, note), " ") + "\n")
	}
	table := func(name string, counts map[string]int) {
		total, rows := 0, ""
		for _, key := range slices.Sorted(maps.Keys(counts)) {
			total, rows = total+counts[key], rows+fmt.Sprintf("%18d  %s\n", counts[key], key)
		}
		line(name, total, "")
		text.WriteString(rows)
	}
	repeats := func(name string, r Repeats) {
		if r.Most == 0 {
			line(name, r.Total, "")
		} else {
			line(name, r.Total, fmt.Sprintf("(most by one fault: %d, %s)", r.Most, r.MostBy))
		}
	}
	table("faults", v.Faults)
	line("messages", v.Messages, "")
	line("failures", v.Failures, "")
	table("errors", v.States)
	line("resends", v.Resends, "")
	line("dead letters", v.DeadLetters, "")
	line("tasks", v.Tasks, "")
	repeats("repeated resends", v.RepeatedResends)
	repeats("repeated dead letters", v.RepeatedDeadLetters)
	repeats("repeated handler calls", v.RepeatedCalls)
	line("resends and dead letters repeated by a restore or a reset", v.Redone, "")
	line("records deleted unread with their topic", v.Destroyed, "")
	line("messages erased", v.Erased, "")
	line("errors for a record that was reported again after its first was resolved", v.ReportedAgain, "")
	for _, violation := range []Violation{Lost, StoredTwice, Altered, Untrue, NotErased, Stuck, DuplicateTask, NeedlessRepeat} {
		line(string(violation), v.Violations[violation], "")
	}
	return text.String() + strings.Join(v.Examples, "\n")
}
