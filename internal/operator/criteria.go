package operator

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/input"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// Criteria are the filters of jEAP's routes, in a request's own words. All that are not blank must match.
type Criteria struct {
	// From and To bound the time at which the error was stored.
	From, To string
	// Service and Code count unless they are nil, so a blank one finds the errors that have none.
	Service, Code                   *string
	MessageType, MessageID, TraceID string
	Ticket                          string
	NoTicket                        bool
	GroupID                         *uuid.UUID
	States                          []string
	// Reason is part of the closing reason, in the same letter case.
	Reason                       string
	StackPattern, MessagePattern string
}

// search is Criteria as conditions for the Store, and as checks on each error in the form that the operator sees.
type search struct {
	conditions        p.Filter
	messageID, reason string
	stack, message    *regexp.Regexp
}

func (s search) matches(e es.Error) bool {
	return (s.messageID == "" || s.messageID == e.Event.ID) && strings.Contains(e.ClosingReason, s.reason) &&
		(s.stack == nil || s.stack.MatchString(e.Failure.StackTrace)) && (s.message == nil || s.message.MatchString(e.Failure.Message))
}

func tidy(s string) string { return strings.TrimSpace(text.Clean(s)) }

func (o Operator) search(ctx context.Context, c Criteria, permission access.Permission) (s search, err error) {
	if s.conditions, err = o.scope(permission); err != nil {
		return s, err
	}
	where := func(c p.Condition) { s.conditions = append(s.conditions, c) }
	check := func(problem error) { err = cmp.Or(err, problem) }
	given := func(name, value string) (string, bool) {
		check(checkLength(name, value, MaxSearch))
		return tidy(value), err == nil && tidy(value) != ""
	}
	where(p.Is(p.Erased, false))
	if c.Code != nil {
		code, _ := given("error code", *c.Code)
		codes, problem := o.codesShownAs(ctx, code, s.conditions)
		where(p.Is(p.Code, codes...))
		check(problem)
	}
	if c.Service != nil {
		service, _ := given("source", *c.Service)
		where(p.Is(p.Service, service))
	}
	for field, value := range map[p.Field]string{p.MessageType: c.MessageType, p.MessageID: c.MessageID, p.Ticket: c.Ticket} {
		if value, ok := given(strings.ReplaceAll(string(field), "_", " "), value); ok {
			where(p.Is(field, value))
		}
	}
	if trace, ok := given("trace id", c.TraceID); ok {
		where(p.Is(p.TraceID, trace, strings.ToLower(trace)))
	}
	if reason, ok := given("closing reason", c.Reason); ok {
		s.reason = reason
		where(p.ContainsExactly(p.ClosingReason, reason))
	}
	s.conditions = append(s.conditions, o.notByMaskedTicket(tidy(c.Ticket))...)
	if c.NoTicket {
		where(p.Is(p.Ticket, ""))
	}
	if c.GroupID != nil {
		where(p.Is(p.GroupID, *c.GroupID))
	}
	if len(c.States) > 0 {
		states, problem := parseStates(mapped(c.States, tidy))
		where(p.Is(p.State, states...))
		check(problem)
	}
	for i, date := range []string{tidy(c.From), tidy(c.To)} {
		switch t, known := input.Time(date); {
		case date == "":
		case !known:
			check(invalid("The date %q is not a time with a zone, such as 2026-03-01T14:30:00+01:00.", text.Name(date)))
		case i == 1:
			where(p.Until(p.CreatedAt, t))
		case !t.IsZero(): // the earliest of all times is no bound, but would meet no comparison
			where(p.From(p.CreatedAt, t))
		}
	}
	compile := func(name, pattern string) *regexp.Regexp {
		if _, ok := given(name, pattern); !ok {
			return nil
		}
		compiled, problem := regexp.Compile("(?s)" + fromPostgreSQL.Replace(pattern))
		if problem != nil {
			check(invalid("The %s is no regular expression in RE2's syntax: %v.", name, problem))
		}
		return compiled
	}
	s.messageID, s.stack, s.message = tidy(c.MessageID), compile("stack trace pattern", c.StackPattern), compile("message pattern", c.MessagePattern)
	return s, err
}

// fromPostgreSQL respells the anchors of PostgreSQL's regular expressions, which jEAP takes. Their dot matches a line break too.
var fromPostgreSQL = strings.NewReplacer(`\\`, `\\`, `\y`, `\b`, `\m`, `\b`, `\M`, `\b`, `\Y`, `\B`, `\Z`, `\z`)

// ShortCode returns an error code as jEAP's lists show it.
func ShortCode(code string) string {
	if letters := []rune(code); len(letters) > 50 {
		return string(letters[:47]) + "..."
	}
	return code
}

// codesShownAs lets a code that was copied from a list serve as a filter.
func (o Operator) codesShownAs(ctx context.Context, shown string, scope p.Filter) ([]string, error) {
	if !strings.HasSuffix(shown, "...") {
		return []string{shown}, nil
	}
	codes, err := o.distinct(ctx, p.Code, scope)
	return append(slices.DeleteFunc(codes, func(code string) bool { return ShortCode(code) != shown }), shown), err
}

// Distinct returns, sorted, the services, codes or message types that errors have.
func (o Operator) Distinct(ctx context.Context, field p.Field) ([]string, error) {
	scope, err := o.scope(access.View)
	if err != nil {
		return nil, err
	}
	return o.distinct(ctx, field, append(scope, p.Is(p.Erased, false)))
}

func (o Operator) distinct(ctx context.Context, field p.Field, filter p.Filter) ([]string, error) {
	tallies, err := o.Store.Count(ctx, p.CountQuery{Filter: filter, By: []p.Field{field}})
	values := mapped(tallies, func(t p.Tally) string { return t.Values[0] })
	slices.Sort(values)
	return slices.DeleteFunc(values, func(value string) bool { return value == "" }), err
}
