package identity

import "github.com/google/uuid"

// RecordKey is a digest of a record's key alone. It is zero for an empty key.
func RecordKey(key []byte) uuid.UUID {
	if len(key) == 0 {
		return uuid.Nil
	}
	return newDigest().bytes(key).sum()
}

// Reopened is a digest of the reopening of the error with this id.
func Reopened(id uuid.UUID) uuid.UUID { return newDigest("reopened").bytes(id[:]).sum() }
