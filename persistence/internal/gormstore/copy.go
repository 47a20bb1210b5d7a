package gormstore

import (
	"encoding/binary"
	"reflect"
	"strings"
	"sync"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// copier adds rows with the dialect's Copy, on the connection of the present transaction. It cannot skip duplicates.
type copier func(statement string, rows []byte) error

// copyBuffers spares the garbage collector a copy of every batch.
var copyBuffers = sync.Pool{New: func() any { return new([]byte) }}

// copyRows writes PostgreSQL's binary format, in which a field's type has to be exactly its column's.
func copyRows[From, Row any](tx *gorm.DB, send copier, table clause.Table, items []From, newRow func(From) Row) error {
	const signature, keptBuffer = "PGCOPY\n\xff\r\n\x00", 2 << 20
	var row Row
	var names []string
	var fields []any
	for field, value := range reflect.ValueOf(&row).Elem().Fields() {
		names, fields = append(names, columnName(field)), append(fields, value.Addr().Interface())
	}
	buffer := copyBuffers.Get().(*[]byte)
	b := append(append((*buffer)[:0], signature...), make([]byte, 8)...) // no flags, and no extension
	for _, item := range items {
		row = newRow(item)
		b = binary.BigEndian.AppendUint16(b, uint16(len(fields))) //nolint:gosec // fewer than a hundred
		for _, field := range fields {
			b = appendField(b, field)
		}
	}
	b = append(b, 0xff, 0xff)
	err := send("COPY "+tx.Statement.Quote(table)+" ("+strings.Join(names, ", ")+") FROM STDIN (FORMAT binary)", b)
	if cap(b) <= keptBuffer {
		*buffer = b
		copyBuffers.Put(buffer)
	}
	return err
}

// appendField appends a length, which is -1 for NULL, and the value.
//
//nolint:gosec // the conversions keep the bits
func appendField(b []byte, field any) []byte {
	start, null := len(b), false
	b = append(b, 0xff, 0xff, 0xff, 0xff)
	switch v := field.(type) {
	case *id:
		b, null = append(b, v[:]...), *v == id{}
	case *instant:
		b, null = binary.BigEndian.AppendUint64(b, uint64(time.Time(*v).UnixMicro())), time.Time(*v).IsZero()
	case *int64:
		b = binary.BigEndian.AppendUint64(b, uint64(*v))
	case *small:
		b = binary.BigEndian.AppendUint32(b, uint32(*v))
	case *int:
		b = binary.BigEndian.AppendUint64(b, uint64(*v))
	case *int32:
		b = binary.BigEndian.AppendUint32(b, uint32(*v))
	case *bool:
		if b = append(b, 0); *v {
			b[len(b)-1] = 1
		}
	case *string:
		b = append(b, *v...)
	case *nullableText:
		b, null = append(b, *v...), *v == ""
	case *blob:
		b, null = append(b, *v...), *v == nil
	case *list:
		b, null = v.appendTo(b), len(*v) == 0
	default:
		panic("COPY has no format for " + reflect.TypeOf(field).String())
	}
	if null {
		return b[:start+4]
	}
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
	return b
}
