package payload

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ehs/ehs/failure/registry"
)

// avroType is what reading needs of a schema. Defaults and the spelling of names
// are not checked, since registries hold schemas that strict parsers refuse.
type avroType struct {
	kind, name, logical string
	size, scale         int64
	// labels are a record's field names or an enum's symbols.
	labels []string
	// parts are a record's fields, a union's branches, or an array's or a map's one item.
	parts []*avroType
}

var avroPrimitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

// avroNames holds the named types by their full names.
type avroNames map[string]*avroType

func compileAvro(schema registry.Schema) (func(*writer, frame) string, error) {
	names := avroNames{}
	var root *avroType
	for _, part := range append(schema.Imports(), registry.Reference{Schema: schema}) {
		var tree any
		err := json.Unmarshal([]byte(part.Text), &tree)
		if err == nil {
			root, err = names.parse(tree, "")
		}
		if err != nil {
			return nil, err
		}
	}
	return root.write, nil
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
		size: int64(as[float64](tree["size"])), scale: int64(as[float64](tree["scale"])),
	}
	if t.logical == "" {
		t.logical, t.scale = connectType(tree)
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

func qualify(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

// as returns the value if it is a T, and else the zero T.
func as[T any](value any) T {
	t, _ := value.(T)
	return t
}
