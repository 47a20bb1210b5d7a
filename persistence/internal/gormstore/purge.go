package gormstore

import (
	"context"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/ehs/ehs/persistence"
)

func (s *store) Purge(ctx context.Context, query persistence.Query) (int, error) {
	// The lock keeps intake from using a group or frames between the check that they are unused and their deletion.
	return s.purge(ctx, s.errors, query, s.exclusively, func(tx *gorm.DB, ids []id) error {
		groups, err := s.groupsOf(tx, ids)
		if err != nil {
			return err
		}
		if err := tx.Exec("DELETE FROM ? WHERE id IN ?", s.errors, ids).Error; err != nil {
			return err
		}
		for _, table := range []clause.Table{s.audit, s.leases, s.erasures} {
			if err := tx.Exec("DELETE FROM ? WHERE error_id IN ?", table, ids).Error; err != nil {
				return err
			}
		}
		if err := s.deleteContent(tx, ids); err != nil {
			return err
		}
		return s.deleteUnusedGroups(tx, groups)
	})
}

func (s *store) PurgeAudit(ctx context.Context, query persistence.Query) (int, error) {
	return s.purge(ctx, s.audit, query, s.transaction, func(tx *gorm.DB, ids []id) error {
		return tx.Exec("DELETE FROM ? WHERE id IN ?", s.audit, ids).Error
	})
}

// purge leaves the rows that another transaction holds for the next time.
func (s *store) purge(
	ctx context.Context, table clause.Table, query persistence.Query,
	transaction func(context.Context, string, func(*gorm.DB) error) error, remove func(*gorm.DB, []id) error,
) (int, error) {
	var ids []id
	err := transaction(ctx, "purge "+table.Name, func(tx *gorm.DB) error {
		free := clause.Locking{Strength: "UPDATE", Options: "SKIP LOCKED"}
		if err := s.query(tx, table, query).Clauses(free).Pluck("id", &ids).Error; err != nil {
			return err
		}
		for chunk := range slices.Chunk(ids, rowsPerStatement) {
			if err := remove(tx, chunk); err != nil {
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

// deleteContent must run under the dialect's LockForDeleting, as deleteUnusedGroups must.
func (s *store) deleteContent(tx *gorm.DB, ids []id) error {
	var frames []id
	if err := tx.Raw("DELETE FROM ? WHERE error_id IN ? RETURNING frames_id", s.contents, ids).Scan(&frames).Error; err != nil {
		return err
	}
	return tx.Exec("DELETE FROM ? AS f WHERE id IN ? AND NOT EXISTS (SELECT 1 FROM ? WHERE frames_id = f.id)",
		s.frames, frames, s.contents).Error
}

// groupsOf returns the groups that the errors are in, and those that they were merged from.
func (s *store) groupsOf(tx *gorm.DB, errs []id) (groups []id, _ error) {
	err := tx.Raw("SELECT group_id FROM ? WHERE id IN ? UNION SELECT merged_from FROM ? WHERE id IN ?",
		s.errors, errs, s.errors, errs).Scan(&groups).Error
	return groups, err
}

// deleteUnusedGroups goes on with the groups that the deleted ones were merged into.
func (s *store) deleteUnusedGroups(tx *gorm.DB, ids []id) error {
	var parents []id
	err := tx.Raw("DELETE FROM ? AS g WHERE id IN ? AND ticket = '' AND notes = '' AND NOT pinned "+
		"AND NOT EXISTS (SELECT 1 FROM ? WHERE group_id = g.id) AND NOT EXISTS (SELECT 1 FROM ? WHERE merged_from = g.id) "+
		"AND NOT EXISTS (SELECT 1 FROM ? AS part WHERE part.merged_into = g.id) RETURNING merged_into",
		s.groups, ids, s.errors, s.errors, s.groups).Scan(&parents).Error
	parents = slices.DeleteFunc(parents, func(parent id) bool { return parent == id{} })
	if err != nil || len(parents) == 0 {
		return err
	}
	return s.deleteUnusedGroups(tx, parents)
}
