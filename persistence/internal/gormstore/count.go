package gormstore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/ehs/ehs/persistence"
)

func (s *store) Count(ctx context.Context, query persistence.CountQuery) (tallies []persistence.Tally, err error) {
	err = s.callWithSettings(ctx, "count errors", func(db *gorm.DB) error {
		statement := s.tally(db, query)
		if statement.Error != nil {
			return statement.Error
		}
		if query.Largest > 0 {
			statement = db.Raw("SELECT *, count(*) OVER () FROM (?) AS tallies ORDER BY n DESC, by0 LIMIT ?", statement, query.Largest)
		}
		rows, err := statement.Rows()
		if err != nil {
			return err
		}
		defer func() { _ = rows.Close() }()
		for rows.Next() {
			tally, err := scanTally(rows, query)
			if err != nil {
				return err
			}
			if query.Limit > 0 {
				tally.Count = min(tally.Count, int64(query.Limit))
			}
			tallies = append(tallies, tally)
		}
		return rows.Err()
	})
	return tallies, err
}

// tally selects each Tally's count, extremes and values, from a summary if one has the answer.
func (s *store) tally(db *gorm.DB, query persistence.CountQuery) *gorm.DB {
	totals, rates := s.serviceTotals, s.serviceRates
	if usesGroup(query) {
		totals, rates = s.totals, s.rates
	}
	switch {
	case !s.dialect.Summaries:
	case ratesCanAnswer(query):
		from := s.from(db, s.errors).as(rates)
		from.Where("grain = ?", grainOf(query).Microseconds())
		return sum(db, from, "n", query)
	case totalsCanAnswer(query) && query.Span == "":
		limitless := query
		limitless.Limit = 0
		return sum(db, s.from(db, s.errors).as(totals), "n", limitless)
	case totalsCanAnswer(query) && spanIsIndexed(query):
		return s.withExtremes(db, query)
	}
	return sum(db, s.from(db, s.errors), "1", query)
}

func sum(db *gorm.DB, from selection, weight string, query persistence.CountQuery) *gorm.DB {
	inner := "CAST(" + weight + " AS integer) AS n" // PostgreSQL would sum a bigint as a decimal number
	span, extremes := "NULL", "CAST(NULL AS bigint) AS earliest, CAST(NULL AS bigint) AS latest"
	if query.Span != "" {
		span, extremes = from.column(query.Span), "min(span) AS earliest, max(span) AS latest"
	}
	inner += ", CAST(" + span + " AS bigint) AS span"
	outer := "COALESCE(sum(n), 0) AS n, " + extremes
	var groups []string
	for i, field := range query.By {
		name := fmt.Sprint("by", i)
		inner += ", " + from.column(field) + " AS " + name
		outer += ", " + name
		groups = append(groups, name)
	}
	if query.Bucket > 0 {
		groups = append(groups, fmt.Sprint("span / ", query.Bucket.Microseconds()))
	}
	matching := from.where(query.Filter).Select(inner).Limit(cmp.Or(query.Limit, -1))
	if matching.Error != nil {
		return matching
	}
	statement := "SELECT " + outer + " FROM (?) AS matching"
	if len(groups) > 0 {
		statement += " GROUP BY " + strings.Join(groups, ", ") + " HAVING sum(n) > 0"
	}
	return db.Raw(statement, matching)
}

func scanTally(rows *sql.Rows, query persistence.CountQuery) (persistence.Tally, error) {
	var tally persistence.Tally
	var earliest, latest instant
	values := make([]sql.NullString, len(query.By))
	targets := []any{&tally.Count, &earliest, &latest}
	for i := range values {
		targets = append(targets, &values[i])
	}
	if query.Largest > 0 {
		targets = append(targets, &tally.Among)
	}
	err := rows.Scan(targets...)
	tally.Earliest, tally.Latest = time.Time(earliest), time.Time(latest)
	tally.Values = convert(values, func(v sql.NullString) string { return v.String })
	return tally, err
}
