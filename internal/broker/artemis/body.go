package artemis

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/Azure/go-amqp"
)

// The types of body. An ObjectMessage is bytes with a content type, and is never deserialized. The last three are stored as JSON.
const (
	bodyNone, bodyText, bodyBytes = "none", "text", "bytes"
	bodyMap, bodyStream           = "map", "stream"
	// bodyValue is any other value, which only an AMQP client sends.
	bodyValue = "value"
)

// maxNesting is how deep maps and lists are taken apart.
const maxNesting = 32

// readBody returns the value to store for the body's sections, and notes their types.
func readBody(sections []encoded, t *types) ([]byte, error) {
	if len(sections) == 0 {
		t.Body = bodyNone
		return nil, nil
	}
	section, value := sections[0].described()
	if section == sectionData {
		return joinData(sections, t)
	}
	kind, written := value.text()
	switch {
	case len(sections) > 1:
		return nil, errors.New("its body has several sequences")
	case section == sectionSequence && !value.isList():
		return nil, errMalformed
	case section == sectionSequence:
		t.Body = bodyStream
	case kind == typeString || kind == typeNull:
		t.Body = bodyText
		return written, nil
	case value.isMap():
		t.Body = bodyMap
	default:
		t.Body = bodyValue
	}
	var document any
	document, t.Fields = toJSON(value, maxNesting)
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(document)
	return bytes.TrimSpace(out.Bytes()), err
}

func joinData(sections []encoded, t *types) ([]byte, error) {
	t.Body = bodyBytes
	joined := []byte{}
	for _, section := range sections {
		switch code, data := section.described(); {
		case code != sectionData || typeByCode[data[0]] != typeBytes:
			return nil, errMalformed
		case data[0] == 0xa0:
			joined = append(joined, data[2:]...)
		default:
			joined = append(joined, data[5:]...)
		}
	}
	return joined, nil
}

// toJSON returns a value for package json, and its types in the same shape.
func toJSON(e encoded, depth int) (value, types any) {
	if items, err := e.items(); err == nil && depth > 0 && e.isList() {
		values, types := make([]any, len(items)), make([]any, len(items))
		for i, item := range items {
			values[i], types[i] = toJSON(item, depth-1)
		}
		return values, types
	} else if fields, named := e.fields(); named && depth > 0 && e.isMap() {
		values, types := map[string]any{}, map[string]any{}
		for name, field := range fields {
			values[name], types[name] = toJSON(field, depth-1)
		}
		return values, types
	}
	switch kind, written := e.text(); {
	case written == nil:
		return nil, kind
	case kind == typeBytes || kind == typeAMQP:
		return written, kind
	case kind != typeString && kind != "symbol" && kind != "char" && json.Valid(written):
		return json.RawMessage(written), kind
	default:
		return string(written), kind
	}
}

// fields returns a map's values by name. It reports false unless each key is a text of its own.
func (e encoded) fields() (map[string]encoded, bool) {
	items, err := e.items()
	fields := map[string]encoded{}
	for i := 0; err == nil && !e.isList() && i < len(items); i += 2 {
		if kind, name := items[i].text(); kind == typeString || kind == "symbol" {
			fields[string(name)] = items[i+1]
		}
	}
	return fields, err == nil && 2*len(fields) == len(items)
}

// writeBody undoes readBody. A value without a type, as after an edit, is text if it can be.
func writeBody(m *amqp.Message, value []byte, t types) error {
	switch {
	case t.Body == bodyBytes || (t.Body == "" || t.Body == bodyNone) && !utf8.Valid(value):
		m.Data = [][]byte{value}
	case t.Body == bodyMap || t.Body == bodyStream || t.Body == bodyValue:
		return writeJSON(m, value, t)
	case t.Body == bodyNone && value == nil:
	case value == nil:
		m.Value = amqp.Null{}
	case utf8.Valid(value):
		m.Value = string(value)
	default:
		return errors.New("the body of a TextMessage must be UTF-8")
	}
	return nil
}

