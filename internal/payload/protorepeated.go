package payload

import (
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/ehs/ehs/internal/text"
)

func (e *protoEditor) list(field protoreflect.FieldDescriptor, old, n *node, records []*record) (err error) {
	if n.kind != arrayNode {
		return expected("an array")
	}
	var stored [][]byte
	for _, r := range records {
		stored = append(stored, r.values()...)
	}
	values := make([][]byte, len(n.items))
	for j, i := range pairItems(old.children(), n.items) {
		was, item := itemAt(old.children(), i), n.items[j]
		switch {
		case same(was, item):
			values[j], err = stored[i], e.spend(len(stored[i])/bytesPerStep)
		case was != nil && same(was.member(unknownFields), item.member(unknownFields)):
			values[j], err = e.value(field, was, item, contentOf(field, stored[i]))
		default: // an item that replaces another does not inherit its unknown fields
			values[j], err = e.value(field, nil, item, nil)
		}
		if err != nil {
			return within(j, err)
		}
	}
	fillRecords(records, values)
	return nil
}

// fillRecords gives each record as many values as it had. The last takes all that remain.
func fillRecords(records []*record, values [][]byte) {
	for i, r := range records {
		count := min(len(r.values()), len(values))
		if i == len(records)-1 {
			count = len(values)
		}
		if !r.packed {
			for _, value := range values[:count] {
				r.with = append(append(r.with, r.tag...), value...)
			}
		} else if count > 0 {
			r.with = protowire.AppendBytes(slices.Clone(r.tag), slices.Concat(values[:count]...))
		}
		values = values[count:]
	}
}

// entries edits a map. Each entry is a message of a key and a value.
func (e *protoEditor) entries(field protoreflect.FieldDescriptor, old, n *node, records []*record) error {
	pairs, err := pairMembers(old, n)
	if err != nil {
		return err
	}
	byKey := map[string]*record{}
	for _, r := range records {
		byKey[storedKey(field, r)] = r // of two with one key, the last counts
	}
	var added []byte
	for _, p := range pairs {
		r := newRecord(field)
		if p.old != nil {
			r = byKey[p.old.name]
		}
		if same(p.old, p.edited) && p.old.name == p.edited.name {
			r.replaced = false
			continue
		}
		entry, err := e.entry(field, p, contentOf(field, r.value))
		if err != nil {
			return within(p.edited.name, err)
		}
		r.with = protowire.AppendBytes(slices.Clone(r.tag), entry)
		if p.old == nil {
			added = append(added, r.with...)
		}
	}
	last := records[len(records)-1]
	last.with, last.replaced = append(joinRecords([]*record{last}), added...), true
	return nil
}

// storedKey returns an entry's key as it is shown.
func storedKey(field protoreflect.FieldDescriptor, r *record) string {
	records := splitRecords(field.Message(), contentOf(field, r.value))
	entry := dynamicpb.NewMessage(field.Message())
	_ = proto.Unmarshal(joinRecords(groupRecords(records)[field.MapKey()]), entry) // it has been read before
	return text.ToUTF8(entry.Get(field.MapKey()).MapKey().String())
}

func (e *protoEditor) entry(field protoreflect.FieldDescriptor, p pair, stored []byte) ([]byte, error) {
	asEntry := func(member *node) *node {
		if member == nil {
			return nil
		}
		return byNumbers(field.Message(), keyNode(field.MapKey(), member.name), member)
	}
	place := func(name any, err error) error {
		if name == field.MapKey().Name() {
			return misfit{problem: "must have a key of the type " + field.MapKey().Kind().String()}
		}
		return err
	}
	return e.fields(field.Message(), asEntry(p.old), asEntry(p.edited), splitRecords(field.Message(), stored), place)
}

// keyNode takes a number only in its plain spelling, so that two members cannot be one key.
func keyNode(key protoreflect.FieldDescriptor, name string) *node {
	signed, _ := strconv.ParseInt(name, 10, 64)
	unsigned, _ := strconv.ParseUint(name, 10, 64)
	switch {
	case key.Kind() == protoreflect.StringKind:
	case name == "true" || name == "false":
		return leaf(boolNode, name)
	case name == strconv.FormatInt(signed, 10) || name == strconv.FormatUint(unsigned, 10):
		return leaf(numberNode, name)
	}
	return leaf(stringNode, name)
}
