package operator

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// This file holds the parse functions of the Parameters.

func byText(field p.Field) func(argument) (Criterion, error) {
	return func(a argument) (Criterion, error) { return Where(p.Is(field, a.values...)), nil }
}

func byPartOf(field p.Field) func(argument) (Criterion, error) {
	return func(a argument) (Criterion, error) { return Where(p.Contains(field, a.value())), nil }
}

func byID(field p.Field) func(argument) (Criterion, error) {
	return func(a argument) (Criterion, error) {
		var ids []uuid.UUID
		for _, value := range a.values {
			id, err := uuid.Parse(value)
			if err != nil {
				return Criterion{}, invalid("The %s %q is not an id.", a.name, text.Name(value))
			}
			ids = append(ids, id)
		}
		return Where(p.Is(field, ids...)), nil
	}
}

func byOperation(comparison p.Comparison) func(argument) (Criterion, error) {
	return func(a argument) (Criterion, error) {
		id, err := uuid.Parse(a.value())
		if err != nil {
			return Criterion{}, invalid("The filter %s takes an operation's id, and %q is none.", a.name, text.Name(a.value()))
		}
		return Where(p.InOperation(comparison, id)), nil
	}
}

func byEarliest(a argument) (Criterion, error) {
	period, err := a.period()
	return Where(p.From(p.FailedAt, period.First)), err
}

func byLatest(a argument) (Criterion, error) {
	period, err := a.period()
	return Where(p.Until(p.FailedAt, period.Last)), err
}

// period reads an age, epoch milliseconds or a time.
func (a argument) period() (text.Period, error) {
	typed, _, _ := strings.Cut(a.value(), " [") // the UI adds the viewer's zone
	if age, err := text.Duration(typed); err == nil {
		return text.Period{First: a.now.Add(-age), Last: a.now.Add(-age)}, nil
	}
	period, err := text.ParsePeriod(a.value(), a.now)
	if t, isEpoch := text.Time(typed); isEpoch && errors.Is(err, text.ErrNoTime) {
		period, err = text.Period{First: t, Last: t.Add(time.Millisecond - 1)}, nil
	}
	typed = text.Name(typed)
	switch {
	case errors.Is(err, text.ErrNoTime) || err == nil && period.First.Year() < 2000:
		return period, invalid("%s=%q is neither a time since 2000, such as 2026-03-01 14:30Z, nor an age, such as 24h.", a.name, typed)
	case err != nil:
		return period, invalid("%s=%q cannot be used: %s.", a.name, typed, err.Error())
	}
	return period, nil
}

func byState(a argument) (Criterion, error) {
	return InStates(text.List(strings.Join(a.values, ","))...)
}

func byTicket(a argument) (Criterion, error) {
	tickets := slices.Clone(a.values)
	for i, ticket := range tickets {
		if strings.EqualFold(ticket, "none") {
			tickets[i] = ""
		}
	}
	return Where(p.Is(p.Ticket, tickets...)), nil
}

// byCount takes true for a field that is above zero.
func byCount(field p.Field) func(argument) (Criterion, error) {
	return func(a argument) (Criterion, error) {
		above, err := text.Bool(a.value())
		if err != nil {
			return Criterion{}, invalid("The filter %s: %v.", a.name, err)
		}
		if above {
			return Where(p.From(field, 1)), nil
		}
		return Where(p.Is(field, 0)), nil
	}
}

func byOutcome(a argument) (Criterion, error) {
	spellings := strings.NewReplacer("_", "-", " ", "-", "failedagain", "failed-again")
	outcome := es.Outcome(spellings.Replace(strings.ToLower(a.value())))
	if outcome == "overdue" {
		return Where(p.Is(p.Outcome, es.OutcomeWaiting), p.Until(p.ResentAt, a.overdue)), nil
	}
	if !slices.Contains(es.Outcomes(), outcome) {
		return Criterion{}, invalid("%q is no outcome. Use waiting, overdue, consumed, failed-again or unknown.", text.Name(a.value()))
	}
	return Where(p.Is(p.Outcome, outcome)), nil
}

func byIdentifier(a argument) (Criterion, error) { return Where(identifiedBy(a.value())), nil }

func byIdentifierOrText(a argument) (Criterion, error) {
	v := a.value()
	return Where(p.Any(identifiedBy(v), p.Contains(p.Message, v), p.Contains(p.Description, v), p.Contains(p.Code, v))), nil
}

func identifiedBy(value string) p.Condition {
	key := identity.RecordKey([]byte(value))
	conditions := []p.Condition{p.Is(p.RecordKey, key), p.Is(p.MessageID, value), p.Is(p.TraceID, strings.ToLower(value))}
	if id, err := uuid.Parse(value); err == nil {
		conditions = append(conditions, p.Is(p.ID, id))
	}
	return p.Any(conditions...)
}

func byStack(a argument) (Criterion, error) {
	pattern, err := regexp.Compile(a.value())
	if err != nil {
		return Criterion{}, invalid("The stack trace pattern is no regular expression: %v.", err)
	}
	return StackMatches(pattern), nil
}

func byPayload(a argument) (Criterion, error) { return Criterion{payload: a.value()}, nil }