func writeJSON(m *amqp.Message, value []byte, t types) error {
	var document any
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	if !json.Valid(value) || decoder.Decode(&document) != nil {
		return fmt.Errorf("a %s body must be JSON", t.Body)
	}
	body, err := fromJSON(document, t.Fields, "")
	list, isList := body.([]any)
	_, isMap := body.(map[string]any)
	switch {
	case err != nil:
		return err
	case t.Body == bodyStream && !isList:
		return errors.New("a stream body must be a JSON array")
	case t.Body == bodyMap && !isMap && t.Fields != typeAMQP:
		return errors.New("a map body must be a JSON object")
	case t.Body == bodyStream:
		m.Sequence = [][]any{list}
	default:
		m.Value = body
	}
	return nil
}

// checkShape refuses an edit after which a value could get a wrong type, since types are known only by name or position.
// It also refuses a new nested value, which the broker would accept and then fail to deliver to its own JMS client.
func checkShape(value, types any, path string) error {
	const remedy = "change the property " + headerTypes + " to match"
	fields, isMap := value.(map[string]any)
	items, isList := value.([]any)
	fieldTypes, wasMap := types.(map[string]any)
	itemTypes, wasList := types.([]any)
	switch {
	case path != "" && (isMap && !wasMap || isList && !wasList):
		return fmt.Errorf("the field %s: a JMS body cannot hold an object or an array", path)
	case isList && wasList && len(items) != len(itemTypes):
		return fmt.Errorf("the array at %s has %d items, and types for %d: %s", cmp.Or(path, "/"), len(items), len(itemTypes), remedy)
	}
	hasNew := slices.ContainsFunc(slices.Collect(maps.Keys(fields)), func(name string) bool { return fieldTypes[name] == nil })
	for name, kind := range fieldTypes {
		toldByJSON := kind == typeString || kind == typeNull || kind == "boolean" || kind == "long"
		if _, stays := fields[name]; hasNew && !stays && !toldByJSON {
			return fmt.Errorf("the field %s/%s is gone and another is new, which would not get its type: %s", path, name, remedy)
		}
	}
	return nil
}

// fromJSON undoes toJSON. A field that an edit has added is a string, a boolean, a long or a double.
func fromJSON(value, types any, path string) (_ any, err error) {
	if err := checkShape(value, types, path); err != nil {
		return nil, err
	}
	kind, _ := types.(string)
	kind = strings.TrimPrefix(kind, typeNull)
	switch v := value.(type) {
	case map[string]any:
		fieldTypes, _ := types.(map[string]any)
		for name, field := range v {
			if v[name], err = fromJSON(field, fieldTypes[name], path+"/"+name); err != nil {
				return nil, err
			}
		}
		return v, nil
	case []any:
		itemTypes, _ := types.([]any)
		itemTypes = append(itemTypes, make([]any, len(v))...)
		for i, item := range v {
			if v[i], err = fromJSON(item, itemTypes[i], fmt.Sprint(path, "/", i)); err != nil {
				return nil, err
			}
		}
		return v, nil
	case nil:
		return nil, nil
	case bool:
		kind = cmp.Or(kind, "boolean")
	case json.Number:
		if _, err := strconv.ParseInt(string(v), 10, 64); err == nil {
			kind = cmp.Or(kind, "long")
		}
		kind = cmp.Or(kind, "double")
	}
	written := fmt.Append([]byte{}, value)
	if kind == typeBytes || kind == typeAMQP {
		if written, err = base64.StdEncoding.AppendDecode([]byte{}, written); err != nil {
			return nil, fmt.Errorf("the field %s: its value is not base64", path)
		}
	}
	if value, err = parseScalar(cmp.Or(kind, typeString), written); err != nil {
		return nil, fmt.Errorf("the field %s: %w", path, err)
	}
	return value, nil
}
