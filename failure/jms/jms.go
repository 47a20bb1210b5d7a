// Package jms lets a service take in the dead letters of Apache Artemis, and repost them. It links an AMQP 1.0 client.
package jms

import (
	"github.com/ehs/ehs"
	"github.com/ehs/ehs/internal/app"
	"github.com/ehs/ehs/internal/broker/artemis"
)

// WithArtemis lets the settings name a JMS broker, in EHS_JMS_URL or ehs.WithJMS. Without one, it changes nothing.
func WithArtemis() ehs.Option {
	return ehs.Option(app.Set(func(c *app.Config) { c.NewQueues = artemis.New }))
}
