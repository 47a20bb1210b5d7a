// Command updates is a consumer for the tests of order per key. It appends each update that it applies to a file.
// An update's value is its number, and the time in milliseconds until which it fails.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer"
)

func main() {
	if err := run(os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(broker, topic, errorTopic, orderTopic, path string) error {
	applied, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return consumer.Run(context.Background(), consumer.Config{
		Group: topic + "-billing", Service: "billing", Topics: []string{topic}, ErrorTopic: errorTopic, OrderTopic: orderTopic,
		Kafka: consumer.Kafka{Brokers: []string{broker}, Configure: func(c *sarama.Config) {
			c.Consumer.Group.Session.Timeout, c.Consumer.Group.Heartbeat.Interval = 6*time.Second, time.Second
		}},
	}, func(_ context.Context, m *sarama.ConsumerMessage) error {
		var number, failsUntil int64
		if _, err := fmt.Sscan(string(m.Value), &number, &failsUntil); err != nil {
			return err
		}
		if time.Now().UnixMilli() < failsUntil {
			return consumer.Temporary(nil, "BUSY", "")
		}
		_, err := fmt.Fprintln(applied, string(m.Key), number, m.Offset, m.Timestamp.UnixMilli())
		return err
	})
}
