package signature

import (
	"cmp"
	"slices"
)

// Learn looks for a template that covers the signature's, and some known ones of its site. It returns their indexes too.
//
// Drain makes a slot wherever two similar messages differ, which joins "connection refused" with "connection reset".
// Here a place becomes a slot only once enough different things have stood in it: the likelier they are data, the fewer.
func (s Signature) Learn(known []Template) (learned Template, covered []int) {
	for learned = s.Template; ; {
		wider, members := widen(learned, known, covered, s.Traced)
		if wider == nil {
			return learned, covered
		}
		learned, covered = wider, append(covered, members...)
	}
}

// maxCandidates bounds the work for one message.
const maxCandidates = 12

// widen returns the most specific template that has enough evidence, and the known ones that it adds to those covered.
func widen(t Template, known []Template, covered []int, traced bool) (wider Template, members []int) {
	var candidates []Template
	own := sketchOf(t)
	for i, other := range known {
		if !own.resembles(other) || slices.Contains(covered, i) {
			continue
		}
		if c := generalise(t, other); c != nil && !slices.ContainsFunc(candidates, func(d Template) bool { return slices.Equal(c, d) }) {
			candidates = append(candidates, c)
			slices.SortStableFunc(candidates, func(a, b Template) int {
				return cmp.Or(a.count(wideSlot)-b.count(wideSlot), b.anchors()-a.anchors())
			})
			candidates = candidates[:min(len(candidates), maxCandidates)]
		}
	}
	for _, candidate := range candidates {
		examples := []Template{t}
		members = members[:0]
		for i, other := range known {
			if !slices.Contains(covered, i) && candidate.Matches(other) {
				examples, members = append(examples, other), append(members, i)
			}
		}
		if len(members) > 0 && isProven(candidate, examples, traced) {
			return candidate, members
		}
	}
	return nil, nil
}

// sketch has a bit for each of a template's symbols. It rules out most templates far quicker than a comparison.
type sketch [1024]bool

func sketchOf(t Template) (s sketch) {
	for _, symbol := range t {
		s[symbol.text()%uint32(len(s))] = true
	}
	return s
}

func (s *sketch) resembles(t Template) bool {
	shared := 0
	for _, symbol := range t {
		if s[symbol.text()%uint32(len(s))] {
			shared++
		}
	}
	return 2*shared+maxFiller >= len(t)
}

// generalise returns the template with a slot wherever the two differ, or nil if no slot can stand there.
func generalise(a, b Template) (general Template) {
	kept := 0
	gaps := differences(a, b)
	for i := 0; i < len(gaps); i++ {
		g := gaps[i]
		if g.aStart == g.aEnd || g.bStart == g.bEnd { // one name is longer, as in "Bern" and "Bern West"
			isData := func(i int) bool { return kept <= i && i < len(a) && a[i].kind() <= name }
			switch {
			case isData(g.aStart - 1):
				g.aStart, g.bStart = g.aStart-1, g.bStart-1
			case isData(g.aEnd) && (i+1 == len(gaps) || gaps[i+1].aStart > g.aEnd):
				g.aEnd, g.bEnd = g.aEnd+1, g.bEnd+1
			}
		}
		forA, fitsA := slotFor(a[g.aStart:g.aEnd])
		forB, fitsB := slotFor(b[g.bStart:g.bEnd])
		if !fitsA || !fitsB {
			return nil
		}
		general, kept = append(general, a[kept:g.aStart]...), g.aEnd
		needs := symbol(max(forA, forB))
		if n := len(general); n > 0 && general[n-1].isSlot() {
			general[n-1] = max(general[n-1], needs)
		} else {
			general = append(general, needs)
		}
	}
	return append(general, a[kept:]...)
}

// isProven reports whether each of the candidate's slots has held enough different things in the examples.
func isProven(candidate Template, examples []Template, traced bool) bool {
	slots := slices.DeleteFunc(slices.Clone(candidate), func(s symbol) bool { return !s.isSlot() })
	seen, evidence := make([]hashSet, len(slots)), make([]int, len(slots))
	for _, example := range examples {
		fillers, matches := candidate.fillers(example)
		if !matches {
			return false
		}
		for i, filler := range fillers {
			before := len(seen[i])
			seen[i].add(filler.hash())
			evidence[i] += (len(seen[i]) - before) * weight(filler, slots[i].kind())
		}
	}
	needed := proof
	if traced {
		needed = tracedProof
	}
	if candidate.anchors() < len(slots) && !traced {
		return false // it would match messages that have nothing in common
	}
	// The less remains of a message, the more must speak for it.
	needed *= max(1, 2+len(slots)-candidate.anchors())
	return !slices.ContainsFunc(evidence, func(e int) bool { return e < needed })
}

// The evidence that a slot needs. What one place throws differs more often in its data than in its wording.
const proof, tracedProof = 60, 40

// weight is how much a filler shows that its place varies. Without a trace, it takes three names, four words or thirty wordings.
func weight(filler Template, in kind) int {
	switch needs, _ := slotFor(filler); {
	case needs < in:
		return 0
	case filler.count(in) > 0 && filler.count(word, term, wording) == 0:
		return maxTokens * proof // it was proven before
	case in == wideSlot || filler.count(term) > 0:
		return proof / 30
	case filler[0].kind() == value && len(filler) == 1:
		return proof * 2 / 3
	case filler[0].kind() == introduced:
		return proof / 2
	case filler[0].kind() == name:
		return proof / 3
	}
	return proof / 4
}

func (t Template) hash() (hash uint64) {
	for _, s := range t {
		hash = (hash ^ uint64(s.text())) * fnvPrime
	}
	return hash
}
