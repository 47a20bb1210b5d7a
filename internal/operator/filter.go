package operator

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/input"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// Parameter describes one filter.
type Parameter struct{ Name, Description string }

// Parameters lists the filters of lists, exports and operations. All that are given must match.
var Parameters = []Parameter{
	{"state", "States, or their kinds: unresolved, open, retrying, resent, closed, all. A list."},
	{"from", "Failed at or after: a time with a zone, or an age such as 24h."},
	{"to", "Failed at or before, likewise."},
	{"service", "The failing service. Can be repeated, as can topic, type, code, group, ticket and id."},
	{"topic", "The original's topic."},
	{"type", "The message type."},
	{"code", "The error code."},
	{"group", "A group's id."},
	{"ticket", `The group's ticket, or "none".`},
	{"id", "An error's id."},
	{"stuck", "true: its resend or task step has failed so far."},
	{"outcome", "What became of its resend: waiting, overdue, consumed, failed-again or unknown."},
	{"operation", "The id of the operation that resent it."},
	{"reason", "Part of the closing reason."},
	{"identifier", "A whole key, message id, trace id or error id. Quick, however many errors there are."},
	{"q", "An identifier, or part of the error's text."},
	{"stack", "A regular expression (RE2) that the stack trace matches."},
	{"payload", "Part of the key, the value or a header."},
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

// filter is conditions for the Store, and searches that need the message itself.
type filter struct {
	conditions             p.Filter
	identifier, q, payload string
	reason                 string
	tickets                []string
	stack                  *regexp.Regexp
	// words say what it matches, without the words searched for: those can be personal data.
	words []string
	// overdue is the time before which a resend that still waits is overdue.
	overdue time.Time
}

// parseFilter refuses a name that it does not know, since a mistyped one would widen a bulk action.
func (b *Backend) parseFilter(values url.Values, now time.Time) (f filter, err error) {
	f.conditions, f.overdue = p.Filter{p.Is(p.Erased, false)}, b.overdueBy(now)
	// Two spellings of a name are one filter. Otherwise one of the two searches would not be checked against the masks.
	byName := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		plain := strings.ToLower(strings.TrimSpace(name))
		byName[plain] = append(byName[plain], values[name]...)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		given := slices.DeleteFunc(mapped(byName[name], tidy), func(v string) bool { return v == "" })
		switch {
		case !slices.ContainsFunc(Parameters, func(p Parameter) bool { return p.Name == name }):
			err = invalid("%q is no filter. There are: %s.", text.Name(name), strings.Join(mapped(Parameters, func(p Parameter) string { return p.Name }), ", "))
		case len(given) > MaxPage:
			err = invalid("The filter %s has %d values; the limit is %d.", name, len(given), MaxPage)
		case len(given) > 0:
			if err = checkLength("filter "+name, slices.MaxFunc(given, func(a, b string) int { return len(a) - len(b) }), MaxSearch); err == nil {
				err = f.add(name, given, now)
			}
		}
		if err != nil {
			return f, err
		}
	}
	return f, nil
}

func (f *filter) add(name string, values []string, now time.Time) error {
	where := func(c p.Condition) {
		f.conditions, f.words = append(f.conditions, c), append(f.words, name+" "+text.Cut(strings.Join(values, ", "), 200))
	}
	switch name {
	case "service", "topic", "type", "code":
		where(p.Is(map[string]p.Field{"service": p.Service, "topic": p.Topic, "type": p.MessageType, "code": p.Code}[name], values...))
	case "ticket":
		f.tickets = mapped(values, func(v string) string {
			if strings.EqualFold(v, "none") {
				return ""
			}
			return v
		})
		where(p.Is(p.Ticket, f.tickets...))
	case "state":
		states, err := parseStates(input.List(strings.Join(values, ",")))
		if len(states) < len(es.States()) {
			where(p.Is(p.State, states...))
		}
		return err
	case "group", "operation", "id":
		var ids []uuid.UUID
		for _, value := range values {
			id, err := uuid.Parse(value)
			if err != nil {
				return invalid("The %s %q is not an id.", name, text.Name(value))
			}
			ids = append(ids, id)
		}
		if name != "id" {
			where(p.Is(map[string]p.Field{"group": p.GroupID, "operation": p.OperationID}[name], ids...))
		} else {
			f.conditions, f.words = append(f.conditions, p.Is(p.ID, ids...)), append(f.words, "selected one by one")
		}
	default:
		if len(values) > 1 {
			return invalid("The filter %s takes one value.", name)
		}
		return f.addSingle(name, values[0], now, where)
	}
	return nil
}

