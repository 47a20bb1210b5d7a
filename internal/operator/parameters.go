package operator

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// Parameter declares a filter. Parsing, the descriptions of operations, the OpenAPI document and the UI's form follow from it.
type Parameter struct {
	Name string
	// Description stands in the OpenAPI document.
	Description string
	// Label and Hint belong to its field in the UI's form. Without a Label it has none.
	Label, Hint string

	// History means that it asks about errors in any state, so that the UI does not keep to the unresolved ones.
	History bool

	// parse is required. It gets at least one value, and none that is blank.
	parse      func(argument) (Criterion, error)
	repeatable bool
	// anyCase is the field whose stored spellings its values stand for, if any.
	anyCase p.Field
	// hasAll means that it has a value for "any", which an operation accepts.
	hasAll bool
	// words describe it in an operation and in the audit trail. Default: its name and, unless they can be personal data, its values.
	words string
}

// Parameters returns the filters of lists, exports and operations.
func Parameters() []Parameter {
	return []Parameter{{
		Name: "state", parse: byState, repeatable: true, hasAll: true,
		Description: "States, or their kinds: unresolved, open, retrying, resent, closed, all. A list.",
	}, {
		Name: "from", parse: byEarliest, Label: "From", Hint: "24h, or 2026-03-01 14:30",
		Description: "Failed at or after: an age such as 24h, or a time such as 2026-03-01 14:30 [Europe/Zurich].",
	}, {
		Name: "to", parse: byLatest, Label: "To", Hint: "1h, or 2026-03-01 16:00",
		Description: "Failed at or before, likewise. A day, a minute or a second counts to its end.",
	}, {
		Name: "service", parse: byText(p.Service), anyCase: p.Service, repeatable: true, Label: "Service",
		Description: "The failing service. Can be repeated, as can topic, type, code, group, ticket and id.",
	}, {
		Name: "topic", parse: byText(p.Topic), anyCase: p.Topic, repeatable: true, Label: "Topic",
		Description: "The original's topic.",
	}, {
		Name: "type", parse: byText(p.MessageType), anyCase: p.MessageType, repeatable: true, Label: "Message type",
		Description: "The message type.",
	}, {
		Name: "code", parse: byText(p.Code), anyCase: p.Code, repeatable: true, Label: "Code",
		Description: "The error code.",
	}, {
		Name: "group", parse: byID(p.GroupID), repeatable: true, Label: "Problem id",
		Description: "A problem's id.",
	}, {
		Name: "ticket", parse: byTicket, anyCase: p.Ticket, repeatable: true, Label: "Ticket", Hint: "A number, or none",
		Description: `The group's ticket, or "none".`,
	}, {
		Name: "id", parse: byID(p.ID), History: true, repeatable: true, words: "selected one by one",
		Description: "An error's id.",
	}, {
		Name: "rule", parse: byID(p.RuleID), History: true, words: "taken by a rule",
		Description: "A rule's id: the errors that it closed, muted or retried.",
	}, {
		Name: "overtaken", parse: byCount(p.OvertakenBy),
		Description: "true: a resend was found to undo a newer message with its key.",
	}, {
		Name: "stuck", parse: byCount(p.Setbacks),
		Description: "true: its resend or task step has failed so far.",
	}, {
		Name: "outcome", parse: byOutcome, History: true, Label: "Outcome of the resend", Hint: "consumed, failed-again, overdue…",
		Description: "What became of its resend: waiting, overdue, consumed, failed-again or unknown.",
	}, {
		Name: "operation", parse: byID(p.OperationID), History: true, repeatable: true,
		Description: "The id of the operation that resent it.",
	}, {
		Name: "failed-in", parse: byOperation(p.FailedIn),
		Description: "An operation's id: its refused errors, and the later attempts of those that failed again.",
	}, {
		Name: "pending-in", parse: byOperation(p.PendingIn),
		Description: "An operation's id: the errors that it has not reached.",
	}, {
		Name: "reason", parse: byPartOf(p.ClosingReason), History: true, Label: "Closing reason", words: "a search in the closing reason",
		Description: "Part of the closing reason.",
	}, {
		Name: "identifier", parse: byIdentifier, History: true, words: "a search in the keys and ids",
		Description: "A whole key, message id, trace id or error id. Quick, however many errors there are.",
	}, {
		Name: "q", parse: byIdentifierOrText, words: "a search in the keys, ids and texts",
		Description: "An identifier, or part of the error's text.",
	}, {
		Name: "stack", parse: byStack, Label: "Stack trace", Hint: "Regular expression", words: "a search in the stack trace",
		Description: "A regular expression (RE2) that the stack trace matches.",
	}, {
		Name: "payload", parse: byPayload, Label: "Inside the payload", Hint: "Reads every message", words: "a search in the payload",
		Description: "Part of the key, the value or a header.",
	}}
}

