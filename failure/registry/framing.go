package registry

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/google/uuid"
)

// maxInflated is the most bytes that Unframe makes of a compressed body.
const maxInflated = 32 << 20

// Framing is the way in which a message names its schema. Its value is the message's first byte.
type Framing byte

// The framings.
const (
	ConfluentNumber Framing = 0
	ConfluentGUID   Framing = 1
	Glue            Framing = 3
)

// ID names a schema: by Number under ConfluentNumber, and otherwise by UUID.
type ID struct {
	Framing Framing
	Number  uint32
	UUID    uuid.UUID
}

func (id ID) String() string {
	if id.Framing == ConfluentNumber {
		return fmt.Sprint(id.Number)
	}
	return id.UUID.String()
}

// ErrUnframed means that the bytes do not start with a schema's id.
var ErrUnframed = errors.New("the bytes name no schema")

const (
	gluePlain = 0
	glueZlib  = 5
)

// Frame returns the id followed by the body.
func (id ID) Frame(body []byte) []byte {
	framed := []byte{byte(id.Framing)}
	switch id.Framing {
	case ConfluentNumber:
		return append(binary.BigEndian.AppendUint32(framed, id.Number), body...)
	case Glue:
		framed = append(framed, gluePlain)
	}
	return append(append(framed, id.UUID[:]...), body...)
}

// Unframe undoes Frame, and Glue's compression.
func Unframe(framed []byte) (id ID, body []byte, err error) {
	starts := func(length int, prefix ...byte) bool { return len(framed) >= length && bytes.HasPrefix(framed, prefix) }
	switch {
	case starts(5, byte(ConfluentNumber)):
		return ID{Number: binary.BigEndian.Uint32(framed[1:])}, framed[5:], nil
	case starts(17, byte(ConfluentGUID)):
		return ID{Framing: ConfluentGUID, UUID: uuid.UUID(framed[1:17])}, framed[17:], nil
	case starts(18, byte(Glue), gluePlain):
		return ID{Framing: Glue, UUID: uuid.UUID(framed[2:18])}, framed[18:], nil
	case starts(18, byte(Glue), glueZlib):
		body, err = inflate(framed[18:])
		return ID{Framing: Glue, UUID: uuid.UUID(framed[2:18])}, body, err
	}
	return ID{}, nil, ErrUnframed
}

func inflate(compressed []byte) (body []byte, err error) {
	reader, err := zlib.NewReader(bytes.NewReader(compressed))
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(reader, maxInflated+1))
	}
	if err != nil {
		return nil, fmt.Errorf("the compressed body is damaged: %w", err)
	}
	if len(body) > maxInflated {
		return nil, fmt.Errorf("the compressed body holds more than the limit of %d MiB", maxInflated>>20)
	}
	return body, nil
}
