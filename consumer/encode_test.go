package consumer_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/failure/registry"
)

// lateRegistry fails its first call.
type lateRegistry struct {
	registry.Registry
	calls atomic.Uint32
}

func (r *lateRegistry) Register(context.Context, string, registry.Schema) (registry.ID, error) {
	if n := r.calls.Add(1); n > 1 {
		return registry.ID{Number: n}, nil
	}
	return registry.ID{}, errors.New("503")
}

func TestAServiceWritesJEAPsEventOnceTheRegistryAnswers(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders", "failed"))
	ok(err)
	defer broker.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ConsumeTopics("failed"))
	ok(err)
	defer client.Close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	orders := []*kgo.Record{{Topic: "orders", Value: []byte("first")}, {Topic: "orders", Value: []byte("second")}}
	ok(client.ProduceSync(ctx, orders...).FirstErr())

	schemas := &lateRegistry{}
	config := consumer.Config{
		Kafka: consumer.Kafka{Brokers: broker.ListenAddrs()}, Group: "billing", Topics: []string{"orders"}, ErrorTopic: "failed",
		Logger: zap.NewNop(),
	}
	config.Encoder, err = jeap.NewEncoder("shop", schemas)
	ok(err)
	running.Go(func() {
		_ = consumer.Run(ctx, config, func(context.Context, *sarama.ConsumerMessage) error { return consumer.Temporary(nil, "BANK", "") })
	})
	var got []string
	for len(got) < 2 {
		fetches := client.PollFetches(ctx)
		ok(fetches.Err())
		for r := range fetches.RecordsAll() {
			report, err := new(jeap.Decoder).Decode(ctx, consumer.Record{Value: r.Value})
			ok(err)
			got = append(got, report.Failure.Service+" "+string(report.Original.Value))
		}
	}
	if strings.Join(got, ", ") != "billing first, billing second" || schemas.calls.Load() != 3 {
		t.Errorf("%q after %d calls of the registry", got, schemas.calls.Load())
	}
}

func TestEmptyContentIsATombstoneOnlyIfItWasReportedAsOne(t *testing.T) {
	for headers, want := range map[string]bool{
		"jeap_eh_error_handling_service=ehs ehs-tombstone=true": true, "jeap_eh_error_handling_service=ehs": false,
		"jeap_eh_error_handling_service=ehs ehs-resend-id=e1": false, "a=1": false,
	} {
		m := message(strings.Fields(headers)...)
		m.Value = []byte(jeap.Tombstone)
		var handled []byte
		reported := deliver(t, consumer.Config{}, m, func(_ context.Context, m *sarama.ConsumerMessage) error {
			handled = m.Value
			return errors.New("no")
		})[0].Original.Value
		if (handled == nil) != want || (reported == nil) != want {
			t.Errorf("%s: handled %q, reported %q", headers, handled, reported)
		}
	}
}
