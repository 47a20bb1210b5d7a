package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
)

const (
	orders    = "shop.orders"
	payments  = "shop.payments"
	shipments = "shop.shipments"
)

// order is what every message of the shop is about.
type order struct {
	ID       string   `json:"id"`
	Customer int64    `json:"customer"`
	Email    string   `json:"email"`
	Items    []item   `json:"items"`
	Currency string   `json:"currency"`
	Carrier  string   `json:"carrier"`
	Address  *address `json:"address,omitempty"`
}

type item struct {
	Article  string `json:"article"`
	Quantity int    `json:"quantity"`
	Cents    int    `json:"cents"`
}

type address struct {
	Postcode string `json:"postcode"`
	Country  string `json:"country"`
}

// shop is four business services and the things that they depend on.
type shop struct {
	kafka    ehs.Kafka
	producer *kgo.Client
	story    *story
	bankDown atomic.Bool
	// takesEuros stands for a fix that has been deployed, so that a resend succeeds.
	takesEuros atomic.Bool
}

type service struct {
	name, topic, consumes string
	handle                func(order) error
}

func openShop(kafka ehs.Kafka, story *story) (*shop, error) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(kafka.Brokers...))
	return &shop{kafka: kafka, producer: producer, story: story}, err
}

func (s *shop) close() { s.producer.Close() }

func (s *shop) services() []service {
	return []service{
		{"billing", orders, "OrderPlaced", s.charge},
		{"inventory", orders, "OrderPlaced", reserve},
		{"shipping", payments, "PaymentReceived", book},
		{"notifications", shipments, "ParcelShipped", notify},
	}
}

func (s *shop) run(ctx context.Context, service service) error {
	return consumer.Run(ctx, s.config(service), s.handler(service))
}

func (s *shop) config(service service) consumer.Config {
	return consumer.Config{
		Kafka: s.kafka, Group: service.name, Topics: []string{service.topic}, ErrorTopic: errorTopic, Logger: zap.NewNop(),
		Identify: func(m *sarama.ConsumerMessage) (string, string) { return service.consumes, string(m.Key) },
	}
}

// handler is not inlined, so that live failures have the same stack frames as the history's, and so join the same problems.
//
//go:noinline
func (s *shop) handler(service service) consumer.Handler {
	return func(_ context.Context, m *sarama.ConsumerMessage) error {
		var o order
		if err := json.Unmarshal(m.Value, &o); err != nil {
			return consumer.Permanent(fmt.Errorf("read order: %w", err), "UNREADABLE_MESSAGE", "Correct the message, then resend it.")
		}
		err := service.handle(o)
		if err == nil && inStory(o.ID) {
			s.story.event(service.name, "processed %s", o.ID)
		}
		return err
	}
}

func (s *shop) charge(o order) error {
	if s.bankDown.Load() {
		return consumer.Temporary(fmt.Errorf("charge %s: the bank answered 503 Service Unavailable", o.ID),
			"BANK_UNAVAILABLE", "Check the bank's status page.")
	}
	if o.Currency == "SFR" {
		return consumer.Permanent(fmt.Errorf("charge %s: the currency code %q does not exist", o.ID, o.Currency),
			"INVALID_CURRENCY", "Repair the message.")
	}
	if o.Currency != "CHF" && !s.takesEuros.Load() {
		return consumer.Permanent(fmt.Errorf("charge %s: no merchant account for currency %q", o.ID, o.Currency),
			"UNSUPPORTED_CURRENCY", "Add the merchant account, then resend.")
	}
	return nil
}

func reserve(o order) error {
	for _, item := range o.Items {
		if strings.HasPrefix(item.Article, "OLD-") {
			return consumer.Permanent(fmt.Errorf("reserve stock for %s: article %q is not in the catalogue", o.ID, item.Article),
				"UNKNOWN_ARTICLE", "Add the article to the catalogue, then resend.")
		}
	}
	return nil
}

func book(o order) error {
	if o.Carrier == "alpine-express" {
		return consumer.Temporary(fmt.Errorf("book a pickup for %s: carrier %q timed out after 30s", o.ID, o.Carrier),
			"CARRIER_TIMEOUT", "")
	}
	return nil
}

// notify has a bug: an order that is collected in the shop has no address.
func notify(o order) error {
	if o.Address.Country == "" {
		return fmt.Errorf("no language for %s", o.Email)
	}
	return nil
}

func newOrder(number int) order {
	return order{
		ID: fmt.Sprint("ORD-", number), Customer: 9007199254740993 + int64(number%97),
		Email:    fmt.Sprintf("customer%d@example.org", number%97),
		Items:    []item{{fmt.Sprint("SKU-", 100+number%23), 1 + number%3, 1990 + number%7*500}},
		Currency: "CHF", Carrier: "post", Address: &address{fmt.Sprint(3000 + number%50), "CH"},
	}
}

func (s *shop) publish(ctx context.Context, topic string, all ...order) error {
	var records []*kgo.Record
	for _, o := range all {
		value, err := json.Marshal(o)
		if err != nil {
			return err
		}
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(o.ID), Value: value})
	}
	return s.producer.ProduceSync(ctx, records...).FirstErr()
}
