package franzgo_test

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/examples/consumer/franzgo"
)

func TestReportsItsOwnFailureAndSkipsAnothersResends(t *testing.T) {
	e, payload := ehstest.Start(t), bytes.Repeat([]byte("too large for this client to report whole "), 100)
	e.Watch("billing", "orders")
	client, err := kgo.NewClient(kgo.SeedBrokers(e.Kafka().Brokers...), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"),
		kgo.DisableAutoCommit(), kgo.ProducerBatchMaxBytes(2048))
	if err != nil {
		t.Fatal(err)
	}
	var calls atomic.Int32
	handle := func(_ context.Context, r consumer.Record) error {
		if !bytes.Equal(r.Value, payload) || len(r.Headers) != 0 {
			t.Errorf("handled %+v", r)
		}
		if calls.Add(1) == 1 {
			return consumer.Temporary(nil, "BANK_DOWN", "")
		}
		return nil
	}
	service := franzgo.Service{Client: client, Name: "billing", Group: "billing", ErrorTopic: ehstest.ErrorTopic, Handle: handle}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		defer client.Close()
		if err := service.Run(t.Context()); !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
	e.Consume("mail", "orders", func(context.Context, *sarama.ConsumerMessage) error { return consumer.Temporary(nil, "SMTP_DOWN", "") })

	e.Produce(consumer.Record{Topic: "orders", Value: payload})
	e.Advance(100 * time.Second)
	if errs := e.Errors(); calls.Load() != 2 || len(errs) != 4 {
		t.Errorf("%d calls and %d errors, want 2, and 1 of billing's with 3 of mail's", calls.Load(), len(errs))
	}
}
