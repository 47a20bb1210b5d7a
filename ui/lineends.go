package ui

import (
	"cmp"
	"strings"

	"github.com/ehs/ehs/internal/text"
)

func unixLines(s string) string { return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(s) }

// splitLines returns the lines and the end of each: LF, CR or CRLF, and none for the last.
func splitLines(s string) (lines, ends []string) {
	for {
		at := strings.IndexAny(s, "\r\n")
		if at < 0 {
			return append(lines, s), append(ends, "")
		}
		next := at + 1
		if strings.HasPrefix(s[at:], "\r\n") {
			next++
		}
		lines, ends, s = append(lines, s[:at]), append(ends, s[at:next]), s[next:]
	}
}

// restoreLineEnds gives each typed line the end that it has in the original. A new line ends like the one before it.
func restoreLineEnds(typed, original string) string {
	old, oldEnds := splitLines(original)
	lines := strings.Split(typed, "\n")
	var restored strings.Builder
	end := cmp.Or(oldEnds[0], "\n")
	for i, origin := range origins(old, lines) {
		if origin >= 0 {
			end = cmp.Or(oldEnds[origin], end)
		}
		restored.WriteString(lines[i])
		if i < len(lines)-1 {
			restored.WriteString(end)
		}
	}
	return restored.String()
}

// origins returns, for each of the lines, the index of the old line that it is or replaces, or -1.
func origins(old, lines []string) []int {
	start, end := text.SharedEnds(old, lines)
	aligned, _, _ := align(old[start:len(old)-end], lines[start:len(lines)-end])
	var found []int
	for i := range start {
		found = append(found, i)
	}
	// The lines from replaced up to next have been removed, and no added line has taken their place yet.
	replaced, next := start, start
	replace := func() {
		if replaced == next {
			found = append(found, -1)
		} else {
			found, replaced = append(found, replaced), replaced+1
		}
	}
	for _, line := range aligned {
		switch line.Kind {
		case "same":
			found, replaced, next = append(found, next), next+1, next+1
		case "removed":
			next++
		default:
			replace()
		}
	}
	next = len(old) - end
	for len(found) < len(lines)-end { // align gives up after many changes
		replace()
	}
	for i := range end {
		found = append(found, next+i)
	}
	return found
}
