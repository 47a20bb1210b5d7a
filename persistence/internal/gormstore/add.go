package gormstore

import (
	"bytes"
	"context"
	"slices"

	"github.com/google/uuid"
	"gorm.io/gorm"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

func (s *store) Add(ctx context.Context, batch persistence.Batch) ([]uuid.UUID, error) {
	var added []errorstate.Error
	err := s.transaction(ctx, "add errors", func(tx *gorm.DB) (err error) {
		if err = execIfAny(tx, s.dialect.KeepShared); err != nil {
			return err
		}
		if added, err = s.insertErrors(tx, batch.Errors); err != nil {
			return err
		}
		if err = s.insertContent(tx, added); err != nil {
			return err
		}
		return s.insertCompanions(tx, batch, added)
	})
	if err != nil {
		return nil, err
	}
	return idsOf(added), nil
}

func (s *store) insertErrors(tx *gorm.DB, errs []errorstate.Error) ([]errorstate.Error, error) {
	var added []errorstate.Error
	for chunk := range slices.Chunk(errs, rowsPerStatement) {
		n, err := insertMissing(tx, s.errors, convert(chunk, newErrorRow))
		if err != nil {
			return nil, err
		}
		var inserted []uuid.UUID
		if n == len(chunk) {
			inserted = idsOf(chunk)
		} else {
			// Only the rows that were inserted just now still lack their content.
			err := tx.Raw("SELECT id FROM ? WHERE id IN ? AND NOT EXISTS (SELECT 1 FROM ? WHERE error_id = id)", s.errors, idsOf(chunk), s.contents).Scan(&inserted).Error
			if err != nil {
				return nil, err
			}
		}
		added = append(added, only(chunk, inserted)...)
	}
	return added, nil
}

// insertCompanions adds the batch's groups and audit entries, less those of errors that were left out.
func (s *store) insertCompanions(tx *gorm.DB, batch persistence.Batch, stored []errorstate.Error) error {
	leftOut := map[uuid.UUID]bool{}
	for _, e := range batch.Errors {
		leftOut[e.ID], leftOut[e.GroupID] = true, true
	}
	for _, e := range stored {
		leftOut[e.ID], leftOut[e.GroupID] = false, false
	}
	delete(leftOut, uuid.Nil)
	groups := slices.DeleteFunc(convert(batch.Groups, newGroupRow), func(g groupRow) bool { return leftOut[uuid.UUID(g.ID)] })
	slices.SortStableFunc(groups, func(a, b groupRow) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	if _, err := insertMissing(tx, s.groups, groups); err != nil {
		return err
	}
	audit := slices.DeleteFunc(convert(batch.Audit, newAuditRow), func(a auditRow) bool { return leftOut[uuid.UUID(a.ErrorID)] })
	_, err := insertMissing(tx, s.audit, audit)
	return err
}

// only returns the first error with each of the ids.
func only(errs []errorstate.Error, ids []uuid.UUID) []errorstate.Error {
	wanted := make(map[uuid.UUID]bool, len(ids))
	for _, one := range ids {
		wanted[one] = true
	}
	var kept []errorstate.Error
	for _, e := range errs {
		if wanted[e.ID] {
			kept, wanted[e.ID] = append(kept, e), false
		}
	}
	return kept
}
