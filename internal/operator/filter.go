package operator

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// Filter is the one form of a search, for lists, counts, exports and operations. An error must meet all its criteria.
type Filter []Criterion

// Criterion is one thing that an error must meet. A search refuses the zero Criterion, which would match everything.
type Criterion struct {
	// where is checked by the Store.
	where p.Filter
	// matches checks what the Store cannot, on the error as the operator sees it.
	matches      func(es.Error) bool
	needsContent bool
	// payload is text to find in the message, also in its decoded form.
	payload string
	// matchesAll marks a criterion that is known to leave no error out.
	matchesAll bool
}

// Where returns a criterion that the Store checks. A condition on a field that can be masked finds only what the operator sees.
func Where(conditions ...p.Condition) Criterion { return Criterion{where: conditions} }

// StackMatches returns a criterion for the stack trace.
func StackMatches(pattern *regexp.Regexp) Criterion {
	return Criterion{
		matches:      func(e es.Error) bool { return pattern.MatchString(e.Failure.StackTrace) },
		needsContent: true,
		matchesAll:   pattern.MatchString("") && pattern.MatchString("any\ntrace"),
	}
}

// MessageMatches returns a criterion for the failure's message.
func MessageMatches(pattern *regexp.Regexp) Criterion {
	return Criterion{matches: func(e es.Error) bool { return pattern.MatchString(e.Failure.Message) }}
}

// InStates returns a criterion for states, given by their names, by their StateKind, or as unresolved or all.
func InStates(names ...string) (Criterion, error) {
	states, err := parseStates(names)
	if len(states) == len(es.States()) {
		return Criterion{matchesAll: true}, err
	}
	return Where(p.Is(p.State, states...)), err
}

func parseStates(names []string) ([]es.State, error) {
	var named []es.State
	for _, name := range names {
		name = strings.ReplaceAll(strings.ToLower(Trim(name)), "-", "_")
		states := es.StatesWhere(func(s es.State) bool {
			return name == "all" || name == StateKind(s) || name == strings.ToLower(string(s)) || name == "unresolved" && s.Unresolved()
		})
		if len(states) == 0 {
			const advice = "Use unresolved, open, retrying, resent, closed, all, or one of the eight states."
			return nil, invalid("%q is no state. %s", text.Name(name), advice)
		}
		named = append(named, states...)
	}
	return es.StatesWhere(func(s es.State) bool { return slices.Contains(named, s) }), nil
}

// StateKind sums a state up in one word.
func StateKind(s es.State) string {
	switch {
	case s.Open():
		return "open"
	case s == es.TemporaryRetryPending:
		return "retrying"
	case s == es.Deleted || s == es.DeleteOnManualTask:
		return "closed"
	}
	return "resent"
}

// search is a Filter as it applies to one operator.
type search struct {
	// conditions include the operator's scope.
	conditions p.Filter
	// rechecks are the conditions that the Store may have met with a value that is masked for the operator.
	rechecks p.Filter
	// checks are the criteria that the Store cannot apply.
	checks       []func(es.Error) bool
	payloads     []string
	needsContent bool
}

// search limits a filter to the services for which the operator has the permissions, and to what is not masked for them.
func (o Operator) search(filter Filter, permissions ...access.Permission) (search, error) {
	scope, err := o.scope(permissions...)
	if err != nil {
		return search{}, err
	}
	s := search{conditions: append(scope, p.Is(p.Erased, false))}
	for _, c := range filter {
		if len(c.where) == 0 && c.matches == nil && c.payload == "" && !c.matchesAll {
			return search{}, errors.New("a filter has no condition, and would match every error")
		}
		for _, condition := range c.where {
			s.conditions = append(s.conditions, condition)
			if condition.Field == p.Ticket && condition.Comparison == p.OneOf {
				s.conditions = append(s.conditions, o.notByMaskedTicket(condition.Values)...)
			} else if onMaskedField(condition) && o.seesMasks() {
				s.rechecks = append(s.rechecks, condition)
			}
		}
		if c.matches != nil {
			s.checks = append(s.checks, c.matches)
		}
		if c.payload != "" {
			s.payloads = append(s.payloads, c.payload)
		}
		s.needsContent = s.needsContent || c.needsContent || c.payload != ""
	}
	// A Redactor may need the whole message to mask any part of the error.
	s.needsContent = s.needsContent || s.readsEach() && o.seesMasks()
	return s, nil
}

// readsEach reports whether each error that the Store finds must be checked, so that the Store cannot count the matches.
func (s search) readsEach() bool { return len(s.rechecks)+len(s.checks)+len(s.payloads) > 0 }
