package main

import (
	"context"
	"errors"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/internal/broker/kafka"
)

// bareGroup marks each message, and first sends the report of one that fails and waits for the answer.
type bareGroup struct {
	consumer.Config
	handle   consumer.Handler
	producer sarama.SyncProducer
}

// runBare fetches with package consumer's settings. Its producer has sarama's defaults, but waits for all replicas.
func runBare(ctx context.Context, config consumer.Config, handle consumer.Handler) (err error) {
	fetching, err := config.Kafka.Sarama()
	if err != nil {
		return err
	}
	sending := sarama.NewConfig()
	sending.Net.Proxy = fetching.Net.Proxy
	sending.Producer.RequiredAcks, sending.Producer.Return.Successes = sarama.WaitForAll, true
	producer, err := sarama.NewSyncProducer(config.Kafka.Brokers, sending)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, producer.Close()) }()
	group, err := sarama.NewConsumerGroup(config.Kafka.Brokers, config.Group, fetching)
	if err != nil {
		return err
	}
	if err = group.Consume(ctx, config.Topics, bareGroup{config, handle, producer}); err == nil && ctx.Err() == nil {
		err = errors.New("the bare group's session has ended early")
	}
	return errors.Join(err, group.Close())
}

func (bareGroup) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (bareGroup) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (g bareGroup) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	ctx := session.Context()
	for message := range claim.Messages() {
		// Protect ends the stack trace where package consumer does, so that the reports have the same size.
		if failure := consumer.Protect(func() error { return g.handle(ctx, message) }); failure != nil {
			if err := g.report(message, failure); err != nil {
				return err
			}
		}
		session.MarkMessage(message, "")
	}
	return nil
}

func (g bareGroup) report(message *sarama.ConsumerMessage, failure error) error {
	for whole := range consumer.NewReport(kafka.Record(message), g.Group, g.Group, failure).Records(g.ErrorTopic) {
		return sendRecord(g.producer, whole)
	}
	return errors.New("the report has no record")
}
