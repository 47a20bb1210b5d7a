// Package artemis is the adapter for Apache Artemis. It speaks AMQP 1.0, and asks about queues through the management address.
package artemis

import (
	"sync"
	"sync/atomic"

	"github.com/ehs/ehs/internal/broker"
)

// Broker implements broker.Queues.
type Broker struct {
	broker.Fallbacks
	config     broker.JMSConfig
	management management
	// leaving holds the ids that Leave was given during the current batch.
	leaving     sync.Map
	unreachable atomic.Bool
}

// New connects to nothing yet.
func New(config broker.JMSConfig) broker.Queues {
	b := &Broker{config: config}
	b.management = management{dial: b.dial, turn: make(chan struct{}, 1)}
	return b
}

// Close implements broker.Queues.
func (b *Broker) Close() { b.management.close() }

// Unreachable implements broker.Inspector.
func (b *Broker) Unreachable() bool { return b.unreachable.Load() }
