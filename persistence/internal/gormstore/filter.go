package gormstore

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// selection builds a statement on one table. An unknown field or comparison makes the statement fail.
type selection struct {
	*gorm.DB
	// fields are named as their columns, unless they are derived.
	fields  []p.Field
	derived map[p.Field]string
	store   *store
}

func (s *store) from(db *gorm.DB, table clause.Table) selection {
	from := selection{DB: db.Table(table.Name), store: s}
	switch table {
	case s.errors:
		from.fields = []p.Field{
			p.ID, p.State, p.Service, p.Code, p.MessageType, p.Cluster, p.Topic, p.GroupID, p.TaskID, p.FirstID, p.FirstOffset,
			p.MessageID, p.TraceID, p.RecordKey, p.MergedFrom, p.RuleID,
			p.Message, p.Description, p.ClosingReason, p.Setbacks, p.Erased, p.FailedAt, p.CreatedAt, p.DueAt, p.ResolvedAt,
			p.Publisher, p.PublishedAt, p.Temporality, p.Format, p.ConsumerGroup, p.DeadLetter, p.OvertakenBy, p.Size,
			p.ResentAt, p.ResendTopic, p.ResendPartition, p.ResendOffset, p.ResendGroup, p.Outcome, p.OperationID,
		}
		ticket := "COALESCE((SELECT ticket FROM " + db.Statement.Quote(s.groups) + " WHERE id = group_id), '')"
		from.derived = map[p.Field]string{p.Ticket: ticket}
	case s.groups:
		from.fields = []p.Field{p.ID, p.Alias, p.MergedInto, p.Service, p.Code, p.MessageType, p.Ticket, p.CreatedAt, p.ClosedAt}
	case s.audit:
		from.fields = []p.Field{p.ID, p.ErrorID, p.GroupID, p.OperationID, p.Service, p.Action, p.User, p.Detail, p.CreatedAt}
	case s.operations:
		from.fields = []p.Field{p.ID, p.State, p.UpdatedAt}
	case s.items:
		from.fields = []p.Field{p.ID, p.OperationID, p.State, p.Position}
	}
	return from
}

// as reads another table with the same names for its columns.
func (s selection) as(table clause.Table) selection {
	s.DB = s.Table(table.Name)
	return s
}

func (s selection) column(field p.Field) string {
	if slices.Contains(s.fields, field) {
		return string(field)
	}
	if s.derived[field] == "" {
		_ = s.AddError(fmt.Errorf("field %q: %w", field, errors.ErrUnsupported))
	}
	return s.derived[field]
}

func (s selection) where(filter p.Filter) *gorm.DB {
	for _, c := range filter {
		s.Where(s.condition(c))
	}
	return s.DB
}

var likeEscapes = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

func (s selection) condition(c p.Condition) clause.Expr {
	if c.Comparison == p.AnyOf {
		alternatives := convert(c.Conditions, func(c p.Condition) any { return s.condition(c) })
		return gorm.Expr("(false"+strings.Repeat(" OR ?", len(alternatives))+")", alternatives...)
	}
	column, values := s.column(c.Field), convert(c.Values, parameter)
	switch one := len(values) == 1; {
	case c.Comparison == p.OneOf && one && c.Values[0] == uuid.Nil:
		return gorm.Expr(column + " IS NULL")
	case c.Comparison == p.OneOf && c.Field == p.FirstID: // its index leaves out first attempts, which most errors are
		return gorm.Expr("(first_id IN ? AND first_id <> id OR id IN ? AND first_id = id)", values, values)
	case c.Comparison == p.OneOf:
		return gorm.Expr(column+" IN ?", values)
	case c.Comparison == p.OtherThan && one:
		return gorm.Expr("("+column+" IS NULL OR "+column+" <> ?)", values[0])
	case c.Comparison == p.PendingIn && one:
		return gorm.Expr(column+" IN (?)", s.store.itemsIn(values[0], errorstate.ItemPending))
	case c.Comparison == p.FailedIn && one:
		return gorm.Expr(column+" IN (? UNION ALL ?)", s.store.itemsIn(values[0], errorstate.ItemFailed), s.store.laterAttempts(values[0]))
	case c.Comparison == p.AtLeast && one:
		return gorm.Expr(column+" >= ?", values[0])
	case c.Comparison == p.AtMost && one:
		return gorm.Expr(column+" <= ?", values[0])
	case c.Comparison == p.Containing && one:
		return gorm.Expr("lower("+column+`) LIKE lower(?) ESCAPE '\'`, "%"+likeEscapes.Replace(fmt.Sprint(values[0]))+"%")
	case c.Comparison == p.ContainingExactly && one: // SQLite's LIKE ignores letter case
		return gorm.Expr("replace("+column+", ?, '') <> "+column, values[0])
	}
	_ = s.AddError(fmt.Errorf("comparison %q with %d values: %w", c.Comparison, len(values), errors.ErrUnsupported))
	return clause.Expr{}
}

func (s *store) query(db *gorm.DB, table clause.Table, query p.Query) *gorm.DB {
	from := s.from(db, table)
	db = from.where(query.Filter)
	column, direction, beyond := from.column(cmp.Or(query.OrderBy, p.ID)), " ASC", ">"
	if query.Descending {
		direction, beyond = " DESC", "<"
	}
	if after := query.After; after.ID != uuid.Nil && column == "id" {
		db = db.Where("id "+beyond+" ?", after.ID)
	} else if after.ID != uuid.Nil {
		db = db.Where("("+column+", id) "+beyond+" (?, ?)", parameter(after.Value), after.ID)
	}
	for _, column := range slices.Compact([]string{column, "id"}) {
		db = db.Order(column + direction)
	}
	if query.Limit > 0 {
		db = db.Limit(query.Limit).Offset(query.Offset)
	}
	return db
}

func parameter(value any) any {
	switch v := value.(type) {
	case time.Time:
		return instant(v)
	case uuid.UUID:
		return id(v)
	}
	return value
}
