package persistence

import "time"

// Query selects and orders rows.
type Query struct {
	Filter Filter
	// OrderBy is ID if empty. Ties are ordered by ID.
	OrderBy    Field
	Descending bool
	// Limit is the most rows to return. Zero means all.
	Limit int
	// Content asks for each error's key, value, headers and stack trace, which are otherwise left empty.
	Content bool
}

// CountQuery counts errors.
type CountQuery struct {
	Filter Filter
	// By gives a Tally for each combination of these fields' values. Without
	// it there is exactly one Tally.
	By []Field
	// Span names the time field whose extremes each Tally reports.
	Span Field
}

// Tally is the number of errors with the same values.
type Tally struct {
	// Values holds the text of each CountQuery.By field.
	Values           []string
	Count            int64
	Earliest, Latest time.Time
}

// Filter matches the rows that meet all its conditions. It is a list, not a
// struct, so that a Store can refuse a condition from a later release:
// ignoring one would widen a bulk action.
type Filter []Condition

// Condition compares a field with values.
type Condition struct {
	Field    Field
	Operator Operator
	// Values are strings, errorstate.States, uuid.UUIDs or time.Times, to suit the field.
	Values []any
}

// Field names something to filter, order or count by.
type Field string

// The fields. Errors have all but ErrorID; groups have ID, Service, Code,
// MessageType and CreatedAt; audit entries have ID and ErrorID.
const (
	ID          Field = "id"
	State       Field = "state"
	Service     Field = "service"
	Code        Field = "code"
	MessageType Field = "message_type"
	Cluster     Field = "cluster"
	Topic       Field = "topic"
	GroupID     Field = "group_id"
	FirstID     Field = "first_id"
	ErrorID     Field = "error_id"
	FailedAt    Field = "failed_at"
	CreatedAt   Field = "created_at"
	DueAt       Field = "due_at"
	ResolvedAt  Field = "resolved_at"
)

// Operator is a way to compare. A time that is zero meets no comparison.
type Operator string

// The operators.
const (
	// OneOf matches any of the values, and so nothing if there are none.
	OneOf Operator = "one of"
	// AtLeast and AtMost take one value.
	AtLeast Operator = "at least"
	AtMost  Operator = "at most"
)

// Is returns the condition that the field has one of the values.
func Is[T any](field Field, values ...T) Condition {
	c := Condition{Field: field, Operator: OneOf}
	for _, v := range values {
		c.Values = append(c.Values, v)
	}
	return c
}

// From returns the condition that the field is at least the value.
func From(field Field, value any) Condition { return Condition{field, AtLeast, []any{value}} }

// Until returns the condition that the field is at most the value.
func Until(field Field, value any) Condition { return Condition{field, AtMost, []any{value}} }
