package gormstore

import (
	"context"
	"slices"

	"github.com/google/uuid"
	"gorm.io/gorm"

	"github.com/ehs/ehs/persistence"
)

type erasureRow struct {
	Digest, ErrorID id
	Evidence        blob
}

func (s *store) insertErasures(tx *gorm.DB, erasures []persistence.Erasure, updated []uuid.UUID) error {
	if len(erasures) == 0 {
		return nil
	}
	stored := map[id]bool{}
	for _, one := range updated {
		stored[id(one)] = true
	}
	rows := convert(erasures, func(e persistence.Erasure) erasureRow { return erasureRow{id(e.Digest), id(e.ErrorID), e.Evidence} })
	_, err := insert(s, tx, s.erasures, slices.DeleteFunc(rows, func(r erasureRow) bool { return !stored[r.ErrorID] }), skipDuplicates)
	return err
}

func (s *store) FindErasures(ctx context.Context, digests []uuid.UUID) (found []persistence.Erasure, err error) {
	err = s.call(ctx, "find erasures", func(db *gorm.DB) error {
		// Most databases hold none, and intake asks twice for every batch.
		var first []id
		if err := db.Table(s.erasures.Name).Limit(1).Pluck("digest", &first).Error; err != nil || len(first) == 0 {
			return err
		}
		for chunk := range slices.Chunk(digests, rowsPerStatement) {
			rows, err := readRows[erasureRow](db.Table(s.erasures.Name).Where("digest IN (?)", s.idRows(chunk)))
			if err != nil {
				return err
			}
			for _, r := range rows {
				found = append(found, persistence.Erasure{Digest: uuid.UUID(r.Digest), ErrorID: uuid.UUID(r.ErrorID), Evidence: r.Evidence})
			}
		}
		return nil
	})
	return found, err
}
