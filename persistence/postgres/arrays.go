package postgres

import (
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/ehs/ehs/persistence/internal/gormstore"
)

// arrays sends each column as one parameter, so that a statement is as short for many rows as for one.
// Unlike COPY, such a statement can skip duplicates.
func arrays(columns []gormstore.Column) clause.Expr {
	var selected []string
	var parameters []any
	for i, c := range columns {
		if i > 0 && isConstant(c) { // as most are; the first gives the number of rows
			selected, parameters = append(selected, "CAST(? AS "+c.Type+") AS "+c.Name), append(parameters, parameter(c.Values[0]))
			continue
		}
		for j, value := range c.Values {
			c.Values[j] = parameter(value)
		}
		selected = append(selected, "unnest(CAST(? AS "+c.Type+"[])) AS "+c.Name)
		dimensions := []pgtype.ArrayDimension{{Length: int32(len(c.Values)), LowerBound: 1}} //nolint:gosec // a few hundred rows at most
		parameters = append(parameters, pgtype.Array[any]{Elements: c.Values, Dims: dimensions, Valid: true})
	}
	return gorm.Expr("SELECT "+strings.Join(selected, ", "), parameters...)
}

// isConstant is false for a few rows, where another form of the statement would cost more than it saves.
func isConstant(c gormstore.Column) bool {
	const few = 16
	return len(c.Values) > few && c.Type != "bytea" && !slices.ContainsFunc(c.Values, func(value any) bool { return value != c.Values[0] })
}

func parameter(value any) any {
	if id, isID := value.(uuid.UUID); isID {
		return pgtype.UUID{Bytes: id, Valid: true} // or pgx would convert it to text first
	}
	return value
}
