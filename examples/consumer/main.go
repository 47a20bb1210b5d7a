// Command consumer is a business service that reports the orders it cannot bill.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer"
)

func main() {
	broker := flag.String("broker", "localhost:9092", "a Kafka broker")
	flag.Parse()
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := consumer.Run(ctx, consumer.Config{
		Kafka:      consumer.Kafka{Brokers: []string{*broker}},
		Group:      "billing",
		Topics:     []string{"orders"},
		ErrorTopic: "shop-messageprocessing-failed",
	}, bill)
	if err != nil {
		log.Fatal(err)
	}
}

func bill(_ context.Context, m *sarama.ConsumerMessage) error {
	var order struct{ Currency string }
	if err := json.Unmarshal(m.Value, &order); err != nil {
		return consumer.Permanent(err, "UNREADABLE_ORDER", "Correct the order, then resend it.")
	}
	if order.Currency != "CHF" {
		return consumer.Temporary(errors.New("no exchange rate for today yet"), "NO_RATE", "Rates arrive at noon.")
	}
	return nil
}
