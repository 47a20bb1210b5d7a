package resend

import (
	"time"
)

// Service says how a service's resends are sent and watched.
type Service struct {
	// Name matches in any letter case, with * for any characters. In ConsumerGroup and RetryTopic, * stands for the service's name.
	Name string
	// ConsumerGroup is the group whose commits decide the outcome. Default: the one that the report names.
	ConsumerGroup string
	// SettleTime is how long after that group's commit a failure may still be reported. Default: the instance's.
	SettleTime time.Duration
	// RetryTopic receives the resends in place of the original's topic. The service must consume it.
	RetryTopic string
	// SharedTopics allows automatic resends to a topic that other consumer groups read, although those are not known to skip them.
	SharedTopics bool
	// Ordered keeps a resend from undoing a newer message with its key, and sends a key's failures in the order of their offsets.
	Ordered bool
}
