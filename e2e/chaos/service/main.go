// Command service is the fault suite's business service. Each message's header "kind" says how it fails.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os/signal"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/e2e/chaos/journal"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/failure/registry"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	brokers := flag.String("brokers", "", "host:port list")
	topic := flag.String("topic", "", "the topic to consume, and the group's name")
	errorTopic := flag.String("error-topic", "", "the topic to report to")
	registryURL := flag.String("registry", "", "report in jEAP's format, with this schema registry")
	dir := flag.String("journal", "", "the folder for the journal")
	resentAfter := flag.Int64("resent-after", 0, "a record with a later timestamp, in milliseconds, is a resend")
	flag.Parse()

	logger, errLogger := zap.NewProduction(zap.IncreaseLevel(zap.WarnLevel), zap.AddStacktrace(zap.FatalLevel))
	calls, errJournal := journal.Create[journal.Handled](*dir)
	if err := errors.Join(errLogger, errJournal); err != nil {
		return err
	}
	config := consumer.Config{
		Kafka: consumer.Kafka{Brokers: strings.Split(*brokers, ",")}, Group: *topic,
		Topics: []string{*topic}, ErrorTopic: *errorTopic, Logger: logger,
	}
	if *registryURL != "" {
		schemas, err := registry.NewConfluent(registry.ConfluentConfig{URL: *registryURL})
		if err != nil {
			return err
		}
		config.Encoder, err = jeap.NewEncoder("chaos", schemas)
		if err != nil {
			return err
		}
	}
	h := &handler{calls: calls, resentAfter: time.UnixMilli(*resentAfter), started: time.Now()}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	return consumer.Run(ctx, config, h.handle)
}

type handler struct {
	calls                journal.Writer[journal.Handled]
	resentAfter, started time.Time
	count                atomic.Int64
}

// handle always gives the same result for the same record.
func (h *handler) handle(_ context.Context, m *sarama.ConsumerMessage) (failure error) {
	parts, kind := [][]byte{m.Key, m.Value}, ""
	for _, header := range m.Headers {
		parts = append(parts, header.Key, header.Value)
		if string(header.Key) == "kind" {
			kind = string(header.Value)
		}
	}
	call := journal.Handled{
		Position: journal.Position{Topic: m.Topic, Partition: m.Partition, Offset: m.Offset},
		Digest:   journal.Digest(parts...), At: time.Now(),
	}
	cause := fmt.Errorf("call %d of process %d failed", h.count.Add(1), h.started.UnixNano())
	switch resent := m.Timestamp.After(h.resentAfter); {
	case kind == "FINE":
	case kind == "PRIVATE":
		failure = consumer.Temporary(cause, kind, "Every resend fails again.")
	case strings.HasPrefix(kind, "TEMPORARY"):
		if !resent || journal.Digest(strconv.AppendInt(nil, m.Offset, 10))%10 == 0 {
			failure = consumer.Temporary(cause, kind, "One resend in ten fails again.")
		}
	case !resent:
		failure = consumer.Permanent(cause, kind, "A resend is processed.")
	}
	if failure != nil {
		call.Failure = cause.Error()
	}
	h.calls.Add(call)
	return failure
}
