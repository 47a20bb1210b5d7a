package identity

import (
	"slices"
	"strings"
	"time"

	"github.com/ehs/ehs/errorstate"
)

// An error's warnings are the only record of where its bytes came from, so these texts are stored data and must never change.
const (
	// CopyWarning starts the warning of an error that holds its report's copy. The cause follows.
	CopyWarning = "This is a copy, because the original could not be read"
	// ImportWarning starts the warning of an error that holds jEAP's copy.
	ImportWarning = "It was imported from jEAP."
	// UnconfirmedWarning starts the warning of an error for which Recognise was Unsure.
	UnconfirmedWarning = "The report holds too little to confirm that the record at its position is the one that failed."
	// TombstoneWarning follows the warning of a jEAP copy whose value is known to be null.
	TombstoneWarning = "The service reported it as a tombstone."
)

func hasWarning(e errorstate.Error, words string) bool {
	return slices.ContainsFunc(e.Warnings, func(warning string) bool { return strings.Contains(warning, words) })
}

// IsCopy reports whether the error holds a copy that may differ from the message.
func IsCopy(e errorstate.Error) bool {
	return !e.Event.Incomplete && (hasWarning(e, CopyWarning) || hasWarning(e, ImportWarning))
}

// IsUnconfirmed reports whether only an operator can tell that the error holds the right record.
func IsUnconfirmed(e errorstate.Error) bool { return hasWarning(e, UnconfirmedWarning) }

// WasGone reports whether intake found no record at the error's position. A record that is there now was written later.
func WasGone(e errorstate.Error) bool {
	return hasWarning(e, "the record is not there") && !hasWarning(e, "another lies") || hasWarning(e, "does not exist")
}

// MayLackKey reports whether v0.1.0 may have taken the error's original for another record, only because jEAP reports no String key.
func MayLackKey(e errorstate.Error) bool {
	return IsCopy(e) && e.Format == "jeap" && e.Event.Key == nil && hasWarning(e, "another lies")
}

// CorrectStoredCopy corrects the copies that v0.1.0 stored: it kept Spring's base64, and took each EmptyContent for a tombstone.
// The error must have been read with its content.
func CorrectStoredCopy(e errorstate.Error) errorstate.Error {
	switch {
	case !IsCopy(e):
	case e.Format == "jeap":
		e.Event.Incomplete = e.Event.Value == nil && !hasWarning(e, TombstoneWarning)
	case e.Format == "spring-kafka" || e.Format == "spring-cloud-stream":
		e.Event.Record = UnwrapBytes(e.Event.Record)
	}
	return e
}

// FirstTimestamp is the error's FirstTimestamp. v0.1.0 and the import store none, so only their first attempts have one.
func FirstTimestamp(e errorstate.Error) time.Time {
	if e.FirstTimestamp.IsZero() && e.Attempt == 1 && e.FirstOffset == e.Event.Offset {
		return e.Event.Timestamp
	}
	return e.FirstTimestamp
}
