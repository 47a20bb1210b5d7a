package payload

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/internal/text"
)

var (
	errShort    = errors.New("it ends too early")
	errMismatch = errors.New("its bytes do not fit the schema")
)

func (t *avroType) write(w *writer, f frame) (name string) {
	r := avroReader{w, f.body}
	if t.kind == "bytes" && t.logical == "" { // serializers write these without a length
		r.blob(t, f.body)
		return t.kind
	}
	r.value(t)
	if len(r.rest) > 0 {
		w.fail(fmt.Errorf("it does not end where the schema does, but %d of its bytes later", len(r.rest)))
	}
	if branch, _ := binary.Varint(f.body); t.kind == "union" && w.err == nil {
		t = t.parts[branch]
	}
	return cmp.Or(t.name, t.kind)
}

// avroReader turns Avro into JSON as it reads, so that it holds nothing but the output.
type avroReader struct {
	*writer
	rest []byte
}

func (r *avroReader) take(n int64) []byte {
	if n < 0 || n > int64(len(r.rest)) {
		r.fail(errShort)
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *avroReader) long() int64 {
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		r.fail(errShort)
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *avroReader) littleEndian(size int64) uint64 {
	var b [8]byte
	copy(b[:], r.take(size))
	return binary.LittleEndian.Uint64(b[:])
}

// index reads a number below count.
func (r *avroReader) index(count int) (int64, bool) {
	i := r.long()
	if i < 0 || i >= int64(count) {
		r.fail(errMismatch)
	}
	return i, r.err == nil
}

func (r *avroReader) value(t *avroType) {
	if !r.addSteps(1) {
		return
	}
	switch t.kind {
	case "null":
		r.raw("null")
	case "boolean":
		b := r.littleEndian(1)
		r.raw(strconv.FormatBool(b == 1))
		if b > 1 {
			r.fail(errMismatch)
		}
	case "int", "long":
		r.number(t, r.long())
	case "float":
		writeFloat(r.writer, math.Float32frombits(uint32(r.littleEndian(4)))) //nolint:gosec // four bytes
	case "double":
		writeFloat(r.writer, math.Float64frombits(r.littleEndian(8)))
	case "string":
		r.string(string(r.take(r.long())))
	case "bytes":
		r.blob(t, r.take(r.long()))
	case "fixed":
		r.blob(t, r.take(t.size))
	case "enum":
		if i, ok := r.index(len(t.labels)); ok {
			r.string(t.labels[i])
		}
	case "union":
		if i, ok := r.index(len(t.parts)); ok {
			r.branch(t.parts[i])
		}
	case "array":
		r.nest("[]", func() { r.blocks(t.parts[0], r.item) })
	case "map":
		r.nest("{}", func() { r.blocks(t.parts[0], func() { r.member(string(r.take(r.long()))) }) })
	default:
		r.nest("{}", func() {
			for i := 0; i < len(t.parts) && r.err == nil; i++ {
				r.member(t.labels[i])
				r.value(t.parts[i])
			}
		})
	}
}

func (r *avroReader) branch(t *avroType) {
	if !r.avroJSON || t.kind == "null" {
		r.value(t)
		return
	}
	r.nest("{}", func() {
		r.member(cmp.Or(t.name, t.kind))
		r.value(t)
	})
}

// blockHeader reads how many items follow, and whether their size in bytes is given.
func (r *avroReader) blockHeader() (count int64, sized bool) {
	count = r.long()
	if count < 0 {
		r.long()
		return -count, true
	}
	return count, false
}

func (r *avroReader) blocks(item *avroType, start func()) {
	for count, _ := r.blockHeader(); count != 0 && r.err == nil; count, _ = r.blockHeader() {
		if count < 0 || count > maxSteps {
			r.fail(errTooMany)
		}
		for ; count > 0 && r.err == nil; count-- {
			start()
			r.value(item)
		}
	}
}

const secondsPerDay = 24 * 60 * 60

var (
	ticksPerSecond = map[string]int64{"millis": 1e3, "micros": 1e6, "nanos": 1e9}
	timeLayouts    = map[string]string{"timestamp": instant, "local-timestamp": localTime, "time": timeOfDay}
)

func (r *avroReader) number(t *avroType, n int64) {
	if t.kind == "int" && (n < math.MinInt32 || n > math.MaxInt32) {
		r.fail(errMismatch)
	}
	if r.avroJSON || !r.logicalNumber(t, n) {
		r.int(n)
	}
}

// timeLayout returns the layout of a number that is a time, and unless it is a date, how much of it makes a second.
func (t *avroType) timeLayout() (layout string, ticks int64) {
	if t.logical == "date" && t.kind == "int" {
		return time.DateOnly, 0
	}
	dash := strings.LastIndexByte(t.logical, '-')
	ticks = ticksPerSecond[t.logical[dash+1:]]
	if dash < 0 || ticks == 0 {
		return "", 0
	}
	return timeLayouts[t.logical[:dash]], ticks
}

func (r *avroReader) logicalNumber(t *avroType, n int64) (written bool) {
	layout, ticks := t.timeLayout()
	switch {
	case layout == "", layout == timeOfDay && (n < 0 || n/ticks >= secondsPerDay):
		return false
	case layout == time.DateOnly:
		return r.time(n*secondsPerDay, 0, layout)
	}
	return r.time(n/ticks, n%ticks*(1e9/ticks), layout)
}

func (r *avroReader) blob(t *avroType, b []byte) {
	if r.avroJSON {
		r.latin1(t, b)
	} else if !r.logicalBytes(t, b) {
		r.bytes(b)
	}
}

// latin1 writes a character for each byte, as Avro's JSON does.
func (r *avroReader) latin1(t *avroType, b []byte) {
	if trial := (avroReader{writer: &writer{}}); r.forMasking && !text.Is(b) && !trial.logicalBytes(t, b) {
		r.binary(b)
		return
	}
	var characters strings.Builder
	for _, c := range b {
		characters.WriteRune(rune(c))
	}
	r.string(characters.String())
}

func (r *avroReader) logicalBytes(t *avroType, b []byte) (written bool) {
	switch {
	case t.logical == "decimal":
		return r.decimal(b, t.scale)
	case t.logical == "big-decimal":
		inner := avroReader{&writer{}, b}
		unscaled := inner.take(inner.long())
		scale := inner.long()
		return inner.err == nil && r.decimal(unscaled, scale)
	case t.logical == "uuid" && len(b) == 16:
		r.string(uuid.UUID(b).String())
	case t.logical == "duration" && len(b) == 12:
		months, days, millis := binary.LittleEndian.Uint32(b), binary.LittleEndian.Uint32(b[4:]), binary.LittleEndian.Uint32(b[8:])
		r.string(fmt.Sprintf("P%dM%dDT%d.%03dS", months, days, millis/1000, millis%1000))
	default:
		return false
	}
	return true
}
