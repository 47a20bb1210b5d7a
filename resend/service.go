package resend

import (
	"time"
)

// Service says how a service's resends are sent and watched, and who owns it.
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

	// Team owns the service. Its tasks, tickets, problems and gauges name it.
	Team string
	// Webhook is the URL that gets the service's tasks, and is treated as a secret. WebhookFile holds it instead.
	// Default: the instance's TaskManager.
	Webhook, WebhookFile string
	// WebhookSecret signs that webhook's events. WebhookSecretFile holds it instead. Default, for JSON: EHS_WEBHOOK_SECRET.
	WebhookSecret, WebhookSecretFile string
	// WebhookFormat is "json" or "slack". Default: "slack" for a URL at hooks.slack.com, and else EHS_WEBHOOK_FORMAT or "json".
	WebhookFormat string
	// JiraProject is the key of the project for the service's tickets. Default: the Tracker's.
	JiraProject string
}