// argument is what a request gives for one Parameter.
type argument struct {
	name   string
	values []string
	// now is what ages count back from.
	now time.Time
	// overdue is the time up to which a resend that still waits is overdue.
	overdue time.Time
}

// value is for a Parameter that is not repeatable.
func (a argument) value() string { return a.values[0] }

// parsedFilter is a Filter that was given as Parameters.
type parsedFilter struct {
	Filter
	// words describe the criteria that narrow it.
	words []string
	// tooWide refuses it for an operation, if it looks like the work of a script's unset variable.
	tooWide error
}

func (f parsedFilter) describe() string { return cmp.Or(strings.Join(f.words, "; "), "all errors") }

// parseFilter refuses a name that it does not know, since a mistyped one would widen an operation.
func (b *Backend) parseFilter(values url.Values, now time.Time) (f parsedFilter, _ error) {
	byName := url.Values{}
	for _, spelling := range slices.Sorted(maps.Keys(values)) {
		name := strings.ToLower(strings.TrimSpace(spelling))
		byName[name] = append(byName[name], values[spelling]...)
	}
	parameters := Parameters()
	known := mapped(parameters, func(param Parameter) string { return param.Name })
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		i := slices.Index(known, name)
		if i < 0 {
			return f, invalid("%q is no filter. There are: %s.", text.Name(name), strings.Join(known, ", "))
		}
		given := slices.DeleteFunc(mapped(byName[name], Trim), func(v string) bool { return v == "" })
		if len(given) == 0 {
			f.tooWide = invalid("The filter %s is empty. Give it a value, or leave it out.", name)
		} else if err := f.add(parameters[i], argument{name, given, now, b.overdueBy(now)}); err != nil {
			return f, err
		}
	}
	return f, f.checkTimes()
}

// checkTimes refuses a time range that ends before it begins, as 23:00 to 01:00 of one day does.
func (f parsedFilter) checkTimes() error {
	bounds := map[p.Comparison]time.Time{}
	for _, c := range f.Filter {
		if len(c.where) == 1 && c.where[0].Field == p.FailedAt {
			bounds[c.where[0].Comparison], _ = c.where[0].Values[0].(time.Time)
		}
	}
	if len(bounds) == 2 && bounds[p.AtLeast].After(bounds[p.AtMost]) {
		return invalid("The time in from is later than the one in to. Swap them, or give each its date.")
	}
	return nil
}

func (f *parsedFilter) add(param Parameter, a argument) error {
	if len(a.values) > MaxPage {
		return invalid("The filter %s has %d values; the limit is %d.", a.name, len(a.values), MaxPage)
	}
	for _, value := range a.values {
		if err := CheckLength("filter "+a.name, value, MaxSearch); err != nil {
			return err
		}
	}
	if len(a.values) > 1 && !param.repeatable {
		return invalid("The filter %s takes one value.", a.name)
	}
	c, err := param.parse(a)
	if err != nil || c.matchesAll && param.hasAll {
		return err
	}
	if c.matchesAll {
		f.tooWide = invalid("The filter %s matches every error. Correct it, or leave it out.", a.name)
	}
	words := a.name + " " + text.Cut(strings.Join(a.values, ", "), 200)
	if c.searchesPersonalData() {
		words = "a search by " + a.name
	}
	f.Filter, f.words = append(f.Filter, c), append(f.words, cmp.Or(param.words, words))
	return nil
}

// searchesPersonalData reports whether the values looked for must stay out of descriptions. A ticket's number may stand there.
func (c Criterion) searchesPersonalData() bool {
	personal := func(condition p.Condition) bool { return condition.Field != p.Ticket && onMaskedField(condition) }
	return c.matches != nil || c.payload != "" || slices.ContainsFunc(c.where, personal)
}
