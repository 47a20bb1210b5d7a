package gormstore

import (
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

func (s *store) Update(ctx context.Context, batch persistence.Batch) ([]uuid.UUID, error) {
	var updated []uuid.UUID
	// Rows are locked in the order of their ids, so that overlapping batches cannot deadlock.
	errs := slices.SortedFunc(slices.Values(batch.Errors), func(a, b errorstate.Error) int { return slices.Compare(a.ID[:], b.ID[:]) })
	transaction, update := s.transaction, s.updateErrors
	if batch.Replace {
		transaction, update = s.exclusively, s.replaceErrors
	}
	err := transaction(ctx, "update errors", func(tx *gorm.DB) error {
		updated = nil
		for chunk := range slices.Chunk(errs, rowsPerStatement) {
			ids, err := update(tx, chunk)
			if err != nil {
				return err
			}
			updated = append(updated, ids...)
		}
		if err := s.insertErasures(tx, batch.Erasures, updated); err != nil {
			return err
		}
		for _, g := range batch.Groups {
			g.Version++
			if saved, err := saveVersion(tx, s.groups, newGroupRow(g), g.Version); err != nil {
				return err
			} else if saved {
				updated = append(updated, g.ID)
			}
		}
		return s.saveAudit(tx, auditOfStored(batch, updated))
	})
	if err != nil {
		return nil, err
	}
	return updated, nil
}

// replaceErrors is updateErrors for the whole of each error, and deletes the groups that only its earlier form used.
func (s *store) replaceErrors(tx *gorm.DB, errs []errorstate.Error) ([]uuid.UUID, error) {
	groups, err := s.groupsOf(tx, convert(errs, func(e errorstate.Error) id { return id(e.ID) }))
	if err != nil {
		return nil, err
	}
	updated, err := s.updateErrors(tx, errs)
	if err != nil {
		return nil, err
	}
	if err := s.overwriteErrors(tx, withIDs(errs, updated)); err != nil {
		return nil, err
	}
	return updated, s.deleteUnusedGroups(tx, groups)
}

// overwriteErrors needs the errors locked. It leaves their outcome, which intake may have set since they were read.
func (s *store) overwriteErrors(tx *gorm.DB, errs []errorstate.Error) error {
	ids := convert(errs, func(e errorstate.Error) id { return id(e.ID) })
	if len(ids) == 0 {
		return nil
	}
	rows := convert(errs, newErrorRow)
	whole := slices.DeleteFunc(columnsOf(rows), func(c Column) bool { return c.Name == "version" || c.Name == "outcome" })
	if err := s.overwrite(tx, s.errors, "id", whole); err != nil {
		return err
	}
	if err := s.overwrite(tx, s.leases, "error_id", columnsOf(rows, "id", "message_key", "content_key")); err != nil {
		return err
	}
	if err := s.deleteContent(tx, ids); err != nil {
		return err
	}
	return s.insertContent(tx, nil, errs)
}

// overwrite sets the columns in the table's rows whose key is the column id.
func (s *store) overwrite(tx *gorm.DB, table clause.Table, key string, columns []Column) error {
	var assignments []string
	for i, c := range columns {
		columns[i].Name = "new_" + c.Name
		if c.Name != "id" {
			assignments = append(assignments, c.Name+" = new_"+c.Name)
		}
	}
	return tx.Exec("UPDATE ? SET "+strings.Join(assignments, ", ")+" FROM (?) AS changed WHERE "+key+" = new_id",
		table, s.dialect.Rows(columns)).Error
}

func (s *store) lockErrors(tx *gorm.DB, ids []uuid.UUID) error {
	var locked []uuid.UUID
	forUpdate := clause.Locking{Strength: "UPDATE"}
	return tx.Table(s.errors.Name).Where("id IN (?)", s.idRows(ids)).Order("id").Clauses(forUpdate).Pluck("id", &locked).Error
}

func (s *store) markFailedAgain(tx *gorm.DB, ids []uuid.UUID) error {
	sorted := slices.SortedFunc(slices.Values(ids), func(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) })
	for chunk := range slices.Chunk(sorted, rowsPerStatement) {
		if err := s.lockErrors(tx, chunk); err != nil {
			return err
		}
		if err := tx.Exec("UPDATE ? SET outcome = ? WHERE id IN ?", s.errors, errorstate.OutcomeFailedAgain, chunk).Error; err != nil {
			return err
		}
	}
	return nil
}

func (s *store) updateErrors(tx *gorm.DB, errs []errorstate.Error) ([]uuid.UUID, error) {
	var updated []uuid.UUID
	if err := s.lockErrors(tx, idsOf(errs)); err != nil {
		return nil, err
	}
	changeable := []string{
		"state", "escalation", "closing_reason", "due_at", "resolved_at", "resent_at", "resend_partition", "resend_offset", "landing_key",
		"setbacks", "setback_reason", "refused_since", "task_id", "resend_topic", "resend_group", "operation_id", "outcome_note",
		"resend_topic_id", "resend_record_time", "overtaken_by", "group_id", "merged_from",
	}
	changed := columnsOf(convert(errs, newErrorRow), append(changeable, "id", "version", "outcome")...)
	type tokenRow struct{ Lease id }
	tokens := convert(errs, func(e errorstate.Error) tokenRow { return tokenRow{id(e.Lease)} })
	changed = append(changed, columnsOf(tokens)...)
	for i := range changed {
		changed[i].Name = "new_" + changed[i].Name
	}
	assignments := strings.Join(convert(changeable, func(column string) string { return column + " = new_" + column }), ", ")
	err := tx.Raw("UPDATE ? SET "+assignments+", outcome = CASE WHEN outcome = ? THEN outcome ELSE new_outcome END, "+
		"version = version + 1 FROM (?) AS changed WHERE id = new_id AND version = new_version AND ? RETURNING id",
		s.errors, errorstate.OutcomeFailedAgain, s.dialect.Rows(changed), s.freeFor("new_lease")).Find(&updated).Error
	return updated, err
}
