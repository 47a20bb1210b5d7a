package gormstore

import (
	"bytes"
	"context"
	"database/sql"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/google/uuid"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

// Add copies if it can, which is cheaper. But a duplicate fails a COPY, and duplicates come in runs, so then it inserts for a while.
func (s *store) Add(ctx context.Context, batch persistence.Batch) (added []uuid.UUID, err error) {
	const insertSeconds = 10
	err = s.call(ctx, "add errors", func(db *gorm.DB) (err error) {
		if s.dialect.Copy != nil && len(batch.Errors) > 0 && time.Now().Unix() >= s.insertUntil.Load() {
			err = db.Connection(func(db *gorm.DB) (err error) {
				ctx, conn := db.Statement.Context, db.Statement.ConnPool.(*sql.Conn)
				send := func(statement string, rows []byte) error { return s.dialect.Copy(ctx, conn, statement, rows) }
				added, err = s.add(db.Session(&gorm.Session{NewDB: true}), send, batch)
				return err
			})
			if !s.dialect.NeedsInsert(err) {
				return err
			}
		}
		refused := err != nil
		if added, err = s.add(db, nil, batch); err == nil && (refused || len(added) < len(batch.Errors)) {
			s.insertUntil.Store(time.Now().Unix() + insertSeconds)
		}
		return err
	})
	return added, err
}

// add inserts if send is nil.
func (s *store) add(db *gorm.DB, send copier, batch persistence.Batch) ([]uuid.UUID, error) {
	var added []errorstate.Error
	err := s.atomically(db, func(tx *gorm.DB) (err error) {
		if err = execIfAny(tx, s.dialect.LockForAdding); err != nil {
			return err
		}
		// This comes first: a sender locks these rows while it frees their Keys.Original, which an insert would wait for.
		if err = s.markFailedAgain(tx, batch.FailedAgain); err != nil {
			return err
		}
		added, err = s.insertErrors(tx, send, batch.Errors)
		if err != nil {
			return err
		}
		if err = s.insertContent(tx, send, added); err != nil {
			return err
		}
		if err = s.insertGroups(tx, batch, added); err != nil || len(batch.Audit) == 0 {
			return err
		}
		return s.saveAudit(tx, auditOfStored(batch, idsOf(added)))
	})
	if err != nil {
		return nil, err
	}
	return idsOf(added), nil
}

func (s *store) insertErrors(tx *gorm.DB, send copier, errs []errorstate.Error) ([]errorstate.Error, error) {
	if send != nil {
		return errs, copyRows(tx, send, s.errors, errs, newErrorRow)
	}
	var added []uuid.UUID
	rows := rowsPerStatement
	if limit := s.dialect.MaxParameters; limit > 0 {
		rows = min(rows, limit/reflect.TypeFor[errorRow]().NumField())
	}
	for chunk := range slices.Chunk(errs, rows) {
		var inserted []uuid.UUID
		// This uses Find, since gorm's Scan formats every parameter for its log.
		statement := insertStatement(s, s.errors, convert(chunk, newErrorRow))
		if err := tx.Raw("? "+skipDuplicates+" RETURNING id", statement).Find(&inserted).Error; err != nil {
			return nil, err
		}
		added = append(added, inserted...)
	}
	return withIDs(errs, added), nil
}

// insertGroups skips a group whose errors were all left out, which nothing would ever delete.
func (s *store) insertGroups(tx *gorm.DB, batch persistence.Batch, added []errorstate.Error) error {
	unused := map[uuid.UUID]bool{}
	if len(added) < len(batch.Errors) {
		for _, e := range batch.Errors {
			unused[e.GroupID], unused[e.MergedFrom] = true, true
		}
		for _, e := range added {
			unused[e.GroupID], unused[e.MergedFrom] = false, false
		}
	}
	groups := map[id]groupRow{}
	for _, g := range batch.Groups {
		if _, listed := groups[id(g.ID)]; !listed && !unused[g.ID] {
			groups[id(g.ID)] = newGroupRow(g)
		}
	}
	return insertMissing(s, tx, s.groups, groups)
}

// insertMissing first looks up which of the rows are stored, since nearly all are when many messages fail alike.
func insertMissing[Row any](s *store, tx *gorm.DB, table clause.Table, rows map[id]Row) error {
	// A common order keeps instances that insert the same rows from deadlocking.
	ids := slices.SortedFunc(maps.Keys(rows), func(a, b id) int { return bytes.Compare(a[:], b[:]) })
	for chunk := range slices.Chunk(ids, rowsPerStatement) {
		var missing []uuid.UUID
		wanted := s.idRows(convert(chunk, func(one id) uuid.UUID { return uuid.UUID(one) }))
		const statement = "SELECT value FROM (?) AS wanted WHERE (SELECT true FROM ? WHERE id = value) IS NULL ORDER BY value"
		if err := tx.Raw(statement, wanted, table).Find(&missing).Error; err != nil {
			return err
		}
		if _, err := insert(s, tx, table, convert(missing, func(one uuid.UUID) Row { return rows[id(one)] }), skipDuplicates); err != nil {
			return err
		}
	}
	return nil
}

func auditOfStored(batch persistence.Batch, stored []uuid.UUID) []errorstate.AuditEntry {
	leftOut := map[uuid.UUID]bool{}
	for _, e := range batch.Errors {
		leftOut[e.ID] = true
	}
	for _, g := range batch.Groups {
		leftOut[g.ID] = true
	}
	for _, one := range stored {
		leftOut[one] = false
	}
	return slices.DeleteFunc(slices.Clone(batch.Audit), func(a errorstate.AuditEntry) bool {
		return leftOut[a.ErrorID] || leftOut[a.GroupID]
	})
}

func (s *store) saveAudit(tx *gorm.DB, entries []errorstate.AuditEntry) error {
	_, err := insert(s, tx, s.audit, convert(entries, newAuditRow), "ON CONFLICT (id) DO UPDATE SET detail = excluded.detail")
	return err
}

// withIDs returns the first error with each of the ids. The ids must be distinct, and each must belong to one of the errors.
func withIDs(errs []errorstate.Error, ids []uuid.UUID) []errorstate.Error {
	if len(ids) == len(errs) {
		return errs
	}
	wanted := make(map[uuid.UUID]bool, len(ids))
	for _, one := range ids {
		wanted[one] = true
	}
	kept := make([]errorstate.Error, 0, len(ids))
	for _, e := range errs {
		if wanted[e.ID] {
			kept = append(kept, e)
			wanted[e.ID] = false
		}
	}
	return kept
}
