package identity

import "github.com/google/uuid"

// Bytes stands for a key and a value, wherever they lie.
func Bytes(key, value []byte) uuid.UUID { return of("bytes").bytes(key).bytes(value).sum() }

// MessageID stands for a message id on a topic, whoever consumes it.
func MessageID(cluster, topic, id string) uuid.UUID {
	return of("message id", cluster, topic, id).sum()
}
