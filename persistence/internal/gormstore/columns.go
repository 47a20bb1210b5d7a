package gormstore

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
)

// id is a UUID whose zero is NULL.
type id uuid.UUID

func (id) GormDataType() string { return "string" }

func (i id) Value() (driver.Value, error) {
	if i == (id{}) {
		return nil, nil
	}
	return uuid.UUID(i).String(), nil
}

func (i *id) Scan(value any) error {
	*i = id{}
	return (*uuid.UUID)(i).Scan(value)
}

// instant is a time in microseconds, which both databases compare and divide alike. Its zero is NULL.
type instant time.Time

func (instant) GormDataType() string { return "int" }

func (t instant) Value() (driver.Value, error) {
	if time.Time(t).IsZero() {
		return nil, nil
	}
	return time.Time(t).UnixMicro(), nil
}

func (t *instant) Scan(value any) error {
	switch micros := value.(type) {
	case nil:
		*t = instant{}
	case int64:
		*t = instant(time.UnixMicro(micros).UTC())
	default:
		return fmt.Errorf("a time is stored as %T", value)
	}
	return nil
}

// small is a number in a column of 32 bits.
type small int

func (n small) Value() (driver.Value, error) { return int64(n), nil }

// nullableText is a text whose zero is NULL, so that an index can leave it out.
type nullableText string

func (nullableText) GormDataType() string { return "string" }

func (w nullableText) Value() (driver.Value, error) {
	return sql.NullString{String: string(w), Valid: w != ""}.Value()
}

func (w *nullableText) Scan(value any) error {
	var s sql.NullString
	err := s.Scan(value)
	*w = nullableText(s.String)
	return err
}

// blob keeps null and empty apart.
type blob []byte

func (blob) GormDataType() string { return "bytes" }

func (b blob) Value() (driver.Value, error) {
	if b == nil {
		return nil, nil
	}
	return []byte(b), nil
}

func (b *blob) Scan(value any) error {
	*b = nil
	if raw, ok := value.([]byte); ok {
		*b = append(blob{}, raw...)
	}
	return nil
}

// list is a sequence of byte strings in one column: each is its length plus one as an
// unsigned varint, or 0 for null, then its bytes.
type list [][]byte

func (list) GormDataType() string { return "bytes" }

func (l list) Value() (driver.Value, error) {
	if len(l) == 0 {
		return nil, nil
	}
	size := 0
	for _, item := range l {
		size += len(item) + binary.MaxVarintLen32
	}
	return l.appendTo(make([]byte, 0, size)), nil
}

func (l list) appendTo(packed []byte) []byte {
	for _, item := range l {
		if item == nil {
			packed = append(packed, 0)
		} else {
			packed = append(binary.AppendUvarint(packed, uint64(len(item))+1), item...)
		}
	}
	return packed
}

func (l *list) Scan(value any) error {
	*l = nil
	packed, _ := value.([]byte)
	for len(packed) > 0 {
		size, n := binary.Uvarint(packed)
		if n <= 0 || size > uint64(len(packed[n:]))+1 {
			return errors.New("a stored list is damaged")
		}
		packed = packed[n:]
		var item []byte
		if size > 0 {
			item, packed = bytes.Clone(packed[:size-1]), packed[size-1:]
		}
		*l = append(*l, item)
	}
	return nil
}

func listOf(texts []string) list {
	return convert(texts, func(s string) []byte { return []byte(s) })
}

func (l list) texts() []string { return convert(l, func(b []byte) string { return string(b) }) }

func convert[From, To any](items []From, f func(From) To) []To {
	if len(items) == 0 {
		return nil
	}
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = f(item)
	}
	return converted
}
