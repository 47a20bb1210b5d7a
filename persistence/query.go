package persistence

import (
	"time"

	"github.com/google/uuid"
)

// Query selects and orders rows.
type Query struct {
	Filter Filter
	// OrderBy is ID if empty. Ties are ordered by ID.
	OrderBy    Field
	Descending bool
	// After skips the rows up to and including this one, unless its ID is zero.
	After Cursor
	// Offset skips this many rows, for numbered pages. It needs a Limit.
	Offset int
	// Limit is the most rows to return. Zero means all.
	Limit int
	// Content asks for each error's key, value, headers, stack trace and edited
	// record, which are otherwise left empty.
	Content bool
	// Headers asks for each error's key and headers, without the rest of its content.
	Headers bool
	// Brief lets the Store cut each error's message and description after BriefText characters, and leave out its stack trace.
	Brief bool
	// MaxBytes ends the result with the error that brings its texts and content to about this size. Zero means no limit.
	MaxBytes int
}

// BriefText is the least that a Store keeps of a text under Query.Brief.
const BriefText = 2048

// Cursor is a row's place in an order.
type Cursor struct {
	// Value is the row's value of Query.OrderBy.
	Value any
	ID    uuid.UUID
}

// CountQuery counts errors.
type CountQuery struct {
	Filter Filter
	// By gives a Tally for each combination of these fields' values. Without
	// it there is exactly one Tally.
	By []Field
	// Span names the time field whose extremes each Tally reports.
	Span Field
	// Bucket splits each Tally by Span, at the multiples of this duration since 1970.
	// The extremes may then be any times within the bucket.
	Bucket time.Duration
	// Limit stops counting at this many errors in all. Zero means no limit.
	Limit int
	// Largest lets a Store return only this many tallies: the largest first, and equal ones by their first value.
	// It then sets their Among. It needs By.
	Largest int
}

// Tally is the number of errors with the same values.
type Tally struct {
	// Values holds the text of each CountQuery.By field.
	Values           []string
	Count            int64
	Earliest, Latest time.Time
	// Among is how many tallies there would be without CountQuery.Largest.
	Among int
}

// Filter matches the rows that meet all its conditions. It is a list, not a
// struct, so that a Store can refuse a condition from a later release:
// ignoring one would widen a bulk action.
type Filter []Condition

// Condition compares a field with values.
type Condition struct {
	Field      Field
	Comparison Comparison
	// Values are strings, states, numbers, booleans, uuid.UUIDs or time.Times, to suit the field.
	Values []any
	// Conditions are set only for AnyOf, which has no Field and no Values.
	Conditions []Condition
}

// Field names something to filter, order or count by.
type Field string

// The fields of errors. Groups have ID, Alias, MergedInto, Service, Code, MessageType, Ticket, CreatedAt and ClosedAt.
const (
	ID            Field = "id"
	State         Field = "state"
	Service       Field = "service"
	Code          Field = "code"
	Message       Field = "message"
	Description   Field = "description"
	TraceID       Field = "trace_id"
	MessageType   Field = "message_type"
	MessageID     Field = "message_id"
	Publisher     Field = "publisher"
	Temporality   Field = "temporality"
	Cluster       Field = "cluster"
	Topic         Field = "topic"
	GroupID       Field = "group_id"
	MergedFrom    Field = "merged_from"
	RuleID        Field = "rule_id"
	FirstID       Field = "first_id"
	FirstOffset   Field = "first_offset"
	ClosingReason Field = "closing_reason"
	Erased        Field = "erased"
	FailedAt      Field = "failed_at"
	CreatedAt     Field = "created_at"
	DueAt         Field = "due_at"
	ResolvedAt    Field = "resolved_at"
	PublishedAt   Field = "published_at"
	TaskID        Field = "task_id"
	Format        Field = "format"
	ConsumerGroup Field = "consumer_group"
	DeadLetter    Field = "dead_letter"
	OvertakenBy   Field = "overtaken_by"
	// Size is that of the record and the stack trace together.
	Size Field = "content_size"
	// These, and OperationID, are fields of the error's Resend.
	ResentAt        Field = "resent_at"
	ResendTopic     Field = "resend_topic"
	ResendPartition Field = "resend_partition"
	ResendOffset    Field = "resend_offset"
	ResendGroup     Field = "resend_group"
	Outcome         Field = "outcome"
	// RecordKey is Keys.RecordKey.
	RecordKey Field = "key_digest"
	// Setbacks is Setback.Count.
	Setbacks Field = "setbacks"
	// Ticket is the ticket of the error's group. It is empty if there is none.
	Ticket Field = "ticket"
)

// More fields. Audit entries have ID, ErrorID, GroupID, OperationID, Service,
// Action, User, Detail and CreatedAt. Operations have ID, State and UpdatedAt. Items have
// OperationID, State, Position and, as ID, their error's id.
const (
	Action      Field = "action"
	Alias       Field = "alias"
	ClosedAt    Field = "closed_at"
	Detail      Field = "detail"
	ErrorID     Field = "error_id"
	MergedInto  Field = "merged_into"
	OperationID Field = "operation_id"
	Position    Field = "position"
	UpdatedAt   Field = "updated_at"
	User        Field = "user_name"
)

// Comparison is a way to compare. A time that is zero meets no comparison.
type Comparison string

// The comparisons.
const (
	// OneOf matches any of the values, and so nothing if there are none. A zero id counts only as the sole value.
	OneOf Comparison = "one of"
	// AtLeast and AtMost take one value.
	AtLeast Comparison = "at least"
	AtMost  Comparison = "at most"
	// Containing matches text that holds the one value, in any letter case.
	Containing Comparison = "containing"
	// ContainingExactly matches text that holds the one value, which is not empty, in the same letter case.
	ContainingExactly Comparison = "containing exactly"
	// PendingIn matches the ID of an error that is a pending item of the operation whose id is the one value.
	PendingIn Comparison = "pending in"
	// FailedIn matches the ID of an error that is a failed item of that operation, or a further attempt
	// of a message whose resend by it failed again. It does not match the operation's pending items.
	FailedIn Comparison = "failed in"
	// OtherThan matches a row whose field differs from the one value, or has no value.
	OtherThan Comparison = "other than"
	// AnyOf matches what meets one of its conditions.
	AnyOf Comparison = "any of"
)

// Is returns the condition that the field has one of the values.
func Is[T any](field Field, values ...T) Condition {
	c := Condition{Field: field, Comparison: OneOf}
	for _, v := range values {
		c.Values = append(c.Values, v)
	}
	return c
}

// From returns the condition that the field is at least the value.
func From(field Field, value any) Condition {
	return Condition{Field: field, Comparison: AtLeast, Values: []any{value}}
}

// Until returns the condition that the field is at most the value.
func Until(field Field, value any) Condition {
	return Condition{Field: field, Comparison: AtMost, Values: []any{value}}
}

// Contains returns the condition that the field holds the text.
func Contains(field Field, text string) Condition {
	return Condition{Field: field, Comparison: Containing, Values: []any{text}}
}

// ContainsExactly is Contains with regard to letter case.
func ContainsExactly(field Field, text string) Condition {
	return Condition{Field: field, Comparison: ContainingExactly, Values: []any{text}}
}

// InOperation returns the condition that an error is PendingIn or FailedIn an operation.
func InOperation(comparison Comparison, operation uuid.UUID) Condition {
	return Condition{Field: ID, Comparison: comparison, Values: []any{operation}}
}

// Any returns the condition that one of the conditions is met.
func Any(conditions ...Condition) Condition {
	return Condition{Comparison: AnyOf, Conditions: conditions}
}
