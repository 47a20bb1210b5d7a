package identity

import "github.com/google/uuid"

// RecordKey stands for a record's key alone. It is zero for an empty key.
func RecordKey(key []byte) uuid.UUID {
	if len(key) == 0 {
		return uuid.Nil
	}
	return of().bytes(key).sum()
}

// Reopened stands for the reopening of the error with this id.
func Reopened(id uuid.UUID) uuid.UUID { return of("reopened").bytes(id[:]).sum() }
