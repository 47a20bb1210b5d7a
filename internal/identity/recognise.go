package identity

import (
	"bytes"
	"encoding/json"
	"math/big"

	"github.com/ehs/ehs/errorstate"
)

// Reported is what a report says of its original. A null key may stand for one that was not copied, and so may a value that is not exact.
type Reported struct {
	errorstate.Record
	// ExactKey and ExactValue name the parts that cannot differ from the original's.
	ExactKey, ExactValue bool
}

// Verdict says whether a record is the reported one.
type Verdict int

// The verdicts.
const (
	Unsure Verdict = iota
	SameRecord
	OtherRecord
)

// Recognise says whether the record at the reported position is the reported one. It is not if the topic was created again.
// It compares only what the report copied from the record, never the times of two machines.
func (r Reported) Recognise(found errorstate.Record) Verdict {
	otherKey, sameValue := r.Key != nil && !bytes.Equal(found.Key, r.Key), bytes.Equal(found.Value, r.Value)
	switch {
	case r.ExactKey && otherKey, r.ExactValue && !sameValue:
		return OtherRecord
	case !r.Timestamp.IsZero() && found.Timestamp.UnixMilli() == r.Timestamp.UnixMilli():
		return SameRecord
	case !r.Timestamp.IsZero(), otherKey && r.Value == nil:
		return OtherRecord
	case otherKey:
		return Unsure
	case sameValue && (r.Key != nil || r.Value != nil || r.ExactValue), sameDocument(found.Value, r.Value):
		return SameRecord
	}
	return Unsure
}

// sameDocument reports whether one JSON value can be the other serialized again:
// they have some value in common, and differ only in form and in members that one lacks.
func sameDocument(a, b []byte) bool {
	shared, agree := compare(parseJSON(a), parseJSON(b))
	return agree && shared > 0
}

func parseJSON(document []byte) (value any) {
	if json.Valid(document) {
		decoder := json.NewDecoder(bytes.NewReader(document))
		decoder.UseNumber()
		_ = decoder.Decode(&value)
	}
	return value
}

// compare counts the strings, numbers and booleans that both have. A null counts as a member that is missing.
func compare(a, b any) (shared int, agree bool) {
	if a == nil || b == nil {
		return 0, true
	}
	add := func(a, b any) {
		n, same := compare(a, b)
		shared, agree = shared+n, agree && same
	}
	switch a := a.(type) {
	case map[string]any:
		var members map[string]any
		members, agree = b.(map[string]any)
		for name := range a {
			add(a[name], members[name])
		}
	case []any:
		items, isList := b.([]any)
		agree = isList && len(items) == len(a)
		for i := range min(len(a), len(items)) {
			add(a[i], items[i])
		}
	case json.Number:
		number, _ := b.(json.Number)
		return 1, sameNumber(a, number)
	default:
		return 1, a == b
	}
	return shared, agree
}

// sameNumber is true for 12.50 and 12.5, and false for two ids that one float64 would stand for.
func sameNumber(a, b json.Number) bool {
	const maxDigits, bits = 100, 512
	if a == b || max(len(a), len(b)) > maxDigits {
		return a == b
	}
	x, _, errA := big.ParseFloat(string(a), 10, bits, big.ToNearestEven)
	y, _, errB := big.ParseFloat(string(b), 10, bits, big.ToNearestEven)
	return errA == nil && errB == nil && x.Cmp(y) == 0
}
