package payload

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// record is one tag and its value in a stored message. An edit sets replaced, and with to what takes its place.
type record struct {
	// field is nil if the schema lacks the number, or gives it another wire type.
	field      protoreflect.FieldDescriptor
	packed     bool
	tag, value []byte
	replaced   bool
	with       []byte
}

// splitRecords takes a message that has been read before, so it is well formed.
func splitRecords(descriptor protoreflect.MessageDescriptor, b []byte) (records []*record) {
	for len(b) > 0 {
		number, wire, size := protowire.ConsumeField(b)
		_, _, tag := protowire.ConsumeTag(b)
		r := &record{tag: b[:tag:tag], value: b[tag:size:size]}
		if field := descriptor.Fields().ByNumber(number); field != nil {
			r.packed = wire == protowire.BytesType && isPackable(field)
			if r.packed || wire == wireType(field) {
				r.field = field
			}
		}
		records, b = append(records, r), b[size:]
	}
	return records
}

func joinRecords(records []*record) (b []byte) {
	for _, r := range records {
		if r.replaced {
			b = append(b, r.with...)
		} else {
			b = append(append(b, r.tag...), r.value...)
		}
	}
	return b
}

// values returns the record's value, or all that it packs.
func (r *record) values() (values [][]byte) {
	if !r.packed {
		return [][]byte{r.value}
	}
	for rest, _ := protowire.ConsumeBytes(r.value); len(rest) > 0; {
		size := protowire.ConsumeFieldValue(r.field.Number(), wireType(r.field), rest)
		values, rest = append(values, rest[:size]), rest[size:]
	}
	return values
}

// contentOf returns a value without its length, or without the end of its group.
func contentOf(field protoreflect.FieldDescriptor, value []byte) []byte {
	switch wireType(field) {
	case protowire.BytesType:
		value, _ = protowire.ConsumeBytes(value)
	case protowire.StartGroupType:
		value, _ = protowire.ConsumeGroup(field.Number(), value)
	}
	return value
}

func wireType(field protoreflect.FieldDescriptor) protowire.Type {
	switch field.Kind() {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	}
	return protowire.VarintType
}

func isPackable(field protoreflect.FieldDescriptor) bool {
	return field.IsList() && wireType(field) != protowire.BytesType && wireType(field) != protowire.StartGroupType
}

// protoScalar returns a value that is no message, as it follows its tag. stored is the content that old shows.
func protoScalar(field protoreflect.FieldDescriptor, old, n *node, stored []byte) ([]byte, error) {
	switch field.Kind() {
	case protoreflect.StringKind:
		s, err := n.string()
		return protowire.AppendString(nil, s), err
	case protoreflect.BytesKind:
		b, err := n.bytes(old, stored)
		return protowire.AppendBytes(nil, b), err
	}
	bits, err := protoNumber(field, old, n)
	switch wireType(field) {
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(nil, uint32(bits)), err //nolint:gosec // the range is checked
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(nil, bits), err
	}
	return protowire.AppendVarint(nil, bits), err
}

func protoNumber(field protoreflect.FieldDescriptor, old, n *node) (uint64, error) {
	var i int64
	var err error
	switch field.Kind() {
	case protoreflect.BoolKind:
		b, err := n.boolean()
		return uint64(b), err
	case protoreflect.FloatKind:
		f, err := n.float(32)
		return uint64(math.Float32bits(float32(f))), err
	case protoreflect.DoubleKind:
		f, err := n.float(64)
		return math.Float64bits(f), err
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return n.unsigned(32)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return n.unsigned(64)
	case protoreflect.EnumKind:
		i, err = protoEnum(field.Enum(), old, n)
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		i, err = n.signed(32)
	default:
		i, err = n.signed(64)
	}
	if field.Kind() == protoreflect.Sint32Kind || field.Kind() == protoreflect.Sint64Kind {
		return protowire.EncodeZigZag(i), err
	}
	return uint64(i), err //nolint:gosec // the wire has two's complement
}

// protoEnum takes a number only where the stored value is shown as one, because the schema has no symbol for it.
func protoEnum(enum protoreflect.EnumDescriptor, old, n *node) (int64, error) {
	symbols := enum.Values()
	symbol := symbols.ByName(protoreflect.Name(n.text))
	switch isNull := enum.FullName() == "google.protobuf.NullValue"; {
	case isNull && n.kind == nullNode:
		return 0, nil
	case isNull:
		return 0, expected("null")
	case n.kind == stringNode && symbol != nil:
		return int64(symbol.Number()), nil
	case n.kind == numberNode && old.is(numberNode) && !enum.IsClosed():
		return n.signed(32)
	}
	return 0, expectedSymbol(symbols.Len(), func(i int) string { return string(symbols.Get(i).Name()) })
}
