package check

import (
	"slices"
	"strconv"
	"time"

	"github.com/ehs/ehs/e2e/chaos/journal"
)

const (
	// batch is the most records that a sender or an intake holds at once.
	batch = 500
	// parallelProblems is how many problems of one topic are resent side by side.
	parallelProblems = 3
	// Work counts as in flight for a fault if it was done within these margins of the fault's start and end.
	// The second covers the session timeout of a process that was killed, and the rebalance that follows.
	marginBefore, marginAfter = 10 * time.Second, 20 * time.Second
)

// Repeats counts what was done more than once.
type Repeats struct {
	Total int
	// Most is the largest share of one fault, and MostBy that fault.
	Most   int
	MostBy string
}

func (c checker) checkRepeats() {
	resends, letters, calls := map[string][]time.Time{}, map[string][]time.Time{}, map[string][]time.Time{}
	for at, r := range c.records {
		if at.Topic == c.DeadLetterTopic {
			letters[strconv.Itoa(r.Number)] = append(letters[strconv.Itoa(r.Number)], r.At)
		} else if r.ResendID != "" {
			resends[r.ResendID] = append(resends[r.ResendID], r.At)
		}
		if len(c.calls[at]) > 1 {
			for _, call := range c.calls[at] {
				calls[at.String()] = append(calls[at.String()], call.At)
			}
		}
	}
	for number, times := range letters {
		n, _ := strconv.Atoi(number)
		letters[number] = c.withoutRereads(c.messages[n].Position, times)
	}
	// The operator's bulk resend has one more batch in flight.
	c.RepeatedResends = c.attribute("resends", c.withoutUndone(resends), (len(c.Topics)*parallelProblems+1)*batch)
	c.RepeatedDeadLetters = c.attribute("dead letters", c.withoutUndone(letters), batch)
	// A consumer commits by time and not by number, so only the time bounds these.
	c.RepeatedCalls = c.attribute("handler calls", calls, len(c.records))
}

// withoutRereads leaves out one writing of a dead letter for each reset to before its record.
func (c checker) withoutRereads(at journal.Position, times []time.Time) []time.Time {
	slices.SortFunc(times, time.Time.Compare)
	for _, reset := range c.resets {
		after := slices.IndexFunc(times, reset.At.Before)
		if after > 0 && at.Offset >= reset.To[at.Partition] {
			times = slices.Delete(times, after-1, after)
			c.Redone++
		}
	}
	return times
}

// withoutUndone leaves out the sends that a restore has made the database forget, and that were done again.
func (c checker) withoutUndone(events map[string][]time.Time) map[string][]time.Time {
	undone := func(at time.Time) bool {
		return slices.ContainsFunc(c.restores, func(r journal.Restore) bool { return at.After(r.Start) && at.Before(r.End) })
	}
	for name, times := range events {
		slices.SortFunc(times, time.Time.Compare)
		last := times[len(times)-1]
		events[name] = append(slices.DeleteFunc(times[:len(times)-1], undone), last)
		c.Redone += len(times) - len(events[name])
	}
	return events
}

// attribute counts each repeat against the nearest fault that it was in flight for.
func (c checker) attribute(what string, events map[string][]time.Time, bound int) (r Repeats) {
	shares := map[journal.Fault]int{}
	for _, times := range events {
		slices.SortFunc(times, time.Time.Compare)
		for _, at := range times[:len(times)-1] {
			r.Total++
			if fault, found := c.nearestFault(at); found {
				shares[fault]++
			} else {
				c.report(NeedlessRepeat, "one of the %s at %s was repeated, with no fault near", what, at.Format(time.TimeOnly))
			}
		}
	}
	for fault, n := range shares {
		if n > bound {
			c.report(NeedlessRepeat, "%s at %s repeated %d %s, where at most %d were in flight", fault.Name,
				fault.Start.Format(time.TimeOnly), n, what, bound)
		}
		if n > r.Most {
			r.Most, r.MostBy = n, fault.Name
		}
	}
	return r
}

func (c checker) nearestFault(at time.Time) (nearest journal.Fault, found bool) {
	for _, f := range c.faults {
		if at.After(f.Start.Add(-marginBefore)) && at.Before(f.End.Add(marginAfter)) &&
			(!found || f.Start.Sub(at).Abs() < nearest.Start.Sub(at).Abs()) {
			nearest, found = f, true
		}
	}
	return nearest, found
}