func (f *filter) addSingle(name, value string, now time.Time, where func(p.Condition)) (err error) {
	switch name {
	case "from", "to":
		t, known := input.Time(value)
		if age, err := input.Duration(value); err == nil {
			t = now.Add(-age)
		} else if !known || t.Year() < 2000 {
			return invalid("%s=%q is neither a time with a zone, such as 2026-03-01T14:30:00Z, nor an age, such as 24h.", name, text.Name(value))
		}
		where(map[string]p.Condition{"from": p.From(p.FailedAt, t), "to": p.Until(p.FailedAt, t)}[name])
		return nil
	case "stuck":
		stuck, err := input.Bool(value)
		if err != nil {
			return invalid("The filter stuck: %v.", err)
		}
		where(map[bool]p.Condition{true: p.From(p.Setbacks, 1), false: p.Is(p.Setbacks, 0)}[stuck])
		return nil
	case "outcome":
		outcome := es.Outcome(strings.NewReplacer("_", "-", " ", "-", "failedagain", "failed-again").Replace(strings.ToLower(value)))
		if outcome == "overdue" {
			outcome, f.conditions = es.OutcomeWaiting, append(f.conditions, p.Until(p.ResentAt, f.overdue))
		}
		if !slices.Contains(es.Outcomes(), outcome) {
			return invalid("%q is no outcome. Use waiting, overdue, consumed, failed-again or unknown.", text.Name(value))
		}
		where(p.Is(p.Outcome, outcome))
		return nil
	case "reason":
		f.reason, f.conditions = value, append(f.conditions, p.Contains(p.ClosingReason, value))
	case "q":
		f.q, f.conditions = value, append(f.conditions, p.Any(identifiedBy(value), p.Contains(p.Message, value), p.Contains(p.Description, value), p.Contains(p.Code, value)))
	case "identifier":
		f.identifier, f.conditions = value, append(f.conditions, identifiedBy(value))
	case "payload":
		f.payload = value
	case "stack":
		if f.stack, err = regexp.Compile(value); err != nil {
			return invalid("The stack trace pattern is no regular expression: %v.", err)
		}
	}
	f.words = append(f.words, "a search in the "+map[string]string{
		"reason": "closing reason", "identifier": "keys and ids", "q": "keys, ids and texts", "payload": "payload", "stack": "stack trace",
	}[name])
	return nil
}

func identifiedBy(value string) p.Condition {
	conditions := []p.Condition{p.Is(p.RecordKey, identity.RecordKey([]byte(value))), p.Is(p.MessageID, value), p.Is(p.TraceID, strings.ToLower(value))}
	if id, err := uuid.Parse(value); err == nil {
		conditions = append(conditions, p.Is(p.ID, id))
	}
	return p.Any(conditions...)
}

func parseStates(names []string) ([]es.State, error) {
	is := func(name string, s es.State) bool {
		return slices.Contains([]string{"all", StateKind(s), strings.ToLower(string(s))}, name) || name == "unresolved" && s.Unresolved()
	}
	names = mapped(names, func(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") })
	for _, name := range names {
		if !slices.ContainsFunc(es.States(), func(s es.State) bool { return is(name, s) }) {
			return nil, invalid("%q is no state. Use unresolved, open, retrying, resent, closed, all, or one of the eight states.", text.Name(name))
		}
	}
	return es.StatesWhere(func(s es.State) bool {
		return slices.ContainsFunc(names, func(name string) bool { return is(name, s) })
	}), nil
}

func (f filter) describe() string {
	if len(f.words) == 0 {
		return "all errors"
	}
	return strings.Join(f.words, "; ")
}

func mentions(part string, texts ...string) bool {
	part = strings.ToLower(part)
	return slices.ContainsFunc(texts, func(s string) bool { return strings.Contains(strings.ToLower(s), part) })
}

// matchesShown repeats the Store's search on an error as the operator sees it, so that what is masked cannot be found.
func (f filter) matchesShown(e es.Error) bool {
	identifies := func(value string) bool {
		id, _ := uuid.Parse(value)
		return value == "" || value == string(e.Event.Key) || value == e.Event.ID || strings.EqualFold(value, e.Failure.TraceID) || id == e.ID
	}
	return identifies(f.identifier) && mentions(f.reason, e.ClosingReason) &&
		(identifies(f.q) || mentions(f.q, e.Failure.Message, e.Failure.Description, e.Failure.Code))
}

// matches applies the searches that the Store cannot, likewise.
func (f filter) matches(e es.Error) bool {
	if f.stack != nil && !f.stack.MatchString(e.Failure.StackTrace) {
		return false
	}
	inRecord := func(r *es.Record) bool {
		return r != nil && mentions(f.payload, append(mapped(r.Headers, func(h es.Header) string { return string(h.Value) }), string(r.Key), string(r.Value))...)
	}
	return f.payload == "" || inRecord(&e.Event.Record) || inRecord(e.Edited)
}
