package operator

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// The sizes of a page.
const (
	DefaultPage = 50
	MaxPage     = 500
)

// Paging asks for a page, with the texts that a request gave.
type Paging struct{ Limit, Cursor string }

func (page Paging) limit() (int, error) {
	limit, err := text.Count(cmp.Or(page.Limit, strconv.Itoa(DefaultPage)))
	if err != nil || limit < 1 || limit > MaxPage {
		return 0, invalid("The limit %q is not a number from 1 to %d.", text.Name(page.Limit), MaxPage)
	}
	return limit, nil
}

var errCursor = invalid("The cursor is not one that this list, in this order, handed out. Start from the first page.")

// query asks for one row more than the page holds, which shows whether there is a next page.
func (page Paging) query(filter p.Filter, order p.Field, descending bool) (p.Query, error) {
	limit, err := page.limit()
	query := p.Query{Filter: filter, OrderBy: order, Descending: descending, Limit: limit + 1}
	if err != nil || page.Cursor == "" {
		return query, err
	}
	raw, _ := base64.RawURLEncoding.DecodeString(page.Cursor)
	rest, sameOrder := strings.CutPrefix(text.Clean(string(raw)), orderOf(query))
	id, value, _ := strings.Cut(rest, " ")
	query.After.ID, err = uuid.Parse(id)
	if err != nil || !sameOrder {
		return query, errCursor
	}
	query.After.Value = value
	switch order {
	case p.FailedAt, p.CreatedAt:
		query.After.Value, err = time.Parse(time.RFC3339Nano, value)
	case p.Position:
		query.After.Value, err = strconv.ParseInt(value, 10, 64)
	}
	if err != nil {
		return query, errCursor
	}
	return query, nil
}

func orderOf(query p.Query) string { return fmt.Sprintf("%s %t ", query.OrderBy, query.Descending) }

func encodeCursor(query p.Query, cursor p.Cursor) string {
	if t, isTime := cursor.Value.(time.Time); isTime {
		cursor.Value = t.UTC().Format(time.RFC3339Nano)
	}
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%s%s %v", orderOf(query), cursor.ID, cursor.Value))
}

func cutPage[T any](rows []T, query p.Query, cursorOf func(T) p.Cursor) (page []T, next string) {
	if len(rows) < query.Limit {
		return rows, ""
	}
	page = rows[:query.Limit-1]
	return page, encodeCursor(query, cursorOf(page[len(page)-1]))
}

// fillPage reads rows in the order of their ids until it has a page of those that keep returns.
func fillPage[Row any](
	ctx context.Context, query p.Query, find func(context.Context, p.Query) ([]Row, error), idOf func(Row) uuid.UUID,
	keep func([]Row) ([]Row, error),
) (page []Row, next string, _ error) {
	for more := true; more && len(page) < query.Limit; {
		rows, err := find(ctx, query)
		more = len(rows) == query.Limit
		if more {
			query.After.ID = idOf(rows[len(rows)-1])
		}
		kept, errKeep := keep(rows)
		if err := cmp.Or(err, errKeep); err != nil {
			return nil, "", err
		}
		page = append(page, kept...)
	}
	page, next = cutPage(page, query, func(row Row) p.Cursor { return p.Cursor{ID: idOf(row)} })
	return page, next, nil
}
