package consumer

import (
	"context"
	"slices"
	"sync"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/broker/kafka"
)

// Recorder stands in for Kafka in a handler's unit test. The zero Recorder is ready, also for concurrent use.
type Recorder struct {
	// Config gives the service's name, its redeliveries and Identify. Redeliveries do not wait, and OrderTopic has no effect.
	Config Config

	mu      sync.Mutex
	reports []failure.MessageProcessingFailedEvent
}

// Deliver treats the message as Run does, and records the report instead of
// sending it. It fails only if ctx ended while the handler ran.
func (r *Recorder) Deliver(ctx context.Context, handler Handler, message *sarama.ConsumerMessage) error {
	config := r.Config.withDefaults()
	config.RedeliveryDelay = 0
	clone := kafka.Message(kafka.Record(message).Clone()) // the test may deliver its message again
	report, err := config.process(ctx, handler, clone, &messageCopy{})
	if report != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.reports = append(r.reports, *report)
	}
	return err
}

// Reports returns the failures so far, in order.
func (r *Recorder) Reports() []failure.MessageProcessingFailedEvent {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.reports)
}
