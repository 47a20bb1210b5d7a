package identity

import "github.com/google/uuid"

// Bytes is a digest of a key and a value, without their topic or position.
func Bytes(key, value []byte) uuid.UUID { return newDigest("bytes").bytes(key).bytes(value).sum() }

// MessageID is a digest of a message id on a topic, whoever consumes it.
func MessageID(cluster, topic, id string) uuid.UUID {
	return newDigest("message id", cluster, topic, id).sum()
}
