package operator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	p "github.com/ehs/ehs/persistence"
)

// No index finds part of a text, so a list has the Store search one stretch of time after another, and can stop between them.

const (
	errorsPerStretch = 25_000
	// firstPageTime leaves the rest of a second to the stretch that is under way, and to counting.
	firstPageTime = 500 * time.Millisecond
)

func searchesText(c p.Condition) bool {
	return c.Comparison == p.Containing || slices.ContainsFunc(c.Conditions, searchesText)
}

// inStretches calls do with parts of the search, in the query's order, until it reports false or the budget is used up.
// Only in the latter case does it return a cursor, which is where the rest begins.
func (sc *scanner) inStretches(
	ctx context.Context, s search, query p.Query, budget time.Duration, do func(search) (bool, error),
) (p.Cursor, error) {
	if !slices.ContainsFunc(s.conditions, searchesText) || query.OrderBy != p.FailedAt && query.OrderBy != p.CreatedAt {
		_, err := do(s)
		return p.Cursor{}, err
	}
	upTo, from, tick, lastID := p.Until, p.From, time.Microsecond, uuid.Max
	if query.Descending {
		upTo, from, tick, lastID = p.From, p.Until, -time.Microsecond, uuid.UUID{15: 1}
	}
	edges := p.Query{
		Filter: slices.DeleteFunc(slices.Clone(s.conditions), searchesText), OrderBy: query.OrderBy, Descending: query.Descending,
		After: query.After, Offset: cmp.Or(sc.stretch, errorsPerStretch), Limit: 1, Brief: true,
	}
	for start, rest := time.Now(), s; ; {
		edge, err := sc.find(ctx, edges)
		if err == nil && len(edge) == 0 {
			_, err = do(rest)
		}
		if err != nil || len(edge) == 0 {
			return p.Cursor{}, err
		}
		end, stretch := cursorOf(edge[0], query.OrderBy).Value.(time.Time), rest
		stretch.conditions = append(slices.Clip(rest.conditions), upTo(query.OrderBy, end))
		if more, err := do(stretch); err != nil || !more {
			return p.Cursor{}, err
		}
		edges.After = p.Cursor{Value: end, ID: lastID}
		if time.Since(start) > budget {
			return edges.After, nil
		}
		rest.conditions = append(slices.Clip(s.conditions), from(query.OrderBy, end.Add(tick)))
	}
}

// scanPage is scan for a list. A first page stops early, unless it could then lack an error whose identifier was asked for.
func (sc *scanner) scanPage(ctx context.Context, s search, query p.Query, visit visitor) (last p.Cursor, _ error) {
	budget := sc.SearchTime
	identified, err := sc.findsIdentifier(ctx, s)
	if err != nil {
		return last, err
	}
	if query.After.ID == uuid.Nil && !identified && !s.readsEach() {
		budget = min(budget, firstPageTime)
	}
	start := time.Now()
	rest, err := sc.inStretches(ctx, s, query, budget, func(stretch search) (_ bool, err error) {
		last, err = sc.scan(ctx, stretch, query, max(sc.SearchTime-time.Since(start), 1), visit)
		return last == p.Cursor{}, err
	})
	if rest != (p.Cursor{}) {
		return rest, nil
	}
	return last, err
}

// findsIdentifier reports whether the search has matches by those alternatives to a text which are indexed.
func (sc *scanner) findsIdentifier(ctx context.Context, s search) (bool, error) {
	if !slices.ContainsFunc(s.conditions, searchesText) {
		return false, nil
	}
	n, err := sc.count(ctx, p.CountQuery{Limit: 1, Filter: mapped(s.conditions, func(c p.Condition) p.Condition {
		if searchesText(c) {
			return p.Any(slices.DeleteFunc(slices.Clone(c.Conditions), searchesText)...)
		}
		return c
	})})
	return n > 0, err
}
