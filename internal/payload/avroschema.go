package payload

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ehs/ehs/failure/registry"
)

// avroType is what reading and editing need of a schema. Defaults and the spelling of names
// are not checked, since registries hold schemas that strict parsers refuse.
type avroType struct {
	kind, name, logical string
	size, scale         int64
	// precision is a decimal's most digits, or 0 if the schema names none.
	precision int64
	// labels are a record's field names or an enum's symbols.
	labels []string
	// parts are a record's fields, a union's branches, or an array's or a map's one item.
	parts []*avroType
	// defaults are those of a record's fields, in Avro's own JSON. They are nil where there is none.
	defaults []*node
}

var avroPrimitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

// avroNames holds the named types by their full names.
type avroNames map[string]*avroType

func compileAvro(schema registry.Schema) (*avroType, error) {
	names := avroNames{}
	var root *avroType
	for _, part := range append(schema.Imports(), registry.Reference{Schema: schema}) {
		tree, err := unmarshalExactly(part.Text)
		if err == nil {
			root, err = names.parse(tree, "")
		}
		if err != nil {
			return nil, err
		}
	}
	return root, nil
}

func (names avroNames) parse(tree any, namespace string) (*avroType, error) {
	switch tree := tree.(type) {
	case string:
		if slices.Contains(avroPrimitives, tree) {
			return &avroType{kind: tree}, nil
		}
		for _, name := range []string{qualify(namespace, tree), tree} {
			if t := names[name]; t != nil {
				return t, nil
			}
		}
		return nil, fmt.Errorf("the type %q is not defined", tree)
	case []any:
		union := &avroType{kind: "union"}
		err := names.parseParts(union, namespace, tree...)
		if slices.ContainsFunc(union.parts, func(t *avroType) bool { return t.kind == "union" }) {
			return nil, errors.New("a union holds a union")
		}
		return union, err
	case map[string]any:
		return names.parseObject(tree, namespace)
	}
	return nil, errors.New("a type is missing")
}

func (names avroNames) parseParts(t *avroType, namespace string, trees ...any) error {
	for _, tree := range trees {
		part, err := names.parse(tree, namespace)
		if err != nil {
			return err
		}
		t.parts = append(t.parts, part)
	}
	return nil
}

func (names avroNames) parseObject(tree map[string]any, namespace string) (*avroType, error) {
	t := &avroType{
		kind: as[string](tree["type"]), logical: as[string](tree["logicalType"]),
		size: asInt(tree["size"]), scale: asInt(tree["scale"]), precision: asInt(tree["precision"]),
	}
	if t.logical == "" {
		t.logical, t.scale, t.precision = connectType(tree)
	}
	switch t.kind {
	case "array":
		return t, names.parseParts(t, namespace, tree["items"])
	case "map":
		return t, names.parseParts(t, namespace, tree["values"])
	case "fixed":
		return t, names.define(t, tree, namespace)
	case "enum":
		for _, symbol := range as[[]any](tree["symbols"]) {
			t.labels = append(t.labels, as[string](symbol))
		}
		return t, names.define(t, tree, namespace)
	case "record", "error":
		if err := names.define(t, tree, namespace); err != nil {
			return nil, err
		}
		var types []any
		for _, field := range as[[]any](tree["fields"]) {
			field := as[map[string]any](field)
			t.labels, types = append(t.labels, as[string](field["name"])), append(types, field["type"])
			t.defaults = append(t.defaults, defaultOf(field))
		}
		return t, names.parseParts(t, t.name[:max(strings.LastIndexByte(t.name, '.'), 0)], types...)
	}
	if slices.Contains(avroPrimitives, t.kind) {
		return t, nil
	}
	return names.parse(tree["type"], namespace)
}

func (names avroNames) define(t *avroType, tree map[string]any, namespace string) error {
	if own, given := tree["namespace"].(string); given {
		namespace = own
	}
	// Each full name repeats its namespace, so a long namespace would take memory once for every type.
	const maxName = 500
	name := as[string](tree["name"])
	t.name = qualify(namespace, name)
	if name == "" || len(t.name) > maxName {
		return fmt.Errorf("a %s needs a full name of 1 to %d bytes", t.kind, maxName)
	}
	names[t.name] = t
	return nil
}

func defaultOf(field map[string]any) *node {
	value, given := field["default"]
	if !given {
		return nil
	}
	document, _ := json.Marshal(value)  // it was read from JSON
	n, _ := parseTree(string(document)) // one that is past a limit counts as none
	return n
}

func qualify(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func asInt(value any) int64 {
	f, _ := as[json.Number](value).Float64()
	return int64(f)
}

// as returns the value if it is a T, and else the zero T.
func as[T any](value any) T {
	t, _ := value.(T)
	return t
}
