package gormstore

import (
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// The migration describes the summaries. What follows decides which counts they answer exactly.

func totalsCanAnswer(query p.CountQuery) bool {
	fields := []p.Field{
		p.GroupID, p.OperationID, p.Setbacks, p.Erased, p.State, p.Outcome, p.Service, p.Cluster, p.Topic, p.ResendTopic, p.ResendGroup,
	}
	rest := query.Filter
	if requires(rest, p.Outcome, errorstate.OutcomeWaiting) {
		rest = slices.DeleteFunc(slices.Clone(rest), func(c p.Condition) bool {
			return isAlignedBound(c, p.ResentAt, p.AtMost, time.Second)
		})
	}
	return query.Bucket == 0 && (query.Limit == 0 || len(query.By) == 0) && usesOnly(fields, rest, query.By)
}

func ratesCanAnswer(query p.CountQuery) bool {
	grain := grainOf(query)
	rest := slices.DeleteFunc(slices.Clone(query.Filter), func(c p.Condition) bool {
		return isAlignedBound(c, p.FailedAt, p.AtLeast, grain)
	})
	return query.Span == p.FailedAt && query.Bucket > 0 && query.Bucket%grain == 0 && query.Limit == 0 &&
		len(rest) < len(query.Filter) && usesOnly([]p.Field{p.GroupID, p.Service}, rest, query.By)
}

func grainOf(query p.CountQuery) time.Duration {
	if coarse := 30 * time.Minute; query.Bucket%coarse == 0 {
		return coarse
	}
	return 75 * time.Second
}

// spanIsIndexed reports whether each tally's extremes are the first and the last entry of a range in an index.
// A group has only one service.
func spanIsIndexed(query p.CountQuery) bool {
	if query.Span == p.DueAt {
		return len(query.Filter) == 1 && requires(query.Filter, p.State, errorstate.TemporaryRetryPending) &&
			slices.Contains(query.By, p.GroupID) && usesOnly([]p.Field{p.GroupID, p.Service}, nil, query.By)
	}
	return query.Span == p.FailedAt && len(query.By) == 1 &&
		usesOnly(query.By, query.Filter, nil) && usesOnly([]p.Field{p.GroupID, p.State}, nil, query.By)
}

// withExtremes takes the counts from the totals, and looks up the extremes of each.
func (s *store) withExtremes(db *gorm.DB, query p.CountQuery) *gorm.DB {
	// A tally's own group says more than a condition, which may list a thousand.
	rest := slices.DeleteFunc(slices.Clone(query.Filter), func(c p.Condition) bool {
		return c.Field == p.GroupID && slices.Contains(query.By, p.GroupID)
	})
	extreme := func(function string) *gorm.DB {
		return s.from(db, s.errors).where(rest).Select(function + "(" + string(query.Span) + ")")
	}
	var names string
	var extremes []any
	for _, function := range []string{"min", "max"} {
		// No index serves IS NOT DISTINCT FROM, so errors without a group need a look-up of their own.
		grouped, ungrouped, hasGroup := extreme(function), extreme(function), "true"
		names = ""
		for i, field := range query.By {
			name := fmt.Sprint("by", i)
			names += ", " + name
			grouped.Where(string(field) + " = " + name)
			if field == p.GroupID {
				ungrouped.Where("group_id IS NULL")
				hasGroup = name + " IS NOT NULL"
			} else {
				ungrouped.Where(string(field) + " = " + name)
			}
		}
		extremes = append(extremes, gorm.Expr("CASE WHEN "+hasGroup+" THEN (?) ELSE (?) END", grouped, ungrouped))
	}
	counts := sum(db, s.from(db, s.errors).as(s.totals), "n", p.CountQuery{Filter: query.Filter, By: query.By})
	if counts.Error != nil {
		return counts
	}
	return db.Raw("SELECT n, ?, ?"+names+" FROM (?) AS counts", extremes[0], extremes[1], counts)
}

func usesGroup(query p.CountQuery) bool {
	return slices.Contains(query.By, p.GroupID) ||
		slices.ContainsFunc(query.Filter, func(c p.Condition) bool { return c.Field == p.GroupID })
}

func usesOnly(fields []p.Field, filter p.Filter, by []p.Field) bool {
	return !slices.ContainsFunc(slices.Concat(by, convert(filter, func(c p.Condition) p.Field { return c.Field })), func(f p.Field) bool {
		return !slices.Contains(fields, f)
	})
}

func requires(filter p.Filter, field p.Field, value any) bool {
	return slices.ContainsFunc(filter, func(c p.Condition) bool {
		return c.Field == field && c.Comparison == p.OneOf && len(c.Values) == 1 && c.Values[0] == value
	})
}

// isAlignedBound reports whether the condition compares the field with a multiple of the grain since 1970.
func isAlignedBound(c p.Condition, field p.Field, comparison p.Comparison, grain time.Duration) bool {
	if c.Field != field || c.Comparison != comparison || len(c.Values) != 1 {
		return false
	}
	t, _ := c.Values[0].(time.Time)
	return t.Unix() > 0 && t.UnixMicro()%grain.Microseconds() == 0
}
