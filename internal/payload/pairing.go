package payload

// pairItems returns, for each item of an edited array, the index of the old item that it is, or was made from.
func pairItems(old, edited []*node) []int {
	from := align(hashes(old), hashes(edited))
	removed := unused(from, len(old))
	var added []int
	for j, i := range from {
		if i == unmatched {
			added = append(added, j)
		}
	}
	if len(added) <= len(removed) {
		pairAlike(edited, old, added, removed, func(j, i int) { from[j] = i })
	} else {
		pairAlike(old, edited, removed, added, func(i, j int) { from[j] = i })
	}
	// An item that is left over may be a copy.
	indexes := map[uint64]int{}
	for i, item := range old {
		indexes[item.hash] = i
	}
	for _, j := range added {
		if i, found := indexes[edited[j].hash]; found && from[j] == unmatched {
			from[j] = i
		}
	}
	return from
}

func hashes(items []*node) []uint64 {
	all := make([]uint64, len(items))
	for i, item := range items {
		all[i] = item.hash
	}
	return all
}

// pairAlike pairs each of the few items of a with one of the many of b, in their order.
func pairAlike(a, b []*node, few, many []int, pair func(i, j int)) {
	const lookAhead = 32
	for n, i := range few {
		spare := len(many) - (len(few) - n)
		best, bestScore := 0, -1
		for k := 0; spare > 0 && k <= min(spare, lookAhead); k++ {
			if score := likeness(a, b, i, many[k]); score > bestScore {
				best, bestScore = k, score
			}
		}
		pair(i, many[best])
		many = many[best+1:]
	}
}

// likeness counts what a[i] and b[j] both hold. Equal neighbours break a tie.
func likeness(a, b []*node, i, j int) (score int) {
	held := map[uint64]bool{}
	for _, item := range a[i].items {
		held[hashOf(item.name, item.hash)] = true
	}
	for _, item := range b[j].items {
		if held[hashOf(item.name, item.hash)] {
			score += 3
		}
	}
	for _, side := range []int{-1, 1} {
		if same(itemAt(a, i+side), itemAt(b, j+side)) {
			score++
		}
	}
	return score
}

func itemAt(items []*node, i int) *node {
	if i < 0 || i >= len(items) {
		return nil
	}
	return items[i]
}

// pair is an item or a member of an edit, and what it was made from, if anything.
type pair struct{ old, edited *node }

// pairMembers returns an edited map's members in the old order, and then the new ones. A renamed key keeps its place.
func pairMembers(old, edited *node) (pairs []pair, err error) {
	members, err := edited.object()
	if err != nil {
		return nil, err
	}
	oldMembers, added := old.byName(), map[uint64][]*node{}
	for _, member := range edited.items {
		if oldMembers[member.name] == nil {
			added[member.hash] = append(added[member.hash], member)
		}
	}
	for _, was := range old.children() {
		member := members[was.name]
		if renamed := added[was.hash]; member == nil && len(renamed) > 0 {
			member, added[was.hash] = renamed[0], renamed[1:]
		} else if member == nil || oldMembers[was.name] != was { // of two with one key, the last counts
			continue
		}
		pairs = append(pairs, pair{was, member})
		delete(members, member.name)
	}
	for _, member := range edited.items {
		if members[member.name] != nil {
			pairs = append(pairs, pair{nil, member})
		}
	}
	return pairs, nil
}
