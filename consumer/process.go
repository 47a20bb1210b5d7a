package consumer

import (
	"context"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/jobs"
)

const maxRedeliveryDelay = time.Minute

// process hands a message to the handler and returns the report of its failure, if any.
// It fails only if ctx ended first: then the message is neither processed nor failed.
func (c *Config) process(ctx context.Context, handler Handler, m *sarama.ConsumerMessage, backup *messageCopy) (*report, error) {
	original := backup.copyOf(m)
	visible, ours := Accept(original, c.Service)
	if !ours {
		return nil, nil
	}
	for redeliveries := 0; ; redeliveries++ {
		// The handler may have changed the message, and must not see a resend's headers.
		if redeliveries > 0 || len(visible.Headers) != len(original.Headers) {
			m = kafka.Message(visible.Clone())
		}
		err := Protect(func() error { return handler(ctx, m) })
		if err == nil {
			return nil, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		report := NewReport(original.Clone(), c.Service, c.Group, err)
		if redeliveries >= c.Redeliveries || report.Failure.Temporality == errorstate.TemporalityPermanent {
			c.identify(&report.Original, visible)
			return &report, nil
		}
		if !jobs.Sleep(ctx, jobs.Backoff(c.RedeliveryDelay, max(c.RedeliveryDelay, maxRedeliveryDelay), redeliveries)) {
			return nil, ctx.Err()
		}
	}
}

func (c *Config) identify(event *errorstate.CausingEvent, record Record) {
	if c.Identify != nil {
		// Identify may panic on the same malformed message that the handler failed on.
		_ = Protect(func() error {
			event.Type, event.ID = c.Identify(kafka.Message(record.Clone()))
			return nil
		})
	}
}
