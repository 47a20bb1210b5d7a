package gormstore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"gorm.io/gorm"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/persistence"
)

// Errors are read in steps, so that their size is known before it is loaded: first the rows
// with the starts of their texts, and then the rest of as many as fit the query and the memory budget.

// largeContent is the size from which it pays to ask how much of the content is key and headers.
const largeContent = 16 << 10

// selectedAs returns what readRows selects for a column.
func selectedAs(column string) string {
	if column != "message" && column != "description" {
		return column
	}
	return fmt.Sprintf("CASE WHEN octet_length(%s) > %d THEN substr(%[1]s, 1, %[2]d) ELSE %[1]s END", column, persistence.BriefText)
}

func mayBeCut(f errorstate.Failure) bool {
	return max(len(f.Message), len(f.Description)) >= persistence.BriefText
}

// noRoom is the bytes that a read needs, and that the budget does not have now.
type noRoom int

func (noRoom) Error() string { return "no room in the memory budget" }

// withRoom repeats a read until the budget has room for it. It waits between the tries, when it holds no connection.
func withRoom(ctx context.Context, read func() error) error {
	for {
		err := read()
		needed, waits := errors.AsType[noRoom](err)
		if !waits {
			return err
		}
		if err := jobs.Hold(ctx, int(needed)); err != nil {
			return err
		}
	}
}

// fit returns the rows that are within the query's MaxBytes, if the budget has room for them, or else for fewer if that will do.
func (s *store) fit(db *gorm.DB, rows []errorRow, query persistence.Query, orFewer bool) ([]errorRow, error) {
	var longTexts, largeContents []uuid.UUID
	for i := range rows {
		row := &rows[i]
		if !query.Brief && mayBeCut(errorstate.Failure{Message: row.Message, Description: row.Description}) {
			longTexts = append(longTexts, uuid.UUID(row.ID))
		}
		if query.Headers && !query.Content && row.ContentSize > largeContent {
			largeContents = append(largeContents, uuid.UUID(row.ID))
		}
	}
	texts, errTexts := s.sizes(db, s.errors.Name, "id", "message", "description", longTexts)
	headers, err := s.sizes(db, s.contents.Name, "error_id", "record_key", "headers", largeContents)
	if err := errors.Join(errTexts, err); err != nil {
		return nil, err
	}
	var needs []int // of the first row, of the first two, and so on
	for size := 0; len(needs) < len(rows) && (query.MaxBytes == 0 || size < query.MaxBytes); {
		row := &rows[len(needs)]
		size += max(texts[row.ID], len(row.Message)+len(row.Description)) + headers[row.ID]
		if query.Content || query.Headers && row.ContentSize <= largeContent {
			size += row.ContentSize
		}
		needs = append(needs, jobs.Copies*(size+(len(needs)+1)*jobs.ErrorBytes))
	}
	n := len(needs)
	for ; n > 0 && !jobs.TryHold(db.Statement.Context, needs[n-1]); n /= 2 {
		if n == 1 || !orFewer {
			return nil, noRoom(needs[n-1])
		}
	}
	return rows[:n], nil
}

// sizes returns the bytes in two columns together, which the database knows without reading them.
func (s *store) sizes(db *gorm.DB, table, key, first, second string, ids []uuid.UUID) (map[id]int, error) {
	sizes := map[id]int{}
	for chunk := range slices.Chunk(ids, rowsPerStatement) {
		var rows []struct {
			ID   id
			Size int
		}
		columns := fmt.Sprintf("%s AS id, COALESCE(octet_length(%s), 0) + COALESCE(octet_length(%s), 0) AS size", key, first, second)
		if err := db.Table(table).Select(columns).Where(key+" IN (?)", s.idRows(chunk)).Find(&rows).Error; err != nil {
			return nil, err
		}
		for _, row := range rows {
			sizes[row.ID] = row.Size
		}
	}
	return sizes, nil
}

// loadTexts completes the texts that may be cut.
func (s *store) loadTexts(db *gorm.DB, errs []errorstate.Error) error {
	var ids []uuid.UUID
	failures := map[id]*errorstate.Failure{}
	for i := range errs {
		if e := &errs[i]; mayBeCut(e.Failure) {
			ids, failures[id(e.ID)] = append(ids, e.ID), &e.Failure
		}
	}
	for chunk := range slices.Chunk(ids, rowsPerStatement) {
		var rows []struct {
			ID                   id
			Message, Description string
		}
		err := db.Table(s.errors.Name).Select("id", "message", "description").Where("id IN (?)", s.idRows(chunk)).Find(&rows).Error
		if err != nil {
			return err
		}
		for _, row := range rows {
			failures[row.ID].Message, failures[row.ID].Description = row.Message, row.Description
		}
	}
	return nil
}
