package ui

import (
	"slices"
	"strings"

	"github.com/ehs/ehs/internal/text"
)

// diffLine's kind is same, removed, added or gap.
type diffLine struct {
	Kind, Text string
	// Parts is Text before, in and after its change, if the line replaces one other line or is replaced by one.
	Parts []string
}

// maxChanges is about the most changed lines that a diff aligns.
const maxChanges = 5000

// diff returns the changed lines, with three lines around each change.
func diff(a, b []string) []diffLine {
	all, restA, restB := align(a, b)
	var shown []diffLine
	for i, line := range all {
		if slices.ContainsFunc(all[max(i-3, 0):min(i+4, len(all))], func(l diffLine) bool { return l.Kind != "same" }) {
			shown = append(shown, line)
		} else if len(shown) == 0 || shown[len(shown)-1].Kind != "gap" {
			shown = append(shown, diffLine{Kind: "gap", Text: "…"})
		}
	}
	if len(restA)+len(restB) > 0 { // whoever approves a change must be able to see all of it
		shown = append(shown, diffLine{Kind: "gap", Text: "… The changes are too many to align. The rest follows whole."},
			diffLine{Kind: "removed", Text: strings.Join(restA, "\n")}, diffLine{Kind: "added", Text: strings.Join(restB, "\n")})
	}
	return shown
}

// align resumes after each difference at the nearest line that both have. Looking only so far ahead keeps it quick.
func align(a, b []string) (lines []diffLine, restA, restB []string) {
	const lookAhead = 100
	take := func(kind string, from *[]string, n int) {
		for _, text := range (*from)[:n] {
			lines = append(lines, diffLine{Kind: kind, Text: text})
		}
		*from = (*from)[n:]
	}
	for changes := 0; len(a) > 0 || len(b) > 0; {
		if len(a) > 0 && len(b) > 0 && a[0] == b[0] {
			take("same", &a, 1)
			b = b[1:]
			continue
		}
		if changes >= maxChanges {
			return lines, a, b
		}
		removed, added := min(len(a), lookAhead), min(len(b), lookAhead)
		for i, line := range a[:removed] {
			if j := slices.Index(b[:min(len(b), lookAhead)], line); j >= 0 && i+j < removed+added {
				removed, added = i, j
			}
		}
		take("removed", &a, removed)
		take("added", &b, added)
		if removed == added {
			changed := lines[len(lines)-2*added:]
			for i := range added {
				markChange(&changed[i], &changed[added+i])
			}
		}
		changes += removed + added
	}
	return lines, nil, nil
}

// markChange finds where two lines differ, since a whole message is often one line.
func markChange(removed, added *diffLine) {
	start, end := text.SharedEnds([]rune(removed.Text), []rune(added.Text))
	for _, line := range []*diffLine{removed, added} {
		runes := []rune(line.Text)
		line.Parts = []string{string(runes[:start]), string(runes[start : len(runes)-end]), string(runes[len(runes)-end:])}
	}
}
