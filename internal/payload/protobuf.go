package payload

import (
	"cmp"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
)

// messageSteps is what a message costs, since it takes two bytes on the wire and hundreds in memory.
const messageSteps = 20

// unknownFields is the member that shows the fields which the schema lacks.
const unknownFields = "(unknown fields)"

type protoReader struct {
	*writer
	schema *protoSchema
}

func (s *protoSchema) write(w *writer, f frame) (name string) {
	descriptor, body := s.choose(f)
	if descriptor == nil {
		w.fail(errNoMessage)
		return ""
	}
	r := protoReader{w, s}
	r.message(r.parse(descriptor, body))
	return string(descriptor.FullName())
}

func (r protoReader) parse(descriptor protoreflect.MessageDescriptor, b []byte) protoreflect.Message {
	m := dynamicpb.NewMessage(descriptor)
	// A message that lacks a required field is one that an operator needs to see.
	options := proto.UnmarshalOptions{AllowPartial: true, Resolver: new(protoregistry.Types)}
	r.countSteps(descriptor, b, r.depth)
	if r.err == nil && options.Unmarshal(b, m) != nil {
		r.fail(errMismatch)
	}
	return m
}

// countSteps counts a message against the limits on steps and depth, before any memory is allocated for it.
func (r protoReader) countSteps(descriptor protoreflect.MessageDescriptor, b []byte, depth int) {
	if depth >= maxDepth {
		r.fail(errTooDeep)
	}
	for r.addSteps(messageSteps); len(b) > 0 && r.addSteps(1); {
		number, wire, size := protowire.ConsumeField(b)
		if size < 0 {
			r.fail(errMismatch)
			return
		}
		_, _, tag := protowire.ConsumeTag(b)
		content, field := b[tag:size], descriptor.Fields().ByNumber(number)
		b = b[size:]
		switch {
		case field == nil:
		case field.Message() != nil && wire == protowire.StartGroupType:
			content, _ = protowire.ConsumeGroup(number, content)
			r.addSteps(len(content) / 8) // each level reads it again
			r.countSteps(field.Message(), content, depth+1)
		case field.Message() != nil && wire == protowire.BytesType:
			content, _ = protowire.ConsumeBytes(content)
			r.countSteps(field.Message(), content, depth+1)
		case field.IsList() && field.Kind() != protoreflect.StringKind && field.Kind() != protoreflect.BytesKind:
			r.addSteps(len(content)) // packed, a number can take one byte
		}
	}
}

func (r protoReader) message(m protoreflect.Message) {
	if r.err == nil && (len(m.GetUnknown()) > 0 || !r.wellKnown(m)) {
		r.nest("{}", func() { r.fields(m) })
	}
}

// fields writes what is set, and the zero values that cannot be told from unset ones.
func (r protoReader) fields(m protoreflect.Message) {
	fields := m.Descriptor().Fields()
	for i := 0; i < fields.Len() && r.addSteps(1); i++ {
		if field := fields.Get(i); !field.HasPresence() || m.Has(field) {
			r.member(string(field.Name()))
			r.field(field, m.Get(field))
		}
	}
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		r.member(unknownFields)
		r.binary(unknown)
	}
}

func (r protoReader) field(field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch {
	case field.IsMap():
		r.nest("{}", func() {
			for _, key := range sortedKeys(value.Map()) {
				r.member(key.String())
				r.single(field.MapValue(), value.Map().Get(key))
			}
		})
	case field.IsList():
		r.nest("[]", func() {
			for i := range value.List().Len() {
				r.item()
				r.single(field, value.List().Get(i))
			}
		})
	default:
		r.single(field, value)
	}
}

func sortedKeys(m protoreflect.Map) (keys []protoreflect.MapKey) {
	m.Range(func(key protoreflect.MapKey, _ protoreflect.Value) bool {
		keys = append(keys, key)
		return true
	})
	slices.SortFunc(keys, func(a, b protoreflect.MapKey) int {
		switch a.Interface().(type) {
		case int32, int64:
			return cmp.Compare(a.Int(), b.Int())
		case uint32, uint64:
			return cmp.Compare(a.Uint(), b.Uint())
		}
		return cmp.Compare(a.String(), b.String())
	})
	return keys
}

func (r protoReader) single(field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		r.message(v)
	case protoreflect.EnumNumber:
		if field.Enum().FullName() == "google.protobuf.NullValue" {
			r.raw("null")
		} else if symbol := field.Enum().Values().ByNumber(v); symbol != nil {
			r.string(string(symbol.Name()))
		} else {
			r.int(int64(v))
		}
	case string:
		r.string(v)
	case []byte:
		r.bytes(v)
	case float32:
		writeFloat(r.writer, v)
	case float64:
		writeFloat(r.writer, v)
	case bool:
		r.raw(strconv.FormatBool(v))
	default:
		r.raw(value.String())
	}
}
