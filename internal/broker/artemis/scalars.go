package artemis

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/Azure/go-amqp"
	"github.com/google/uuid"

	"github.com/ehs/ehs/internal/text"
)

// A scalar is stored as text, so that it can be searched, masked and edited. Its type is stored apart, under these names.
const (
	typeNull, typeString, typeBytes = "null", "string", "bytes"
	// typeAMQP is any other value, as it is encoded.
	typeAMQP = "amqp"

	codeNull, codeChar = 0x40, 0x73
)

var typeByCode = map[byte]string{
	codeNull: typeNull, 0x41: "boolean", 0x42: "boolean", 0x56: "boolean",
	0x51: "byte", 0x61: "short", 0x54: "int", 0x71: "int", 0x55: "long", 0x81: "long",
	0x50: "ubyte", 0x60: "ushort", 0x43: "uint", 0x52: "uint", 0x70: "uint", 0x44: "ulong", 0x53: "ulong", 0x80: "ulong",
	0x72: "float", 0x82: "double", codeChar: "char", 0x83: "timestamp", 0x98: "uuid",
	0xa0: typeBytes, 0xb0: typeBytes, 0xa1: typeString, 0xb1: typeString, 0xa3: "symbol", 0xb3: "symbol",
}

// text returns a value's type and its text, which is nil for null.
func (e encoded) text() (kind string, _ []byte) {
	switch kind = typeByCode[e[0]]; kind {
	case "":
		return typeAMQP, e
	case "char":
		if r := rune(binary.BigEndian.Uint32(e[1:])); utf8.ValidRune(r) { //nolint:gosec // checked here
			return kind, []byte(string(r))
		}
		return typeAMQP, e
	}
	value, err := e.decode()
	var written []byte
	switch v := value.(type) {
	case nil:
	case []byte:
		written = append([]byte{}, v...)
	case time.Time:
		written, err = v.UTC().MarshalText()
	default:
		written = fmt.Append([]byte{}, v)
	}
	if err != nil || kind != typeBytes && !utf8.Valid(written) {
		return typeAMQP, e
	}
	return kind, written
}

// parseScalar undoes text, and returns a value for go-amqp to write. A value that was null and has been edited is a string.
func parseScalar(kind string, written []byte) (any, error) {
	if written == nil {
		return nil, nil
	}
	value, err := parseAs(kind, written)
	if err != nil {
		// The value is left out, since it may be masked for whoever reads the refusal.
		return nil, fmt.Errorf("its value is no %s", kind)
	}
	return value, nil
}

var errOtherType = errors.New("another type")

func parseAs(kind string, written []byte) (any, error) {
	s, trimmed := string(written), strings.TrimSpace(string(written))
	switch kind {
	case typeBytes:
		return written, nil
	case typeAMQP:
		if value, rest, err := cut(written); err == nil && len(rest) == 0 {
			return value.verbatim(), nil
		}
	case typeString, typeNull:
		if utf8.Valid(written) {
			return s, nil
		}
	case "symbol":
		return amqp.Symbol(s), nil
	case "char":
		if r, size := utf8.DecodeRune(written); size > 0 && s == string(r) {
			return encoded(binary.BigEndian.AppendUint32([]byte{codeChar}, uint32(r))).verbatim(), nil //nolint:gosec // a valid rune
		}
	case "boolean":
		return text.Bool(trimmed)
	case "float":
		f, err := strconv.ParseFloat(trimmed, 32)
		return float32(f), err
	case "double":
		return strconv.ParseFloat(trimmed, 64)
	case "timestamp":
		return time.Parse(time.RFC3339Nano, trimmed)
	case "uuid":
		id, err := uuid.Parse(trimmed)
		return amqp.UUID(id), err
	}
	if parse, known := integerTypes[kind]; known && trimmed != "null" {
		return parse([]byte(trimmed))
	}
	return nil, errOtherType
}

var integerTypes = map[string]func([]byte) (any, error){
	"byte": integer[int8], "short": integer[int16], "int": integer[int32], "long": integer[int64],
	"ubyte": integer[uint8], "ushort": integer[uint16], "uint": integer[uint32], "ulong": integer[uint64],
}

func integer[T any](decimal []byte) (any, error) {
	var n T
	err := json.Unmarshal(decimal, &n)
	return n, err
}
