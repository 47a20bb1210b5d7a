package ui

import "slices"

// diffLine's kind is same, removed, added or gap.
type diffLine struct{ Kind, Text string }

// diff returns the changed lines, with three lines around each change.
func diff(a, b []string) []diffLine {
	all := align(a, b)
	var shown []diffLine
	for i, line := range all {
		if slices.ContainsFunc(all[max(i-3, 0):min(i+4, len(all))], func(l diffLine) bool { return l.Kind != "same" }) {
			shown = append(shown, line)
		} else if len(shown) == 0 || shown[len(shown)-1].Kind != "gap" {
			shown = append(shown, diffLine{"gap", "…"})
		}
	}
	return shown
}

// align resumes after each difference at the nearest line that both have. Looking only so far ahead keeps it quick.
func align(a, b []string) (lines []diffLine) {
	const lookAhead = 100
	take := func(kind string, from *[]string, n int) {
		for _, text := range (*from)[:n] {
			lines = append(lines, diffLine{kind, text})
		}
		*from = (*from)[n:]
	}
	for len(a) > 0 && len(b) > 0 {
		if a[0] == b[0] {
			take("same", &a, 1)
			b = b[1:]
			continue
		}
		removed, added := min(len(a), lookAhead), min(len(b), lookAhead)
		for i, line := range a[:removed] {
			if j := slices.Index(b[:min(len(b), lookAhead)], line); j >= 0 && i+j < removed+added {
				removed, added = i, j
			}
		}
		take("removed", &a, removed)
		take("added", &b, added)
	}
	take("removed", &a, len(a))
	take("added", &b, len(b))
	return lines
}
