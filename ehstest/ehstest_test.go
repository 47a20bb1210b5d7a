package ehstest_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/errorstate"
)

func TestFailsTwiceThenSucceeds(t *testing.T) {
	e := ehstest.Start(t)
	var calls atomic.Int32
	e.Consume("billing", "orders", func(context.Context, *sarama.ConsumerMessage) error {
		if calls.Add(1) <= 2 {
			return consumer.Temporary(errors.New("no answer"), "BANK_DOWN", "")
		}
		return nil
	})
	e.Produce(consumer.Record{Topic: "orders", Value: []byte(`{"id": 1}`)})
	e.Advance(time.Hour)
	if errs := e.Errors(); calls.Load() != 3 || len(errs) != 2 || errs[1].State != errorstate.TemporaryRetried {
		t.Errorf("%d calls, and errors %+v", calls.Load(), errs)
	}
}

func TestTheDefaultStrategyAsksAnOperatorAfterFifteenRetries(t *testing.T) {
	e := ehstest.Start(t)
	e.Consume("billing", "orders", func(context.Context, *sarama.ConsumerMessage) error { return consumer.Temporary(nil, "DOWN", "") })
	e.Produce(consumer.Record{Topic: "orders"})
	e.Advance(23 * time.Second)
	if errs := e.Errors(); len(errs) != 1 || errs[0].State != errorstate.TemporaryRetryPending {
		t.Fatalf("before the first delay: %+v", errs)
	}
	e.Advance(10 * 24 * time.Hour)
	if errs := e.Errors(); len(errs) != 16 || errs[15].State != errorstate.Permanent {
		t.Errorf("%d errors, the last %+v", len(errs), errs[len(errs)-1])
	}
}

func TestProductionOptionsForKafkaAndHTTPAreOverruled(t *testing.T) {
	e := ehstest.Start(t, ehs.WithHTTP(ehs.HTTP{ProbeAddr: "127.0.0.1:0"}),
		ehs.WithKafka(ehs.Kafka{Brokers: []string{"127.0.0.1:1"}, CAFile: "missing.pem", Mechanism: "PLAIN", Username: "u", Password: "p"}))
	e.Consume("billing", "orders", func(context.Context, *sarama.ConsumerMessage) error { return errors.New("failed") })
	e.Produce(consumer.Record{Topic: "orders"})
	if errs := e.Errors(); len(errs) != 1 {
		t.Errorf("got %+v", errs)
	}
}
