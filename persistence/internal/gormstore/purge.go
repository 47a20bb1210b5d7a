package gormstore

import (
	"context"
	"slices"

	"gorm.io/gorm"

	"github.com/ehs/ehs/persistence"
)

func (s *store) Purge(ctx context.Context, query persistence.Query) (int, error) {
	var ids []id
	err := s.transaction(ctx, "purge errors", func(tx *gorm.DB) error {
		// Intake must not come to rely on a group or on frames between our look and our delete.
		if err := execIfAny(tx, s.dialect.SweepShared); err != nil {
			return err
		}
		if err := s.selectErrors(tx, query).Pluck("id", &ids).Error; err != nil {
			return err
		}
		for chunk := range slices.Chunk(ids, rowsPerStatement) {
			if err := s.deleteErrors(tx, chunk); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return len(ids), nil
}

func (s *store) deleteErrors(tx *gorm.DB, ids []id) error {
	var groups, frames []id
	if err := tx.Raw("DELETE FROM ? WHERE id IN ? RETURNING group_id", s.errors, ids).Scan(&groups).Error; err != nil {
		return err
	}
	if err := tx.Raw("DELETE FROM ? WHERE error_id IN ? RETURNING frames_id", s.contents, ids).Scan(&frames).Error; err != nil {
		return err
	}
	if err := tx.Exec("DELETE FROM ? WHERE error_id IN ?", s.audit, ids).Error; err != nil {
		return err
	}
	if err := tx.Exec("DELETE FROM ? AS f WHERE id IN ? AND NOT EXISTS (SELECT 1 FROM ? WHERE frames_id = f.id)", s.frames, frames, s.contents).Error; err != nil {
		return err
	}
	return tx.Exec("DELETE FROM ? AS g WHERE id IN ? AND NOT EXISTS (SELECT 1 FROM ? WHERE group_id = g.id)", s.groups, groups, s.errors).Error
}
