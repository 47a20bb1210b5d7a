package gormstore

import (
	"database/sql/driver"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"
)

// Column is one column of the rows that are passed to a statement as parameters.
type Column struct {
	// Type is uuid, bigint, boolean, text or bytea.
	Name, Type string
	// Values are nil or, to suit the type, a uuid.UUID, a number, a bool, a string or a []byte.
	Values []any
}

var columnTypes = map[reflect.Type]string{
	reflect.TypeFor[id](): "uuid", reflect.TypeFor[bool](): "boolean",
	reflect.TypeFor[string](): "text", reflect.TypeFor[nullableText](): "text",
	reflect.TypeFor[blob](): "bytea", reflect.TypeFor[list](): "bytea",
	reflect.TypeFor[instant](): "bigint", reflect.TypeFor[int](): "bigint",
	reflect.TypeFor[int32](): "bigint", reflect.TypeFor[int64](): "bigint", reflect.TypeFor[small](): "bigint",
}

// columnsOf returns the rows' fields under their column names: those that are named, or else all.
func columnsOf[Row any](rows []Row, names ...string) (columns []Column) {
	all := reflect.ValueOf(rows)
	for field := range reflect.TypeFor[Row]().Fields() {
		c := Column{Name: columnName(field), Type: columnTypes[field.Type]}
		if len(names) > 0 && !slices.Contains(names, c.Name) {
			continue
		}
		c.Values = make([]any, len(rows))
		for i := range rows {
			c.Values[i] = columnValue(all.Index(i).Field(field.Index[0]))
		}
		columns = append(columns, c)
	}
	return columns
}

// namesOfColumns has them by their fields' names, since gorm takes long to work one out.
var namesOfColumns sync.Map

func columnName(field reflect.StructField) string {
	name, known := namesOfColumns.Load(field.Name)
	if !known {
		name = schema.NamingStrategy{}.ColumnName("", field.Name)
		namesOfColumns.Store(field.Name, name)
	}
	return name.(string)
}

// readRows is gorm's Find without its reflection on every value, which costs more than the rest of reading a wide row.
func readRows[Row any](selected *gorm.DB) (all []Row, _ error) {
	var row Row
	var names []string
	var targets []any
	for field, value := range reflect.ValueOf(&row).Elem().Fields() {
		names, targets = append(names, selectedAs(columnName(field))), append(targets, value.Addr().Interface())
	}
	if selected.Error != nil {
		return nil, selected.Error
	}
	rows, err := selected.Select(strings.Join(names, ", ")).Rows()
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

func columnValue(field reflect.Value) (value any) {
	switch v := field.Addr().Interface().(type) {
	case *id:
		if *v != (id{}) {
			value = uuid.UUID(*v)
		}
	case *string:
		value = *v
	case driver.Valuer:
		value, _ = v.Value() // ours never fail
	default:
		value = field.Interface()
	}
	return value
}

// idRows selects the ids as the column "value".
func (s *store) idRows(ids []uuid.UUID) clause.Expr {
	return s.dialect.Rows([]Column{{"value", "uuid", convert(ids, func(one uuid.UUID) any { return one })}})
}

// insertStatement returns the statement that inserts the rows, up to its ON CONFLICT.
func insertStatement[Row any](s *store, table clause.Table, rows []Row) clause.Expr {
	columns := columnsOf(rows)
	names := strings.Join(convert(columns, func(c Column) string { return c.Name }), ", ")
	// Without the WHERE, SQLite takes ON for part of a join.
	return gorm.Expr("INSERT INTO ? ("+names+") SELECT * FROM (?) AS new WHERE true", table, s.dialect.Rows(columns))
}

// insert adds the rows, deals with each that breaks a unique index as onConflict says, and returns the number of rows written.
func insert[Row any](s *store, tx *gorm.DB, table clause.Table, rows []Row, onConflict string) (n int, _ error) {
	for chunk := range slices.Chunk(rows, rowsPerStatement) {
		result := tx.Exec("? "+onConflict, insertStatement(s, table, chunk))
		if result.Error != nil {
			return 0, result.Error
		}
		n += int(result.RowsAffected)
	}
	return n, nil
}

const skipDuplicates = "ON CONFLICT DO NOTHING"
