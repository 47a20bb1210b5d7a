package consumer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/text"
)

// Kafka says how to reach the cluster.
type Kafka = kafkaconfig.Config

// Config describes a consuming service.
type Config struct {
	Kafka Kafka
	// Group is the consumer group. Required.
	Group string
	// Topics are the topics to consume. Run requires them.
	Topics []string
	// ErrorTopic receives the reports. Required.
	ErrorTopic string
	// Service names the service in reports, and resends are addressed to it.
	// Keep it when you rename the group. Default: Group.
	Service string

	// OrderTopic keeps each key's messages in order: while one has failed, the later ones are not handled, but reported
	// as waiting. It names a compacted topic, which records them for the next owner of the partition. Optional.
	OrderTopic string

	// Redeliveries is how many more times the handler is called before a
	// failure is reported. The partition waits meanwhile. An error that is
	// marked permanent is reported at once. Default: 0.
	Redeliveries int
	// RedeliveryDelay is the wait before the first redelivery. It doubles, up to a minute. Default: 100 ms.
	RedeliveryDelay time.Duration

	// PollErrors decides what Run does when fetching fails. Default: unreadable
	// data is reported and skipped (Bridge), and any other error is retried (Retry).
	PollErrors pollerror.Strategy
	// OnGap is called with offsets that Run will never hand to the handler, so that you can count them. Optional.
	OnGap func(pollerror.Gap)

	// Encoder writes the reports, as jeap.NewEncoder's does. Default: the native format.
	Encoder failure.Encoder
	// Identify returns a failed message's type and id, for its report. Optional.
	Identify func(*sarama.ConsumerMessage) (messageType, id string)
	// Logger never gets a payload, nor a handler's error text. Default: JSON on standard error.
	Logger *zap.Logger
}

func (c Config) withDefaults() Config {
	// Intake trims names, and a resend must name the service exactly.
	c.Service = strings.TrimSpace(cmp.Or(c.Service, c.Group))
	c.RedeliveryDelay = cmp.Or(c.RedeliveryDelay, 100*time.Millisecond)
	if c.Encoder == nil {
		c.Encoder = native{}
	}
	if c.PollErrors == nil {
		c.PollErrors = pollerror.Split(pollerror.Bridge{}, pollerror.Retry{})
	}
	if c.Logger == nil {
		c.Logger = jobs.DefaultLogger()
	}
	return c
}

func (c Config) validate(handler Handler) error {
	_, err := c.Kafka.Sarama()
	problems := []error{err}
	check := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	check(handler != nil, "the handler is nil")
	check(c.Group != "", "set Config.Group")
	check(c.ErrorTopic != "", "set Config.ErrorTopic to a topic that the Error Handling Service reads")
	check(!slices.Contains(c.Topics, c.ErrorTopic), "take the error topic %q out of Config.Topics", c.ErrorTopic)
	if c.OrderTopic != "" {
		_, isNative := c.Encoder.(native)
		check(isNative, "unset Config.Encoder or Config.OrderTopic: only the native format says which message waits for which")
		check(c.OrderTopic != c.ErrorTopic && !slices.Contains(c.Topics, c.OrderTopic), "give Config.OrderTopic a topic of its own")
	}
	check(len(c.Service) <= text.MaxName, "shorten Config.Service to %d bytes", text.MaxName)
	check(c.Redeliveries >= 0 && c.RedeliveryDelay >= 0, "make Config.Redeliveries and Config.RedeliveryDelay positive")
	return errors.Join(problems...)
}
