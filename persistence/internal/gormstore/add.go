package gormstore

import (
	"bytes"
	"context"
	"reflect"
	"slices"

	"github.com/google/uuid"
	"gorm.io/gorm"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

func (s *store) Add(ctx context.Context, batch persistence.Batch) ([]uuid.UUID, error) {
	var added []errorstate.Error
	err := s.transaction(ctx, "add errors", func(tx *gorm.DB) (err error) {
		if err = execIfAny(tx, s.dialect.LockForAdding); err != nil {
			return err
		}
		// This comes first: a sender locks these rows while it frees their Keys.Original, which an insert would wait for.
		if err = s.markFailedAgain(tx, batch.FailedAgain); err != nil {
			return err
		}
		added, err = s.insertErrors(tx, batch.Errors)
		if err != nil {
			return err
		}
		if err = s.insertContent(tx, added); err != nil {
			return err
		}
		if err = s.insertGroups(tx, batch, added); err != nil {
			return err
		}
		return s.saveAudit(tx, auditOfStored(batch, idsOf(added)))
	})
	if err != nil {
		return nil, err
	}
	return idsOf(added), nil
}

func (s *store) insertErrors(tx *gorm.DB, errs []errorstate.Error) ([]errorstate.Error, error) {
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
	unused := map[id]bool{}
	for _, e := range batch.Errors {
		unused[id(e.GroupID)], unused[id(e.MergedFrom)] = true, true
	}
	for _, e := range added {
		unused[id(e.GroupID)], unused[id(e.MergedFrom)] = false, false
	}
	groups := slices.DeleteFunc(convert(batch.Groups, newGroupRow), func(g groupRow) bool { return unused[g.ID] })
	slices.SortStableFunc(groups, func(a, b groupRow) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	_, err := insert(s, tx, s.groups, slices.CompactFunc(groups, func(a, b groupRow) bool { return a.ID == b.ID }), skipDuplicates)
	return err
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
