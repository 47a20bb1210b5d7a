package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/IBM/sarama"
	wmkafka "github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"

	"github.com/ehs/ehs/errorstate"
	adapter "github.com/ehs/ehs/internal/broker/kafka"
)

// watermillService has the handler "bill", which fails on a message and on its first resend.
type watermillService struct {
	wmkafka.DefaultMarshaler
	mu       sync.Mutex
	arrivals []errorstate.Record
	accepted []errorstate.Record
}

// Unmarshal keeps the record, since a handler sees headers only as a map.
func (w *watermillService) Unmarshal(m *sarama.ConsumerMessage) (*message.Message, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.arrivals = append(w.arrivals, adapter.Record(m))
	return w.DefaultMarshaler.Unmarshal(m)
}

func (w *watermillService) bill(*message.Message) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.arrivals) < 3 {
		return fmt.Errorf("cannot charge: %w", errors.New("the bank is down"))
	}
	w.accepted = append(w.accepted, w.arrivals[len(w.arrivals)-1])
	return nil
}

func (w *watermillService) received() []errorstate.Record {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.accepted)
}

func (s *system) watermill(poisonTopic string) *watermillService {
	service, brokers := &watermillService{}, []string{kafka.Addr}
	config := wmkafka.DefaultSaramaSubscriberConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	subscriber, err := wmkafka.NewSubscriber(wmkafka.SubscriberConfig{Brokers: brokers,
		ConsumerGroup: s.name + "-billing", Unmarshaler: service, OverwriteSaramaConfig: config}, nil)
	ok(s, err)
	publisher, err := wmkafka.NewPublisher(wmkafka.PublisherConfig{Brokers: brokers, Marshaler: service}, nil)
	ok(s, err)
	s.Cleanup(func() { _ = publisher.Close() })
	poison, err := middleware.PoisonQueue(publisher, poisonTopic)
	ok(s, err)
	router := message.NewDefaultRouter(nil)
	router.AddMiddleware(poison)
	router.AddConsumerHandler("bill", s.orders, subscriber, service.bill)
	stopped := make(chan error, 1)
	go func() { stopped <- router.Run(s.Context()) }()
	s.Cleanup(func() { ok(s, <-stopped) })
	return service
}

func TestWatermillsPoisonQueueIsReadAndResent(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	in, service := s.serve(), s.watermill(s.errorTopic)
	original := order
	original.Headers = slices.Concat(headersOf("_watermill_message_uuid=order-1"), awkwardHeaders)
	produce(t, s.orders, original)

	// A poisoned message names no position, so there is only the copy: no key, and headers that went through a map.
	copied := errorstate.Record{
		Topic: s.orders, Partition: -1, Offset: -1, Value: original.Value,
		Headers: headersOf("_watermill_message_uuid=order-1", "binary=\x00\xff", "empty=", "null=", "tag=b"),
	}
	want := failed{copied, "bill", "", "cannot charge: the bank is down", "watermill"}
	e := in.failAgain(t, in.expect(t, want)[0], want)
	if warnings := strings.Join(e.Warnings, " "); !strings.Contains(warnings, "key") || e.MessageID != "order-1" {
		t.Errorf("message id %q, warnings %q", e.MessageID, warnings)
	}
	got := in.resend(t, e, service.received)
	got.Partition = -1
	slices.SortFunc(got.Headers, func(a, b errorstate.Header) int { return strings.Compare(a.Key, b.Key) })
	if describe(got) != describe(copied) {
		t.Errorf("the consumer received\n     %s\nwant %s", describe(got), describe(copied))
	}
}
