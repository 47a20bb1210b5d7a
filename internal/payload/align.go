package payload

import "slices"

// unmatched stands for an item of an edit that continues none of the original.
const unmatched = -1

// align returns, for each item of edited, the index of the equal item of old that it continues.
// To take about linear time, it finds the fewest changes only if those are not many.
func align[T rune | uint64](old, edited []T) []int {
	a := aligner[T]{old, edited, slices.Repeat([]int{unmatched}, len(edited))}
	if !a.matchMost() {
		const longRun = 64
		a.matchRuns(0, len(old), 0, len(edited), longRun)
		a.matchInOrder()
	}
	a.preferSamePlaces()
	a.matchMoved()
	return a.from
}

type aligner[T rune | uint64] struct {
	old, edited []T
	from        []int
}

// matchMost is Myers's algorithm. It matches nothing if there are too many changes.
func (a aligner[T]) matchMost() (done bool) {
	const maxChanges = 1000
	steps := maxChanges*maxChanges + 8*len(a.old)
	// ends[d][n] is how far into old a path gets with d changes, of which n are removals.
	var ends [][]int
	start := func(d, n int) (i, removalsBefore int) {
		switch {
		case d == 0:
			return 0, 0
		case n == 0 || n < d && ends[d-1][n-1] < ends[d-1][n]:
			return ends[d-1][n], n
		}
		return ends[d-1][n-1] + 1, n - 1
	}
	for d := 0; d <= maxChanges && steps > 0; d++ {
		ends = append(ends, make([]int, d+1))
		for n := 0; n <= d && steps > 0; n++ {
			i, _ := start(d, n)
			j := i + d - 2*n
			for ; i < len(a.old) && j < len(a.edited) && a.old[i] == a.edited[j]; i, j = i+1, j+1 {
				steps--
			}
			ends[d][n] = i
			if i < len(a.old) || j < len(a.edited) {
				continue
			}
			for ; d >= 0; d-- {
				first, removalsBefore := start(d, n)
				for i := first; i < ends[d][n]; i++ {
					a.from[i+d-2*n] = i
				}
				n = removalsBefore
			}
			return true
		}
	}
	return false
}

// matchRuns matches runs of equal items in old[i:iEnd] and edited[j:jEnd], and then shorter runs between them.
func (a aligner[T]) matchRuns(i, iEnd, j, jEnd, run int) {
	matchStart := func() {
		for ; i < iEnd && j < jEnd && a.old[i] == a.edited[j]; i, j = i+1, j+1 {
			a.from[j] = i
		}
	}
	matchStart()
	for ; i < iEnd && j < jEnd && a.old[iEnd-1] == a.edited[jEnd-1]; iEnd, jEnd = iEnd-1, jEnd-1 {
		a.from[jEnd-1] = iEnd - 1
	}
	for run > 0 && i < iEnd && j < jEnd {
		removed, added := nextRun(a.old[i:iEnd], a.edited[j:jEnd], run)
		a.matchRuns(i, i+removed, j, j+added, run/4)
		i, j = i+removed, j+added
		matchStart()
	}
}

// nextRun returns where the nearest run that both have starts, or else their ends.
// It doubles how far it looks, so that its time follows the distance.
func nextRun[T rune | uint64](old, edited []T, run int) (i, j int) {
	hash := func(items []T) (h uint64) {
		for _, item := range items[:run] {
			h = h*0x100000001b3 + uint64(item)
		}
		return h
	}
	i, j = len(old), len(edited)
	starts, indexed := map[uint64]int{}, 0
	for reach := 4 * run; min(len(old), len(edited)) >= run; reach *= 2 {
		for ; indexed < reach && indexed+run <= len(old); indexed += run {
			h := hash(old[indexed:])
			if _, seen := starts[h]; !seen {
				starts[h] = indexed
			}
		}
		for at := 0; at < min(reach, i+j) && at+run <= len(edited); at++ {
			start, found := starts[hash(edited[at:])]
			if found && start+at < i+j && slices.Equal(old[start:start+run], edited[at:at+run]) {
				i, j = start, at
			}
		}
		if i < len(old) || reach >= max(len(old), len(edited)) {
			break
		}
	}
	return i, j
}

// matchInOrder matches the items of which none was added or removed, since runs can slip by a record where records are alike.
func (a aligner[T]) matchInOrder() {
	places, counts := map[T][]int{}, map[T]int{}
	for i, item := range a.old {
		places[item] = append(places[item], i)
	}
	for _, item := range a.edited {
		counts[item]++
	}
	for j, item := range a.edited {
		if counts[item] == len(places[item]) {
			a.from[j], places[item] = places[item][0], places[item][1:]
			counts[item]--
		}
	}
}

// preferSamePlaces assumes that items were replaced and none shifted, if that explains the edit as well.
func (a aligner[T]) preferSamePlaces() {
	if len(a.old) != len(a.edited) {
		return
	}
	lead := 0
	for j, i := range a.from {
		if a.old[j] == a.edited[j] {
			lead++
		}
		if i != unmatched {
			lead--
		}
	}
	for j := 0; lead >= 0 && j < len(a.from); j++ {
		a.from[j] = unmatched
		if a.old[j] == a.edited[j] {
			a.from[j] = j
		}
	}
}

// matchMoved matches what was removed in one place and added in another.
func (a aligner[T]) matchMoved() {
	removed := map[T][]int{}
	for _, i := range unused(a.from, len(a.old)) {
		removed[a.old[i]] = append(removed[a.old[i]], i)
	}
	for j, item := range a.edited {
		if a.from[j] == unmatched && len(removed[item]) > 0 {
			a.from[j], removed[item] = removed[item][0], removed[item][1:]
		}
	}
}

// unused returns the indexes below count that from lacks.
func unused(from []int, count int) (indexes []int) {
	used := make([]bool, count)
	for _, i := range from {
		if i != unmatched {
			used[i] = true
		}
	}
	for i := range used {
		if !used[i] {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
