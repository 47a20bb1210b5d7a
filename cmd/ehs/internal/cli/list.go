package cli

import (
	"context"
	"maps"
	"net/url"
	"strconv"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
)

// page is a page of errors or of problems.
type page[T any] struct {
	Errors, Groups []answer[T]
	Next           string
	Unsearched     int
}

func (s *session) listProblems(ctx context.Context) error {
	if s.filter.Has("id") {
		return exitf(exitUsage, "ehs problems takes no id; use ehs show")
	}
	header := []any{"ID", "OPEN", "RETRYING", "LAST SEEN", "MARK", "SERVICE", "CODE", "TITLE"}
	return list(ctx, s, "/groups", header, func(g operator.Group) []any {
		return []any{g.ID, g.Open, g.Retrying, g.LastSeen, g.Mark, g.Service, g.Code, text.Cut(g.Title, 80)}
	})
}

func (s *session) listErrors(ctx context.Context) error {
	header := []any{"ID", "STATE", "FAILED", "SERVICE", "TOPIC", "CODE", "MESSAGE"}
	return list(ctx, s, "/errors", header, func(e operator.Summary) []any {
		return []any{e.ID, operator.StateKind(e.State), e.FailedAt, e.Service, e.Topic, e.Code, text.Cut(text.Title(e.Message), 80)}
	})
}

func list[T any](ctx context.Context, s *session, path string, header []any, row func(T) []any) error {
	rows := [][]any{header}
	found, more, err := walk(ctx, s, path, s.limit, func(item answer[T]) {
		if s.json {
			s.printJSON(item.raw)
		} else {
			rows = append(rows, row(item.value))
		}
	})
	if len(rows) > 1 {
		s.printTable(rows)
	}
	switch {
	case err == nil && found == 0:
		return exitf(exitNoMatch, "nothing matches")
	case more:
		s.note("These are the first %d. --limit 0 lists all.", found)
	}
	return err
}

// walk visits up to limit matches, or all for 0. It goes on after an empty page, which a search that ran out of time returns.
func walk[T any](ctx context.Context, s *session, path string, limit int, visit func(answer[T])) (found int, more bool, _ error) {
	for query := s.query(); ; {
		size := operator.MaxPage
		if limit > 0 {
			size = min(size, limit-found)
		}
		query.Set("limit", strconv.Itoa(size))
		p, err := get[page[T]](ctx, s.api, path, query)
		if err != nil {
			return found, false, err
		}
		for _, item := range append(p.value.Errors, p.value.Groups...) {
			visit(item)
			found++
		}
		if p.value.Unsearched > 0 {
			s.note("%d messages could not be decoded for the search.", p.value.Unsearched)
		}
		if p.value.Next == "" || limit > 0 && found >= limit {
			return found, p.value.Next != "", nil
		}
		query.Set("cursor", p.value.Next)
	}
}

// query returns the filters and the order.
func (f *flags) query() url.Values {
	query := maps.Clone(f.filter)
	if f.sort != "" {
		query.Set("sort", f.sort)
	}
	return query
}
