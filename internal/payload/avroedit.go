package payload

import (
	"encoding/binary"
	"errors"
	"slices"
)

// avroEditor writes an edit as Avro, and copies the stored bytes of all that it leaves as it was.
type avroEditor struct {
	budget
	stored []byte
	depth  int
	// inDefault means that the value is a schema's default, which is in Avro's own JSON.
	inDefault bool
}

func (t *avroType) edit(f frame, old, edited *node) ([]byte, error) {
	if t.kind == "bytes" && t.logical == "" { // serializers write these without a length
		return edited.bytes(old, f.body)
	}
	e := avroEditor{stored: f.body}
	e.locate(&avroReader{&writer{}, f.body}, t, old)
	return e.value(nil, t, old, edited)
}

// locate notes where each value of the original is stored.
func (e *avroEditor) locate(r *avroReader, t *avroType, n *node) {
	offset := func() int { return len(e.stored) - len(r.rest) }
	n.start = offset()
	if t.kind == "union" {
		t = t.parts[r.long()]
	}
	switch t.kind {
	case "record", "error":
		for i, field := range n.items {
			e.locate(r, t.parts[i], field)
		}
	case "array", "map":
		items := n.items
		for count, _ := r.blockHeader(); count > 0; count, _ = r.blockHeader() {
			for _, item := range items[:count] {
				item.entry = offset()
				if t.kind == "map" {
					r.take(r.long())
				}
				e.locate(r, t.parts[0], item)
			}
			items = items[count:]
		}
	default:
		r.value(t)
	}
	n.end = offset()
}

// value appends n. old is the stored value in its place, which has the same type, or nil.
func (e *avroEditor) value(out []byte, t *avroType, old, n *node) ([]byte, error) {
	if same(old, n) {
		return append(out, e.stored[old.start:old.end]...), e.spend((old.end - old.start) / bytesPerStep)
	}
	if err := e.spend(1 + len(n.items) + len(n.text)/bytesPerStep + len(t.labels)/bytesPerStep); err != nil {
		return nil, err
	}
	if e.depth > 2*maxDepth+1 { // a union is a level here, and defaults can nest without end
		return nil, errTooDeep
	}
	e.depth++
	defer func() { e.depth-- }()
	switch t.kind {
	case "union":
		return e.union(out, t, old, n)
	case "record", "error":
		return e.record(out, t, old, n)
	case "array", "map":
		return e.collection(out, t, old, n)
	}
	return e.scalar(out, t, old, n)
}

// union keeps the stored branch if the value fits it, and else takes the first that it fits.
func (e *avroEditor) union(out []byte, t *avroType, old, n *node) ([]byte, error) {
	var misfits []misfit
	try := func(prefix []byte, branch *avroType, old *node) (_ []byte, done bool, _ error) {
		written, err := e.value(append(out, prefix...), branch, old, n)
		m, isMisfit := errors.AsType[misfit](err)
		if isMisfit {
			misfits = append(misfits, m)
		}
		return written, !isMisfit, err
	}
	stored := int64(unmatched)
	if old != nil {
		var size int
		stored, size = binary.Varint(e.stored[old.start:])
		inner := *old
		inner.start += size
		if written, done, err := try(e.stored[old.start:inner.start], t.parts[stored], &inner); done {
			return written, err
		}
	}
	for i, branch := range t.parts {
		if int64(i) == stored {
			continue
		}
		if written, done, err := try(binary.AppendVarint(nil, int64(i)), branch, nil); done {
			return written, err
		}
	}
	// A branch that failed only deeper within the value is the one that was meant.
	if i := slices.IndexFunc(misfits, func(m misfit) bool { return m.pointer != "" }); i >= 0 {
		return nil, misfits[i]
	}
	return nil, expectedAny(misfits)
}

func (e *avroEditor) record(out []byte, t *avroType, old, n *node) ([]byte, error) {
	members, err := n.object()
	if err != nil {
		return nil, err
	}
	fields := make([]*node, len(t.labels))
	for i, name := range t.labels {
		fields[i] = members[name]
		delete(members, name)
	}
	for _, member := range n.items {
		if members[member.name] != nil {
			return nil, within(member.name, errUnknown)
		}
	}
	for i, field := range fields {
		if field == nil {
			out, err = e.defaultValue(out, t.parts[i], t.defaults[i])
		} else {
			out, err = e.value(out, t.parts[i], itemAt(old.children(), i), field)
		}
		if err != nil {
			return nil, within(t.labels[i], err)
		}
	}
	return out, nil
}

func (e *avroEditor) defaultValue(out []byte, t *avroType, n *node) ([]byte, error) {
	if n == nil {
		return nil, errMissing
	}
	defer func(outer bool) { e.inDefault = outer }(e.inDefault)
	e.inDefault = true
	out, err := e.value(out, t, nil, n)
	if _, ok := errors.AsType[misfit](err); ok { // registries hold defaults that do not fit their type
		return nil, errMissing
	}
	return out, err
}

// collection writes an array or a map.
func (e *avroEditor) collection(out []byte, t *avroType, old, n *node) (_ []byte, err error) {
	var pairs []pair
	switch {
	case t.kind == "map":
		pairs, err = pairMembers(old, n)
	case n.kind != arrayNode:
		err = expected("an array")
	default:
		for j, i := range pairItems(old.children(), n.items) {
			pairs = append(pairs, pair{itemAt(old.children(), i), n.items[j]})
		}
	}
	if err != nil {
		return nil, err
	}
	entries := make([][]byte, len(pairs))
	for i, p := range pairs {
		var step any = i
		if t.kind == "map" {
			step, entries[i] = p.edited.name, e.key(p)
		}
		entries[i], err = e.value(entries[i], t.parts[0], p.old, p.edited)
		if err != nil {
			return nil, within(step, err)
		}
	}
	return e.blocks(out, old, entries), nil
}

func (e *avroEditor) key(p pair) []byte {
	if p.old != nil && p.old.name == p.edited.name {
		return slices.Clone(e.stored[p.old.entry:p.old.start])
	}
	return appendSized(nil, []byte(p.edited.name))
}

// blocks fills the stored blocks in turn. The last takes all entries that remain.
func (e *avroEditor) blocks(out []byte, old *node, entries [][]byte) []byte {
	items := old.children()
	if len(items) == 0 {
		if len(entries) > 0 {
			out = append(binary.AppendVarint(out, int64(len(entries))), slices.Concat(entries...)...)
		}
		return append(out, 0)
	}
	end := items[len(items)-1].end
	for at := old.start; len(entries) > 0; {
		header := e.stored[at:items[0].entry]
		count, sized := (&avroReader{&writer{}, header}).blockHeader()
		at = items[count-1].end
		size, taken := at-items[0].entry, min(count, int64(len(entries)))
		items = items[count:]
		if len(items) == 0 {
			taken = int64(len(entries))
		}
		content := slices.Concat(entries[:taken]...)
		entries = entries[taken:]
		switch {
		case taken == count && (!sized || len(content) == size):
			out = append(append(out, header...), content...)
		case sized:
			out = appendSized(binary.AppendVarint(out, -taken), content)
		default:
			out = append(binary.AppendVarint(out, taken), content...)
		}
	}
	return append(out, e.stored[end:old.end]...)
}

func appendSized(out, content []byte) []byte {
	return append(binary.AppendVarint(out, int64(len(content))), content...)
}
