package payload

import (
	"encoding/binary"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
)

func (e *avroEditor) scalar(out []byte, t *avroType, old, n *node) ([]byte, error) {
	switch t.kind {
	case "null":
		if n.kind != nullNode {
			return nil, expected("null")
		}
		return out, nil
	case "boolean":
		b, err := n.boolean()
		return append(out, b), err
	case "int", "long":
		i, err := e.number(t, old, n)
		return binary.AppendVarint(out, i), err
	case "float":
		f, err := e.float(n, 32)
		return binary.LittleEndian.AppendUint32(out, math.Float32bits(float32(f))), err
	case "double":
		f, err := e.float(n, 64)
		return binary.LittleEndian.AppendUint64(out, math.Float64bits(f)), err
	case "string":
		s, err := n.string()
		if t.logical == "uuid" && !e.inDefault {
			_, err = parseUUID(n)
		}
		return appendSized(out, []byte(s)), err
	case "enum":
		i := slices.Index(t.labels, n.text)
		if n.kind != stringNode || i < 0 {
			return nil, expectedSymbol(len(t.labels), func(i int) string { return t.labels[i] })
		}
		return binary.AppendVarint(out, int64(i)), nil
	}
	b, err := e.blob(t, old, n)
	switch {
	case err != nil:
		return nil, err
	case t.kind == "bytes":
		return appendSized(out, b), nil
	case int64(len(b)) != t.size:
		return nil, expected("a value that takes exactly %d bytes", t.size)
	}
	return append(out, b...), nil
}

func (e *avroEditor) float(n *node, bits int) (float64, error) {
	if e.inDefault && n.kind == numberNode { // a schema may give more digits than the float has
		return strconv.ParseFloat(n.text, bits)
	}
	return n.float(bits)
}

// number takes a time as a number only where the stored one is shown so, since its unit is easily mistaken.
func (e *avroEditor) number(t *avroType, old, n *node) (int64, error) {
	bits := 64
	if t.kind == "int" {
		bits = 32
	}
	layout, ticks := t.timeLayout()
	if layout == "" || e.inDefault || old.is(numberNode) && n.is(numberNode) {
		return n.signed(bits)
	}
	at, err := n.time(layout)
	if err != nil || layout == time.DateOnly {
		return at.Unix() / secondsPerDay, err
	}
	nanos, tick := int64(at.Nanosecond()), 1e9/ticks
	if nanos%tick != 0 {
		return 0, expected("a time in whole steps of %v", time.Duration(tick))
	}
	count := big.NewInt(at.Unix())
	count.Add(count.Mul(count, big.NewInt(ticks)), big.NewInt(nanos/tick))
	i, err := leaf(numberNode, count.String()).signed(bits)
	if err != nil {
		return 0, expected("a time in the range of %s", t.logical)
	}
	return i, nil
}

// blob returns the content of bytes or of a fixed.
func (e *avroEditor) blob(t *avroType, old, n *node) ([]byte, error) {
	if e.inDefault {
		return defaultBytes(n)
	}
	var stored []byte
	if old != nil {
		r := avroReader{&writer{}, e.stored[old.start:old.end]}
		if t.kind == "bytes" {
			r.long()
		}
		stored = r.rest
	}
	b, isLogical, err := logicalBytes(t, n)
	shownAsBytes := old != nil && !(&avroReader{writer: &writer{}}).logicalBytes(t, stored)
	if !isLogical || err != nil && shownAsBytes {
		return n.bytes(old, stored)
	}
	return b, err
}

// defaultBytes reads a byte for each character, as Avro's JSON has them.
func defaultBytes(n *node) (b []byte, err error) {
	s, err := n.string()
	for _, r := range s {
		if r > math.MaxUint8 {
			return nil, expected("bytes")
		}
		b = append(b, byte(r)) //nolint:gosec // checked above
	}
	return b, err
}

func logicalBytes(t *avroType, n *node) (_ []byte, isLogical bool, _ error) {
	holds := func(size int64) bool { return t.kind == "bytes" || t.size == size }
	switch {
	case t.logical == "decimal" && t.size <= maxDecimal:
		i, err := n.decimal(t.scale, t.precision)
		if err != nil {
			return nil, true, err
		}
		return twosComplement(i, t.size), true, nil
	case t.logical == "big-decimal":
		if n.kind != numberNode {
			return nil, true, expected("a number")
		}
		i, err := n.decimal(n.places(), 0)
		if err != nil {
			return nil, true, err
		}
		return binary.AppendVarint(appendSized(nil, twosComplement(i, 0)), n.places()), true, nil
	case t.logical == "uuid" && holds(16):
		id, err := parseUUID(n)
		return id[:], true, err
	case t.logical == "duration" && holds(12):
		b, err := parseAvroDuration(n)
		return b, true, err
	}
	return nil, false, nil
}

func parseUUID(n *node) (uuid.UUID, error) {
	const length = 36 // Parse also takes forms that consumers do not
	id, err := uuid.Parse(n.text)
	if err != nil || len(n.text) != length {
		return id, expected("a UUID")
	}
	return id, nil
}

var avroDuration = regexp.MustCompile(`^P(\d+)M(\d+)DT(\d+)(?:\.(\d{1,3}))?S$`)

func parseAvroDuration(n *node) (b []byte, err error) {
	parts := avroDuration.FindStringSubmatch(n.text)
	if parts == nil {
		return nil, expected("a duration as P<months>M<days>DT<seconds>S, with at most 3 decimal places")
	}
	millis := parts[3] + (parts[4] + "000")[:3]
	for _, part := range []string{parts[1], parts[2], millis} {
		i, err := strconv.ParseUint(part, 10, 32)
		if err != nil {
			return nil, expected("a duration whose months, days and milliseconds each fit 32 bits")
		}
		b = binary.LittleEndian.AppendUint32(b, uint32(i))
	}
	return b, nil
}
