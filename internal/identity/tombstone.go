package identity

import (
	"slices"

	"github.com/ehs/ehs/errorstate"
)

const (
	// EmptyContent is what jEAP reports for a null value, and also for one that it has no bytes of, such as a String.
	EmptyContent = "EMPTY_CONTENT"
	// TombstoneHeader says that EmptyContent stands for null. Our encoder adds it to the headers that jEAP stores and resends.
	TombstoneHeader = "ehs-tombstone"
)

// RestoreTombstone returns a record that is known to be a tombstone with its null value. It returns any other as it is.
func RestoreTombstone(record errorstate.Record) errorstate.Record {
	isMark := func(h errorstate.Header) bool { return h.Key == TombstoneHeader }
	if string(record.Value) == EmptyContent && slices.ContainsFunc(record.Headers, isMark) {
		record.Value, record.Headers = nil, slices.DeleteFunc(slices.Clone(record.Headers), isMark)
	}
	return record
}
