package main

import (
	"context"
	"sync"
	"testing"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
)

func TestAnUnreadableOrderIsReported(t *testing.T) {
	var recorder consumer.Recorder
	if err := recorder.Deliver(t.Context(), bill, &sarama.ConsumerMessage{Value: []byte("{")}); err != nil {
		t.Fatal(err)
	}
	if reports := recorder.Reports(); len(reports) != 1 || reports[0].Failure.Code != "UNREADABLE_ORDER" {
		t.Errorf("reports: %+v", reports)
	}
}

func TestInAGroupOfTheServicesOwn(t *testing.T) {
	e := ehstest.Start(t)
	e.Watch("billing", "orders")
	config, err := e.Kafka().Sarama()
	if err != nil {
		t.Fatal(err)
	}
	group, err := sarama.NewConsumerGroup(e.Kafka().Brokers, "billing", config)
	if err != nil {
		t.Fatal(err)
	}
	handler, err := consumer.Wrap(consumer.Config{Kafka: e.Kafka(), Group: "billing", ErrorTopic: ehstest.ErrorTopic}, bill)
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		defer handler.Close()
		for group.Consume(context.Background(), []string{"orders"}, handler) == nil { //nolint:revive // each call is one session
		}
	})
	defer running.Wait()
	defer func() { _ = group.Close() }()

	e.Produce(consumer.Record{Topic: "orders", Value: []byte(`{"currency": "CHF"}`)})
	e.Produce(consumer.Record{Topic: "orders", Value: []byte(`{"currency": "EUR"}`)})
	if errs := e.Errors(); len(errs) != 1 || errs[0].Failure.Code != "NO_RATE" || errs[0].Event.Offset != 1 {
		t.Errorf("errors: %+v", errs)
	}
}
