package payload

import (
	"bytes"
	"cmp"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// protoEditor replaces the records of the fields that an edit changes. Marshalling would reorder and rewrite the others.
type protoEditor struct {
	budget
	schema *protoSchema
}

func (s *protoSchema) edit(f frame, old, edited *node) ([]byte, error) {
	descriptor, stored := s.choose(f)
	indexes := f.body[:len(f.body)-len(stored)]
	e := protoEditor{schema: s}
	b, err := e.message(descriptor, old, edited, stored)
	return slices.Concat(indexes, b), cmp.Or(err, checkRequired(descriptor, edited))
}

// checkRequired also looks at what was not edited, since a consumer refuses the whole message for one missing field.
func checkRequired(descriptor protoreflect.MessageDescriptor, n *node) error {
	if n.kind != objectNode {
		return nil
	}
	fields, members := descriptor.Fields(), n.byName()
	for i := range descriptor.RequiredNumbers().Len() {
		if name := fields.ByNumber(descriptor.RequiredNumbers().Get(i)).Name(); members[string(name)] == nil {
			return within(name, errMissing)
		}
	}
	for _, member := range n.items {
		if field := fields.ByName(protoreflect.Name(member.name)); field != nil {
			if err := checkRequiredIn(field, member); err != nil {
				return within(member.name, err)
			}
		}
	}
	return nil
}

func checkRequiredIn(field protoreflect.FieldDescriptor, n *node) error {
	descriptor := field.Message()
	if field.IsMap() {
		descriptor = field.MapValue().Message()
	}
	if descriptor == nil {
		return nil
	}
	if field.Cardinality() != protoreflect.Repeated {
		return checkRequired(descriptor, n)
	}
	for i, item := range n.items {
		if err := checkRequired(descriptor, item); err != nil {
			return within(n.step(i), err)
		}
	}
	return nil
}

// message returns the stored message with the changes from old to n. A new message has neither old nor stored.
func (e *protoEditor) message(descriptor protoreflect.MessageDescriptor, old, n *node, stored []byte) ([]byte, error) {
	records := splitRecords(descriptor, stored)
	if isWellKnown(descriptor) && !slices.ContainsFunc(records, func(r *record) bool { return r.field == nil }) {
		return e.wellKnown(descriptor, old, n, records)
	}
	return e.fields(descriptor, old, n, records, within)
}

// fields edits a message that is given as an object of its fields. place adds a field's name to a misfit.
func (e *protoEditor) fields(
	descriptor protoreflect.MessageDescriptor, old, n *node, records []*record, place func(any, error) error,
) ([]byte, error) {
	members, err := n.object()
	if err == nil {
		err = cmp.Or(checkMembers(descriptor, old, n), e.spend(1+descriptor.Fields().Len()))
	}
	if err != nil {
		return nil, err
	}
	oldMembers, byField := old.byName(), groupRecords(records)
	for i := range descriptor.Fields().Len() {
		field := descriptor.Fields().Get(i)
		was, member := oldMembers[string(field.Name())], members[string(field.Name())]
		if same(was, member) {
			continue
		}
		// Records that a later member of a oneof overrides would count again once that member is gone.
		for _, r := range byField[groupOf(field)] {
			r.replaced = true
		}
		if member == nil {
			continue
		}
		own := liveRecords(field, byField[groupOf(field)])
		if len(own) == 0 {
			own = []*record{newRecord(field)}
			records = append(records, own[0])
		}
		if err := e.field(field, was, member, own); err != nil {
			return nil, place(field.Name(), err)
		}
	}
	return joinRecords(records), nil
}

func checkMembers(descriptor protoreflect.MessageDescriptor, old, n *node) error {
	if !same(old.member(unknownFields), n.member(unknownFields)) {
		return within(unknownFields, misfit{problem: "must stay as it is"})
	}
	chosen := map[protoreflect.Descriptor]string{}
	for _, member := range n.items {
		field := descriptor.Fields().ByName(protoreflect.Name(member.name))
		switch {
		case member.name == unknownFields:
		case field == nil:
			return within(member.name, errUnknown)
		case chosen[groupOf(field)] != "":
			return within(member.name, misfit{problem: "cannot be set beside " + chosen[groupOf(field)] + ", since both are in one oneof"})
		default:
			chosen[groupOf(field)] = member.name
		}
	}
	return nil
}

// groupOf returns the field's oneof, or else the field.
func groupOf(field protoreflect.FieldDescriptor) protoreflect.Descriptor {
	if oneof := field.ContainingOneof(); oneof != nil {
		return oneof
	}
	return field
}

func groupRecords(records []*record) map[protoreflect.Descriptor][]*record {
	groups := map[protoreflect.Descriptor][]*record{}
	for _, r := range records {
		if r.field != nil {
			groups[groupOf(r.field)] = append(groups[groupOf(r.field)], r)
		}
	}
	return groups
}

// liveRecords returns the field's records that no other member of its oneof follows.
func liveRecords(field protoreflect.FieldDescriptor, group []*record) []*record {
	first := len(group)
	for first > 0 && group[first-1].field == field {
		first--
	}
	return group[first:]
}

// newRecord is the place of a field that is not stored. It has no value.
func newRecord(field protoreflect.FieldDescriptor) *record {
	wire := wireType(field)
	if field.IsPacked() {
		wire = protowire.BytesType
	}
	return &record{field: field, packed: field.IsPacked(), tag: protowire.AppendTag(nil, field.Number(), wire), replaced: true}
}

// field sets what replaces a field's records, of which there is at least one.
func (e *protoEditor) field(field protoreflect.FieldDescriptor, old, n *node, records []*record) error {
	switch {
	case field.IsMap():
		return e.entries(field, old, n, records)
	case field.IsList():
		return e.list(field, old, n, records)
	}
	last := records[len(records)-1]
	value, err := e.value(field, old, n, storedContent(records))
	isZero := len(bytes.Trim(value, "\x00")) == 0
	if !isZero || field.HasPresence() || field.ContainingMessage().IsMapEntry() {
		last.with = slices.Concat(last.tag, value)
	}
	return err
}

// storedContent returns what a singular field's records hold: the last, or for a message all of them, since they merge.
func storedContent(records []*record) (content []byte) {
	for _, r := range records {
		if r.field.Message() == nil {
			content = nil
		}
		content = append(content, contentOf(r.field, r.value)...)
	}
	return content
}

// value returns one value as it follows its tag.
func (e *protoEditor) value(field protoreflect.FieldDescriptor, old, n *node, stored []byte) ([]byte, error) {
	if field.Message() == nil {
		return protoScalar(field, old, n, stored)
	}
	b, err := e.message(field.Message(), old, n, stored)
	if field.Kind() == protoreflect.GroupKind {
		return protowire.AppendTag(b, field.Number(), protowire.EndGroupType), err
	}
	return protowire.AppendBytes(nil, b), err
}
