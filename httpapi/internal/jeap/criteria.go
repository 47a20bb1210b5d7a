package jeap

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// criteria translates a request's filters into an operator.Filter, and keeps the first error.
type criteria struct {
	filter operator.Filter
	err    error
}

func (c *criteria) add(criterion operator.Criterion, err error) {
	c.filter, c.err = append(c.filter, criterion), cmp.Or(c.err, err)
}

func (c *criteria) where(condition p.Condition) { c.add(operator.Where(condition), nil) }

// text returns the value trimmed. A blank one is no filter.
func (c *criteria) text(name, value string) string {
	c.err = cmp.Or(c.err, operator.CheckLength(name, value, operator.MaxSearch))
	return operator.Trim(value)
}

func (c *criteria) equal(field p.Field, value string) {
	if value := c.text(strings.ReplaceAll(string(field), "_", " "), value); value != "" {
		c.where(p.Is(field, value))
	}
}

// source counts unless it is nil, so a blank one finds the errors that have none.
func (c *criteria) source(service *string) {
	if service != nil {
		c.where(p.Is(p.Service, c.text("source", *service)))
	}
}

// code is like source. It also takes a code that a list has shortened, and looks up what that stands for.
func (c *criteria) code(ctx context.Context, given *string, distinct func(context.Context, p.Field) ([]string, error)) {
	if given == nil {
		return
	}
	code := c.text("error code", *given)
	var codes []string
	var err error
	if strings.HasSuffix(code, "...") {
		codes, err = distinct(ctx, p.Code)
	}
	codes = slices.DeleteFunc(codes, func(long string) bool { return shortCode(long) != code })
	c.add(operator.Where(p.Is(p.Code, append(codes, code)...)), err)
}

func (c *criteria) ticket(number string, none bool) {
	c.equal(p.Ticket, number)
	if none {
		c.where(p.Is(p.Ticket, ""))
	}
}

// storedBetween bounds the time at which an error was stored, where our own filters use the time of its failure.
func (c *criteria) storedBetween(s selection) {
	// The earliest of all times is no bound, but would meet no comparison.
	if from, given := c.date(s.DateFrom); given && !from.IsZero() {
		c.where(p.From(p.CreatedAt, from))
	}
	if to, given := c.date(s.DateTo); given {
		c.where(p.Until(p.CreatedAt, to))
	}
}

func (c *criteria) date(value string) (t time.Time, given bool) {
	value = operator.Trim(value)
	t, given = text.Time(value)
	if value != "" && !given {
		c.err = cmp.Or(c.err, invalid("The date %q is not a time with a zone, such as 2026-03-01T14:30:00+01:00.", text.Name(value)))
	}
	return t, given
}

// pattern takes PostgreSQL's regular expressions, as jEAP does. Their anchors are spelt differently, and their dot matches a line break.
func (c *criteria) pattern(name, pattern string, matching func(*regexp.Regexp) operator.Criterion) {
	if c.text(name, pattern) == "" || c.err != nil {
		return
	}
	anchors := strings.NewReplacer(`\\`, `\\`, `\y`, `\b`, `\m`, `\b`, `\M`, `\b`, `\Y`, `\B`, `\Z`, `\z`)
	compiled, err := regexp.Compile("(?s)" + anchors.Replace(pattern))
	if err != nil {
		c.err = invalid("The %s is no regular expression in RE2's syntax: %v.", name, err)
		return
	}
	c.add(matching(compiled), nil)
}
