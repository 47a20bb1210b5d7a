package payload

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// textTypes are the well-known types that are shown as one string or number, or as their fields if those are out of range.
var textTypes = []protoreflect.FullName{
	"google.protobuf.Timestamp", "google.protobuf.Duration",
	"confluent.type.Decimal", "google.type.Date", "google.type.TimeOfDay", "google.type.Decimal",
}

func isWellKnown(descriptor protoreflect.MessageDescriptor) bool {
	if strings.HasPrefix(string(descriptor.FullName()), "google.protobuf.") {
		return slices.Contains(standardFiles, descriptor.ParentFile().Path())
	}
	return slices.Contains(textTypes, descriptor.FullName())
}

// wellKnown spells out the fields of a type that is shown as one value, and edits those.
func (e *protoEditor) wellKnown(descriptor protoreflect.MessageDescriptor, old, n *node, records []*record) (_ []byte, err error) {
	switch isText := slices.Contains(textTypes, descriptor.FullName()); {
	case isText && old.is(objectNode) && n.is(objectNode):
		return e.fields(descriptor, old, n, records, within)
	case isText:
		var values []*node
		values, err = e.textFields(descriptor, n, records)
		old, n = nil, byNumbers(descriptor, values...)
	case descriptor.Name() == "Any":
		old, n, err = e.anyFields(descriptor, old, n, records)
	case descriptor.Name() == "Value":
		old, n = valueFields(old, n, records)
	default: // a wrapper, a Struct or a ListValue
		old, n = byNumbers(descriptor, old), byNumbers(descriptor, n)
	}
	if err != nil {
		return nil, err
	}
	return e.fields(descriptor, old, n, records, func(_ any, err error) error { return err })
}

// byNumbers returns an object with the values as the fields 1, 2 and so on. It leaves out those that are nil.
func byNumbers(descriptor protoreflect.MessageDescriptor, values ...*node) *node {
	var members []*node
	number := protoreflect.FieldNumber(0)
	for _, value := range values {
		number++
		if field := descriptor.Fields().ByNumber(number); field != nil && value != nil {
			members = append(members, value.named(string(field.Name())))
		}
	}
	return container(objectNode, members...)
}

var valueKinds = map[nodeKind]string{
	nullNode: "null_value", boolNode: "bool_value", numberNode: "number_value",
	stringNode: "string_value", arrayNode: "list_value", objectNode: "struct_value",
}

// valueFields returns the one field of a Value before and after the edit.
func valueFields(old, n *node, records []*record) (_, _ *node) {
	name := valueKinds[n.kind]
	if len(records) == 0 {
		return nil, container(objectNode, n.named(name))
	}
	stored := string(records[len(records)-1].field.Name())
	if stored == valueKinds[arrayNode] && old.is(objectNode) && n.member(unknownFields) != nil {
		name = stored // a list with unknown fields is shown as an object
	}
	return container(objectNode, old.named(stored)), container(objectNode, n.named(name))
}

func integers(numbers ...int64) (nodes []*node) {
	for _, i := range numbers {
		nodes = append(nodes, leaf(numberNode, strconv.FormatInt(i, 10)))
	}
	return nodes
}

var decimalText = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

func (e *protoEditor) textFields(descriptor protoreflect.MessageDescriptor, n *node, records []*record) ([]*node, error) {
	switch descriptor.FullName() {
	case "google.protobuf.Timestamp":
		t, err := n.time(instant)
		return integers(t.Unix(), int64(t.Nanosecond())), err
	case "google.type.Date":
		t, err := n.time(time.DateOnly)
		return integers(int64(t.Year()), int64(t.Month()), int64(t.Day())), err
	case "google.type.TimeOfDay":
		t, err := n.time(timeOfDay)
		return integers(int64(t.Hour()), int64(t.Minute()), int64(t.Second()), int64(t.Nanosecond())), err
	case "google.protobuf.Duration":
		return durationFields(n)
	case "confluent.type.Decimal":
		return decimalFields(n, protoReader{&writer{}, e.schema}.parse(descriptor, joinRecords(records)))
	}
	if n.kind != stringNode || !decimalText.MatchString(n.text) {
		return nil, expected("a decimal number in a string")
	}
	return []*node{n}, nil
}

var protoDuration = regexp.MustCompile(`^(-?)(\d{1,12})(?:\.(\d{1,9}))?s$`)

func durationFields(n *node) ([]*node, error) {
	const most = 315_576_000_000 // 10,000 years
	if parts := protoDuration.FindStringSubmatch(n.text); parts != nil {
		seconds, _ := strconv.ParseInt(parts[1]+parts[2], 10, 64)
		nanos, _ := strconv.ParseInt(parts[1]+(parts[3] + "000000000")[:9], 10, 64)
		if seconds >= -most && seconds <= most {
			return integers(seconds, nanos), nil
		}
	}
	return nil, expected("a duration as <seconds>s, with at most 9 decimal places and within 10,000 years")
}

// decimalFields keeps the stored scale and precision, and raises them where the number needs more: consumers round to both.
func decimalFields(n *node, stored protoreflect.Message) ([]*node, error) {
	if n.kind != numberNode {
		return nil, expected("a number")
	}
	fields := stored.Descriptor().Fields()
	precision, scale := int64(as[uint32](stored.Get(fields.ByNumber(2)).Interface())), stored.Get(fields.ByNumber(3)).Int()
	if scale < -maxDecimal || scale > maxDecimal {
		scale = 0
	}
	if _, whole := n.unscaled(scale); !whole || !stored.Has(fields.ByNumber(1)) {
		scale = n.places()
	}
	i, err := n.decimal(scale, 0)
	if err != nil {
		return nil, err
	}
	if precision > 0 {
		precision = max(precision, countDigits(i))
	}
	return append([]*node{leaf(bytesNode, string(twosComplement(i, 0)))}, integers(precision, scale)...), nil
}

// anyFields returns the fields of an Any before and after the edit. Both leave out a value that stays.
func (e *protoEditor) anyFields(descriptor protoreflect.MessageDescriptor, old, n *node, records []*record) (_, _ *node, err error) {
	url, value := n.member("@type"), n.member("value")
	if len(n.items) != 2 || !url.is(stringNode) || value == nil {
		return nil, nil, expected(`an object with the string "@type" and a "value"`)
	}
	oldURL, oldValue := old.member("@type"), old.member("value")
	stored := storedContent(groupRecords(records)[descriptor.Fields().ByNumber(2)])
	inner := e.schema.messageAt(url.text)
	if oldURL == nil || e.schema.messageAt(oldURL.text) != inner {
		oldValue, stored = nil, nil
	}
	var content []byte
	switch {
	case same(oldValue, value):
		return byNumbers(descriptor, oldURL), byNumbers(descriptor, url), nil
	case inner != nil:
		content, err = e.message(inner, oldValue, value, stored)
		err = cmp.Or(err, checkRequired(inner, value))
	case !strings.HasPrefix(value.text, "0x"):
		err = expected("bytes as 0x and hex digits, since the schema does not define the type")
	default:
		content, err = value.bytes(nil, nil)
	}
	return byNumbers(descriptor, oldURL), byNumbers(descriptor, url, leaf(bytesNode, string(content))), within("value", err)
}
