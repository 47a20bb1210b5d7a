package gormstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"gorm.io/gorm"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

func (s *store) Find(ctx context.Context, query persistence.Query) (errs []errorstate.Error, err error) {
	err = s.call(ctx, "find errors", func(db *gorm.DB) (err error) {
		errs, err = s.findErrors(db, s.selectErrors(db, query), query.Content)
		return err
	})
	return errs, err
}

func (s *store) selectErrors(db *gorm.DB, query persistence.Query) *gorm.DB {
	return errorFields.query(db.Table(s.errors.Name), query)
}

func (s *store) findErrors(db, selection *gorm.DB, content bool) ([]errorstate.Error, error) {
	var rows []errorRow
	if err := selection.Find(&rows).Error; err != nil {
		return nil, err
	}
	errs := convert(rows, errorRow.toError)
	if !content {
		return errs, nil
	}
	return errs, s.loadContent(db, errs)
}

func (s *store) FindResent(ctx context.Context, keys persistence.ResentKeys) (errs []errorstate.Error, err error) {
	columns := map[string][]uuid.UUID{"id": keys.IDs, "message_key": keys.Messages, "landing_key": keys.Landings, "content_key": keys.Contents}
	err = s.call(ctx, "find resent errors", func(db *gorm.DB) error {
		for column, all := range columns {
			for chunk := range slices.Chunk(all, rowsPerStatement) {
				// One index probe for each key, however many errors share it.
				wanted := valuesList([]string{s.dialect.UUID}, convert(chunk, func(key uuid.UUID) []any { return []any{key} }))
				latest := fmt.Sprintf("SELECT id FROM ? WHERE ever_leased AND %s = wanted.column1 ORDER BY id DESC LIMIT 1", column)
				found, err := s.findErrors(db, db.Table(s.errors.Name).Where("id IN (SELECT ("+latest+") FROM (?) AS wanted)", s.errors, wanted), false)
				if err != nil {
					return err
				}
				errs = append(errs, found...)
			}
		}
		return nil
	})
	return only(errs, idsOf(errs)), err
}

func (s *store) FindGroups(ctx context.Context, query persistence.Query) ([]errorstate.Group, error) {
	var rows []groupRow
	err := s.call(ctx, "find groups", func(db *gorm.DB) error { return groupFields.query(db.Table(s.groups.Name), query).Find(&rows).Error })
	return convert(rows, groupRow.toGroup), err
}

func (s *store) FindAudit(ctx context.Context, query persistence.Query) ([]errorstate.AuditEntry, error) {
	var rows []auditRow
	err := s.call(ctx, "find audit entries", func(db *gorm.DB) error { return auditFields.query(db.Table(s.audit.Name), query).Find(&rows).Error })
	return convert(rows, auditRow.toEntry), err
}

func (s *store) Count(ctx context.Context, query persistence.CountQuery) (tallies []persistence.Tally, err error) {
	err = s.call(ctx, "count errors", func(db *gorm.DB) error {
		db = errorFields.where(db.Table(s.errors.Name), query.Filter)
		columns := []string{"count(*)", "NULL", "NULL"}
		if query.Span != "" {
			span := errorFields.column(db, query.Span)
			columns[1], columns[2] = "min("+span+")", "max("+span+")"
		}
		for _, field := range query.By {
			column := errorFields.column(db, field)
			columns, db = append(columns, column), db.Group(column)
		}
		if db.Error != nil {
			return db.Error
		}
		rows, err := db.Select(strings.Join(columns, ", ")).Rows()
		if err != nil {
			return err
		}
		defer func() { _ = rows.Close() }()
		for rows.Next() {
			tally, err := scanTally(rows, len(query.By))
			if err != nil {
				return err
			}
			tallies = append(tallies, tally)
		}
		return rows.Err()
	})
	return tallies, err
}

func scanTally(rows *sql.Rows, width int) (persistence.Tally, error) {
	var tally persistence.Tally
	var earliest, latest instant
	values := make([]sql.NullString, width)
	targets := []any{&tally.Count, &earliest, &latest}
	for i := range values {
		targets = append(targets, &values[i])
	}
	err := rows.Scan(targets...)
	tally.Earliest, tally.Latest = time.Time(earliest), time.Time(latest)
	tally.Values = convert(values, func(v sql.NullString) string { return v.String })
	return tally, err
}
