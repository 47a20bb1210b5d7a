package gormstore

import (
	"context"
	"reflect"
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
	// Rows are locked in the order of their ids, so that overlapping batches cannot deadlock. A chunk sees to that within itself.
	errs := batch.Errors
	if len(errs) > rowsPerStatement || batch.Replace {
		errs = slices.Clone(errs)
		slices.SortFunc(errs, func(a, b errorstate.Error) int { return slices.Compare(a.ID[:], b.ID[:]) })
	}
	transaction, rows := s.transaction, rowsPerStatement
	update := func(tx *gorm.DB, errs []errorstate.Error) ([]uuid.UUID, error) {
		return s.updateErrors(tx, errs, changeable...)
	}
	if batch.Replace {
		transaction, update = s.exclusively, s.replaceErrors
		if limit := s.dialect.MaxParameters; limit > 0 {
			rows = min(rows, limit/(reflect.TypeFor[errorRow]().NumField()+2))
		}
	}
	err := transaction(ctx, "update errors", func(tx *gorm.DB) error {
		updated = nil
		for chunk := range slices.Chunk(errs, rows) {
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
	if err != nil || len(updated) == 0 {
		return nil, err
	}
	errs = withIDs(errs, updated)
	keys := columnsOf(convert(errs, newErrorRow), "id", "message_key", "content_key")
	if err := tx.Exec("?", s.overwriting(s.leases, "error_id", keys, nil)).Error; err != nil {
		return nil, err
	}
	if err := s.deleteContent(tx, convert(errs, func(e errorstate.Error) id { return id(e.ID) })); err != nil {
		return nil, err
	}
	if err := s.insertContent(tx, nil, errs); err != nil {
		return nil, err
	}
	return updated, s.deleteUnusedGroups(tx, groups)
}

// overwriting returns the statement that sets the columns in the table's rows whose key is the column id. It can go on with AND.
// A column's value is named new_ and its name. A column in special gets that expression instead or, if that is empty, is not set.
func (s *store) overwriting(table clause.Table, key string, columns []Column, special map[string]string) clause.Expr {
	var assignments []string
	for i, c := range columns {
		columns[i].Name = "new_" + c.Name
		value, isSpecial := special[c.Name]
		if !isSpecial {
			value = columns[i].Name
		}
		if c.Name != "id" && value != "" {
			assignments = append(assignments, c.Name+" = "+value)
		}
	}
	return gorm.Expr("UPDATE ? SET "+strings.Join(assignments, ", ")+" FROM (?) AS changed WHERE "+key+" = new_id",
		table, s.dialect.Rows(columns))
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

// changeable are the columns that Update stores, with those that identify the row.
var changeable = []string{
	"id", "version", "outcome",
	"state", "escalation", "closing_reason", "due_at", "resolved_at", "resent_at", "resend_partition", "resend_offset", "landing_key",
	"setbacks", "setback_reason", "refused_since", "task_id", "resend_topic", "resend_group", "operation_id", "outcome_note",
	"resend_topic_id", "resend_record_time", "overtaken_by", "group_id", "merged_from",
}

// updateErrors stores the named columns, or else all. An outcome of failed again stays, since intake may have set it meanwhile.
func (s *store) updateErrors(tx *gorm.DB, errs []errorstate.Error, columns ...string) (updated []uuid.UUID, _ error) {
	if err := s.lockErrors(tx, idsOf(errs)); err != nil {
		return nil, err
	}
	type tokenRow struct{ Lease id }
	tokens := convert(errs, func(e errorstate.Error) tokenRow { return tokenRow{id(e.Lease)} })
	changed := append(columnsOf(convert(errs, newErrorRow), columns...), columnsOf(tokens)...)
	statement := s.overwriting(s.errors, "id", changed, map[string]string{
		"outcome": "CASE WHEN outcome = '" + string(errorstate.OutcomeFailedAgain) + "' THEN outcome ELSE new_outcome END",
		"version": "version + 1", "lease": "",
	})
	err := tx.Raw("? AND version = new_version AND ? RETURNING id", statement, s.freeFor("new_lease")).Find(&updated).Error
	return updated, err
}
