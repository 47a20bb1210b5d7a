package gormstore

import (
	"context"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

func (s *store) Find(ctx context.Context, query persistence.Query) (errs []errorstate.Error, err error) {
	err = withRoom(ctx, func() error {
		return s.call(ctx, "find errors", func(db *gorm.DB) (err error) {
			errs, err = s.findErrors(db, s.query(db, s.errors, query), query, false)
			return err
		})
	})
	return errs, err
}

// findErrors is called within withRoom. With orFewer, it returns as many as the budget has room for.
func (s *store) findErrors(db, selected *gorm.DB, query persistence.Query, orFewer bool) ([]errorstate.Error, error) {
	rows, err := s.readErrors(db, selected, query.Limit)
	if err == nil {
		rows, err = s.fit(db, rows, query, orFewer)
	}
	errs := convert(rows, errorRow.toError)
	if err == nil && !query.Brief {
		err = s.loadTexts(db, errs)
	}
	switch {
	case err != nil:
		return nil, err
	case query.Content:
		err = s.loadContent(db, errs, !query.Brief)
	case query.Headers:
		err = s.loadKeysAndHeaders(db, errs)
	}
	return errs, err
}

func (s *store) loadKeysAndHeaders(db *gorm.DB, errs []errorstate.Error) error {
	for chunk := range slices.Chunk(errs, rowsPerStatement) {
		var rows []contentRow
		err := db.Table(s.contents.Name).Select("error_id", "record_key", "headers").Where("error_id IN ?", idsOf(chunk)).Find(&rows).Error
		if err != nil {
			return err
		}
		byError := map[id]contentRow{}
		for _, row := range rows {
			byError[row.ErrorID] = row
		}
		for i, e := range chunk {
			row := byError[id(e.ID)]
			chunk[i].Event.Key, chunk[i].Event.Headers = row.RecordKey, row.Headers.headers()
		}
	}
	return nil
}

func (s *store) FindGroups(ctx context.Context, query persistence.Query) ([]errorstate.Group, error) {
	var rows []groupRow
	err := s.call(ctx, "read "+s.groups.Name, func(db *gorm.DB) (err error) {
		rows, err = readRows[groupRow](s.query(db, s.groups, query))
		return err
	})
	return convert(rows, groupRow.toGroup), err
}

func (s *store) FindAudit(ctx context.Context, query persistence.Query) ([]errorstate.AuditEntry, error) {
	return find(ctx, s, s.audit, query, auditRow.toEntry)
}

func find[Row, T any](ctx context.Context, s *store, table clause.Table, query persistence.Query, from func(Row) T) ([]T, error) {
	var rows []Row
	err := s.call(ctx, "read "+table.Name, func(db *gorm.DB) error { return s.query(db, table, query).Find(&rows).Error })
	return convert(rows, from), err
}
