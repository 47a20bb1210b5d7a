package operator

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/payload"
	p "github.com/ehs/ehs/persistence"
)

// scanner reads errors for one request, and decodes their messages as needed.
type scanner struct {
	Operator
	session *payload.Session
	// lenient also skips a message while its schema registry fails. All that are skipped count as unsearched.
	lenient    bool
	unsearched int
	// byOffset continues at a row's number instead of its cursor, which is slower but works in any order.
	byOffset bool
}

func (o Operator) scanner() *scanner { return &scanner{Operator: o, session: o.Payloads.Session()} }

// visitor gets a match, as it is stored and as the operator sees it. It returns false to stop the scan.
type visitor func(stored, shown es.Error) bool

// scan visits the matches in the query's order. A search that has to check each error also stops once the budget, if any, is used up.
// It returns the cursor of the last error that it looked at, or a zero one if none is left.
func (sc *scanner) scan(ctx context.Context, s search, query p.Query, budget time.Duration, visit visitor) (p.Cursor, error) {
	start := time.Now()
	query.Filter, query.Content, query.MaxBytes = s.conditions, query.Content || s.needsContent, scanBytes
	if s.readsEach() {
		query.Limit, query.Brief = MaxPage, false
	}
	for most, begun := query.Limit, false; ; begun = true {
		errs, err := sc.find(ctx, query)
		if errors.Is(err, jobs.ErrBusy) && begun && budget == 0 {
			continue // an export can no longer be refused
		}
		if err != nil || len(errs) == 0 {
			return p.Cursor{}, err
		}
		query.Limit = min(most, 2*len(errs)) // the Store reads a row for each, even if few fit the bytes
		for _, stored := range errs {
			cursor, shown := cursorOf(stored, query.OrderBy), sc.mask(stored)
			if sc.byOffset {
				query.Offset++
			} else {
				query.After = cursor
			}
			if slices.ContainsFunc(s.rechecks, func(c p.Condition) bool { return !meets(shown, c) }) {
				continue // the Store matched a masked value, which stopping here would give away
			}
			matches, err := sc.matches(ctx, s, stored, shown)
			if err != nil {
				return p.Cursor{}, err
			}
			if matches && !visit(stored, shown) || s.readsEach() && budget > 0 && time.Since(start) > budget {
				return cursor, nil
			}
		}
	}
}

// matches applies the criteria that the Store cannot.
func (sc *scanner) matches(ctx context.Context, s search, stored, shown es.Error) (bool, error) {
	if slices.ContainsFunc(s.checks, func(check func(es.Error) bool) bool { return !check(shown) }) {
		return false, nil
	}
	for _, words := range s.payloads {
		if found, err := sc.inPayload(ctx, words, stored, shown); !found {
			return false, err
		}
	}
	return true, nil
}

func containsFold(s, part string) bool {
	return strings.Contains(strings.ToLower(s), strings.ToLower(part))
}

// cursorOf has a Value only for the orders of parseSort, and that by id.
func cursorOf(e es.Error, order p.Field) p.Cursor {
	cursor := p.Cursor{ID: e.ID}
	switch order {
	case "", p.ID:
		cursor.Value = e.ID
	case p.State:
		cursor.Value = e.State
	case p.CreatedAt:
		cursor.Value = e.CreatedAt
	case p.FailedAt:
		cursor.Value = e.Failure.FailedAt
	case p.Service:
		cursor.Value = e.Failure.Service
	case p.Code:
		cursor.Value = e.Failure.Code
	case p.MessageType:
		cursor.Value = e.Event.Type
	case p.Topic:
		cursor.Value = e.Event.Topic
	}
	return cursor
}
