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
	// groups is how many groups of one topic are resent side by side.
	groups = 3
	// Work counts as in flight for a fault if it was done from lead before its start until aftermath after its end.
	// The aftermath covers the session timeout of a process that was killed, and the rebalance that follows.
	lead, aftermath = 10 * time.Second, 20 * time.Second
)

// Repeats counts what was done more than once.
type Repeats struct {
	Total int
	// Most is the largest share of one fault, and MostBy that fault.
	Most   int
	MostBy string
}

func (j judge) blameRepeats() {
	resends, letters, calls := map[string][]time.Time{}, map[string][]time.Time{}, map[string][]time.Time{}
	for at, r := range j.records {
		if at.Topic == j.DeadLetterTopic {
			letters[strconv.Itoa(r.Number)] = append(letters[strconv.Itoa(r.Number)], r.At)
		} else if r.ResendID != "" {
			resends[r.ResendID] = append(resends[r.ResendID], r.At)
		}
		if len(j.calls[at]) > 1 {
			for _, call := range j.calls[at] {
				calls[at.String()] = append(calls[at.String()], call.At)
			}
		}
	}
	for number, times := range letters {
		n, _ := strconv.Atoi(number)
		letters[number] = j.withoutRereads(j.messages[n].Position, times)
	}
	// The operator's bulk resend has one more batch in flight.
	j.RepeatedResends = j.blame("resends", j.withoutUndone(resends), (len(j.Topics)*groups+1)*batch)
	j.RepeatedDeadLetters = j.blame("dead letters", j.withoutUndone(letters), batch)
	// A consumer commits by time and not by number, so only the time bounds these.
	j.RepeatedCalls = j.blame("handler calls", calls, len(j.records))
}

// withoutRereads leaves out one writing of a dead letter for each reset to before its record.
func (j judge) withoutRereads(at journal.Position, times []time.Time) []time.Time {
	slices.SortFunc(times, time.Time.Compare)
	for _, reset := range j.resets {
		after := slices.IndexFunc(times, reset.At.Before)
		if after > 0 && at.Offset >= reset.To[at.Partition] {
			times = slices.Delete(times, after-1, after)
			j.Redone++
		}
	}
	return times
}

// withoutUndone leaves out the deeds that a restore has made the database forget, and that were done again.
func (j judge) withoutUndone(deeds map[string][]time.Time) map[string][]time.Time {
	undone := func(at time.Time) bool {
		return slices.ContainsFunc(j.restores, func(r journal.Restore) bool { return at.After(r.Start) && at.Before(r.End) })
	}
	for name, times := range deeds {
		slices.SortFunc(times, time.Time.Compare)
		last := times[len(times)-1]
		deeds[name] = append(slices.DeleteFunc(times[:len(times)-1], undone), last)
		j.Redone += len(times) - len(deeds[name])
	}
	return deeds
}

// blame gives each deed that was done again to the nearest fault that it was in flight for.
func (j judge) blame(what string, deeds map[string][]time.Time, bound int) (r Repeats) {
	shares := map[journal.Fault]int{}
	for _, times := range deeds {
		slices.SortFunc(times, time.Time.Compare)
		for _, at := range times[:len(times)-1] {
			r.Total++
			if fault, found := j.nearestFault(at); found {
				shares[fault]++
			} else {
				j.find(NeedlessRepeat, "one of the %s at %s was repeated, with no fault near", what, at.Format(time.TimeOnly))
			}
		}
	}
	for fault, n := range shares {
		if n > bound {
			j.find(NeedlessRepeat, "%s at %s repeated %d %s, where at most %d were in flight", fault.Name, fault.Start.Format(time.TimeOnly), n, what, bound)
		}
		if n > r.Most {
			r.Most, r.MostBy = n, fault.Name
		}
	}
	return r
}

func (j judge) nearestFault(at time.Time) (nearest journal.Fault, found bool) {
	for _, f := range j.faults {
		if at.After(f.Start.Add(-lead)) && at.Before(f.End.Add(aftermath)) && (!found || f.Start.Sub(at).Abs() < nearest.Start.Sub(at).Abs()) {
			nearest, found = f, true
		}
	}
	return nearest, found
}
