package gormstore

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// fields lists what a table can be asked about. Each field is named as its column.
type fields []p.Field

var (
	errorFields = fields{
		p.ID, p.State, p.Service, p.Code, p.MessageType, p.Cluster, p.Topic, p.GroupID, p.FirstID,
		p.FailedAt, p.CreatedAt, p.DueAt, p.ResolvedAt,
	}
	groupFields = fields{p.ID, p.Service, p.Code, p.MessageType, p.CreatedAt}
	auditFields = fields{p.ID, p.ErrorID}
)

// column returns the field's column, or makes the statement fail.
func (f fields) column(db *gorm.DB, field p.Field) string {
	if !slices.Contains(f, field) {
		_ = db.AddError(fmt.Errorf("field %q: %w", field, errors.ErrUnsupported))
		return "NULL"
	}
	return string(field)
}

func (f fields) where(db *gorm.DB, filter p.Filter) *gorm.DB {
	for _, c := range filter {
		column, values := f.column(db, c.Field), convert(c.Values, parameter)
		switch {
		case c.Operator == p.OneOf:
			db = db.Where(column+" IN ?", values)
		case c.Operator == p.AtLeast && len(values) == 1:
			db = db.Where(column+" >= ?", values[0])
		case c.Operator == p.AtMost && len(values) == 1:
			db = db.Where(column+" <= ?", values[0])
		default:
			_ = db.AddError(fmt.Errorf("operator %q with %d values: %w", c.Operator, len(values), errors.ErrUnsupported))
		}
	}
	return db
}

func (f fields) query(db *gorm.DB, query p.Query) *gorm.DB {
	db = f.where(db, query.Filter)
	direction := " ASC"
	if query.Descending {
		direction = " DESC"
	}
	for _, field := range slices.Compact([]p.Field{cmp.Or(query.OrderBy, p.ID), p.ID}) {
		db = db.Order(f.column(db, field) + direction)
	}
	if query.Limit > 0 {
		db = db.Limit(query.Limit)
	}
	return db
}

func parameter(value any) any {
	switch v := value.(type) {
	case time.Time:
		return instant(v)
	case errorstate.State:
		return string(v)
	}
	return value
}
