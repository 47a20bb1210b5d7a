package artemis

import (
	"encoding/binary"
	"errors"

	"github.com/Azure/go-amqp"
)

// encoded is one AMQP value, which starts with its format code. This file only finds where values begin and end;
// go-amqp decodes them one by one, so that a value which it cannot read costs no other.
type encoded []byte

// The format codes that are not scalars.
const (
	codeDescribed                    = 0x00
	codeList0, codeList8, codeList32 = 0x45, 0xc0, 0xd0
	codeMap8, codeMap32              = 0xc1, 0xd1
)

var errMalformed = errors.New("it is not valid AMQP")

// cut splits off the first value. The upper half of a format code tells how to find its size.
func cut(b []byte) (first encoded, rest []byte, _ error) {
	size := 0
	for values := 1; values > 0; {
		if size >= len(b) {
			return nil, nil, errMalformed
		}
		code, after := b[size], b[size+1:]
		size, values = size+1, values-1
		switch category := code >> 4; {
		case code == codeDescribed:
			values += 2
		case category >= 4 && category <= 9:
			size += 1 << (category - 4) >> 1 // 0, 1, 2, 4, 8 or 16
		case category >= 0xa && category%2 == 0 && len(after) >= 1:
			size += 1 + int(after[0])
		case category >= 0xa && len(after) >= 4:
			size += 4 + int(binary.BigEndian.Uint32(after))
		default:
			return nil, nil, errMalformed
		}
	}
	if size > len(b) {
		return nil, nil, errMalformed
	}
	return b[:size], b[size:], nil
}

// cutAll also returns the values before a fault.
func cutAll(b []byte) (all []encoded, _ error) {
	for len(b) > 0 {
		value, rest, err := cut(b)
		if err != nil {
			return all, err
		}
		all, b = append(all, value), rest
	}
	return all, nil
}

// described returns the number of a section or a performative, and its value. Anything else has the number 0.
func (e encoded) described() (byte, encoded) {
	const smallULong, uLong = 0x53, 0x80
	if len(e) < 2 || e[0] != codeDescribed || e[1] != smallULong && e[1] != uLong {
		return 0, nil
	}
	descriptor, value, _ := cut(e[1:])
	return descriptor[len(descriptor)-1], value
}

func (e encoded) isMap() bool  { return e[0] == codeMap8 || e[0] == codeMap32 }
func (e encoded) isList() bool { return e[0] == codeList0 || e[0] == codeList8 || e[0] == codeList32 }
func (e encoded) isTrue() bool { return string(e) == "\x41" || string(e) == "\x56\x01" }

// items returns those of a list, or a map's keys and values in turn. Null has none.
func (e encoded) items() ([]encoded, error) {
	start := map[byte]int{codeNull: 1, codeList0: 1, codeList8: 3, codeMap8: 3, codeList32: 9, codeMap32: 9}[e[0]]
	if start == 0 || start > len(e) {
		return nil, errMalformed
	}
	items, err := cutAll(e[start:])
	if e.isMap() && len(items)%2 != 0 {
		err = errMalformed
	}
	return items, err
}

// decode returns a scalar as go-amqp reads it, which it does only within a message.
func (e encoded) decode() (any, error) {
	var m amqp.Message
	err := m.UnmarshalBinary(append([]byte{codeDescribed, 0x53, sectionValue}, e...))
	return m.Value, err
}

// verbatim returns a value that go-amqp writes as it is.
func (e encoded) verbatim() any { return newVerbatim(amqp.Null{}.Marshal, e) }

// newVerbatim infers the type of go-amqp's buffer, which is internal, from one of its Marshal methods.
func newVerbatim[B appender](_ func(B) error, e encoded) any { return verbatim[B]{e} }

type appender interface{ Append([]byte) }

type verbatim[B appender] struct{ encoded }

func (v verbatim[B]) Marshal(buffer B) error {
	buffer.Append(v.encoded)
	return nil
}
