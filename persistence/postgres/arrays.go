package postgres

import (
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
	for _, c := range columns {
		for i, value := range c.Values {
			if id, isID := value.(uuid.UUID); isID {
				c.Values[i] = pgtype.UUID{Bytes: id, Valid: true} // or pgx would convert it to text first
			}
		}
		selected = append(selected, "unnest(CAST(? AS "+c.Type+"[])) AS "+c.Name)
		dimensions := []pgtype.ArrayDimension{{Length: int32(len(c.Values)), LowerBound: 1}} //nolint:gosec // a few hundred rows at most
		parameters = append(parameters, pgtype.Array[any]{Elements: c.Values, Dims: dimensions, Valid: true})
	}
	return gorm.Expr("SELECT "+strings.Join(selected, ", "), parameters...)
}
