package gormstore

import (
	"cmp"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"
)

func (s *store) readErrors(db, selected *gorm.DB, limit int) ([]errorRow, error) {
	if s.dialect.Records {
		return readRecords[errorRow](db, selected, limit)
	}
	return readRows[errorRow](selected)
}

// readRecords is readRows for a dialect with Records. Each row comes as one value, since the driver's cost is for each value.
func readRecords[Row any](db, selected *gorm.DB, limit int) ([]Row, error) {
	var row Row
	var names []string
	var fields []any
	for field, value := range reflect.ValueOf(&row).Elem().Fields() {
		names, fields = append(names, selectedAs(columnName(field))), append(fields, value.Addr().Interface())
	}
	if selected.Error != nil {
		return nil, selected.Error
	}
	rows, err := db.Raw("SELECT record_send(found) FROM (?) AS found", selected.Select(strings.Join(names, ", "))).Rows()
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	var all []Row
	limit = min(cmp.Or(limit, rowsPerStatement), 4*rowsPerStatement)
	for record := (sql.RawBytes{}); rows.Next(); {
		if err := rows.Scan(&record); err != nil {
			return nil, err
		}
		if err := decodeRecord(record, fields); err != nil {
			return nil, err
		}
		if len(all) == 16 { // most reads find a few rows, or a whole batch
			all = slices.Grow(all, max(limit-len(all), 0))
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

var errRecord = errors.New("the database has sent a row in an unknown form")

// decodeRecord reads PostgreSQL's binary form of a row: the number of fields, and for each its type, its length or -1, and its value.
func decodeRecord(record []byte, fields []any) error {
	if len(record) < 4 || int(binary.BigEndian.Uint32(record)) != len(fields) {
		return errRecord
	}
	record = record[4:]
	for _, field := range fields {
		if len(record) < 8 {
			return errRecord
		}
		size := integer(record[4:8])
		if record = record[8:]; size > int64(len(record)) {
			return errRecord
		}
		var value []byte
		if size >= 0 {
			value, record = record[:size], record[size:]
		}
		if err := decodeField(field, value); err != nil {
			return err
		}
	}
	return nil
}

// decodeField takes nil for NULL, and keeps no part of the value.
func decodeField(field any, value []byte) error {
	switch v := field.(type) {
	case *id:
		*v = id{}
		copy(v[:], value)
	case *instant:
		if *v = (instant{}); value != nil {
			*v = instant(time.UnixMicro(integer(value)).UTC())
		}
	case *int64:
		*v = integer(value)
	case *int:
		*v = int(integer(value))
	case *small:
		*v = small(integer(value))
	case *int32:
		*v = int32(integer(value)) //nolint:gosec // its column has 32 bits
	case *bool:
		*v = integer(value) != 0
	case *string:
		setText(v, value)
	case *nullableText:
		setText(v, value)
	case *list:
		return v.Scan(value)
	default:
		return fmt.Errorf("a record has no form for %T", field)
	}
	return nil
}

// setText keeps the text of the row before if that is the same, as most are.
func setText[T ~string](text *T, value []byte) {
	if string(*text) != string(value) {
		*text = T(value)
	}
}

// integer reads a signed number of any size up to 64 bits.
func integer(bigEndian []byte) (n int64) {
	if len(bigEndian) > 0 && bigEndian[0] >= 0x80 {
		n = -1
	}
	for _, b := range bigEndian {
		n = n<<8 | int64(b)
	}
	return n
}
