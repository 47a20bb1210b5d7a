package intake

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/persistence"
)

// adder hands each batch to a function, and knows no history.
type adder struct {
	persistence.Unimplemented
	add func([]errorstate.Error)
}

func (a adder) Add(_ context.Context, batch persistence.Batch) ([]uuid.UUID, error) {
	a.add(batch.Errors)
	return nil, nil
}

func (adder) FindResent(context.Context, persistence.ResentKeys) ([]errorstate.Error, error) {
	return nil, nil
}

func (adder) Document(context.Context, string) (persistence.Document, error) {
	return persistence.Document{}, nil
}

func (adder) SaveDocument(context.Context, persistence.Document) (bool, error) { return true, nil }

func (adder) FindGroups(context.Context, persistence.Query) ([]errorstate.Group, error) {
	return nil, nil
}

func TestAnUnreadableOriginal(t *testing.T) {
	server, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "good", "bad"))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	server.ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
		server.KeepControl()
		response := r.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{
			{Topic: "bad", Partitions: []kmsg.FetchResponseTopicPartition{{ErrorCode: kerr.KafkaStorageError.Code}}},
		}
		return response, nil, r.(*kmsg.FetchRequest).Topics[0].Topic == "bad"
	})
	cluster := kafka.NewCluster(kafkaconfig.Config{Brokers: server.ListenAddrs()})
	defer cluster.Close()
	if err := cluster.Send(t.Context(), "good", []errorstate.Record{{Value: []byte("v")}})[0].Err; err != nil {
		t.Fatal(err)
	}
	var records []errorstate.Record
	for _, headers := range []string{"topic=bad reference-only=true", "topic=good reference-only=true", "topic=whole"} {
		record := errorstate.Record{Timestamp: time.Now()}
		for h := range strings.FieldsSeq(headers + " partition=0 offset=0") {
			key, value, _ := strings.Cut(h, "=")
			record.Headers = append(record.Headers, errorstate.Header{Key: "ehs-" + key, Value: []byte(value)})
		}
		records = append(records, record)
	}
	in := Intake{
		Clusters: broker.Clusters{"": cluster}, ClusterOf: func(string) string { return "" },
		Triage:    Triage{Now: time.Now, Groups: grouper(adder{})},
		Obstacles: &Obstacles{}, Metrics: metrics.New(), Log: zap.NewNop(),
	}
	take := func(ctx context.Context, timeout time.Duration, afterAdd func()) (stored []errorstate.Error, taken bool) {
		in.timeout, in.Store = timeout, adder{add: func(errs []errorstate.Error) {
			stored = append(stored, errs...)
			afterAdd()
		}}
		err := in.Take(ctx, deliveries(records))
		return stored, err == nil
	}

	t.Run("holds up no whole report, and is not given up at a shutdown", func(t *testing.T) {
		ctx, shutDown := context.WithTimeout(t.Context(), time.Minute)
		defer shutDown()
		if stored, taken := take(ctx, time.Hour, shutDown); taken || len(stored) != 1 || stored[0].Event.Topic != "whole" {
			t.Errorf("taken: %t, stored: %+v", taken, stored)
		}
	})
	t.Run("is given up alone", func(t *testing.T) {
		stored, taken := take(t.Context(), 2*time.Second, func() {})
		if !taken || len(stored) != 3 {
			t.Fatalf("taken: %t, stored: %+v", taken, stored)
		}
		if bad, good := stored[1], stored[2]; !bad.Event.Incomplete || len(bad.Warnings) != 1 || string(good.Event.Value) != "v" {
			t.Errorf("got %+v and %+v", bad, good)
		}
	})
	t.Run("is not waited for again", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if stored, taken := take(ctx, time.Hour, func() {}); !taken || len(stored) != 3 {
			t.Errorf("taken: %t, stored: %+v", taken, stored)
		}
	})
}

func TestOriginalsThatAreGoneCostOneRequestForAll(t *testing.T) {
	server, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	var fetches atomic.Int32
	server.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
		fetches.Add(1)
		return nil, nil, false
	})
	cluster := kafka.NewCluster(kafkaconfig.Config{Brokers: server.ListenAddrs()})
	defer cluster.Close()
	for _, result := range cluster.Send(t.Context(), "orders", make([]errorstate.Record, 200)) {
		if result.Err != nil {
			t.Fatal(result.Err)
		}
	}
	if err := server.DeleteRecords("orders", 0, 100); err != nil {
		t.Fatal(err)
	}
	var records []errorstate.Record
	for offset := range 300 {
		records = append(records, errorstate.Record{Timestamp: time.Now(), Headers: []errorstate.Header{
			{Key: "ehs-topic", Value: []byte("orders")}, {Key: "ehs-partition", Value: []byte("0")},
			{Key: "ehs-offset", Value: fmt.Append(nil, offset)}, {Key: "ehs-reference-only", Value: []byte("true")},
		}})
	}
	stored := 0
	in := Intake{
		Clusters: broker.Clusters{"": cluster}, ClusterOf: func(string) string { return "" },
		Triage:    Triage{Now: time.Now, Groups: grouper(adder{})},
		Obstacles: &Obstacles{}, Metrics: metrics.New(), Log: zap.NewNop(),
	}
	in.Store = adder{add: func(errs []errorstate.Error) {
		for _, e := range errs {
			stored++
			if e.Event.Incomplete == (e.Event.Offset >= 100 && e.Event.Offset < 200) {
				t.Errorf("offset %d: incomplete is %t", e.Event.Offset, e.Event.Incomplete)
			}
		}
	}}
	if err := in.Take(t.Context(), deliveries(records)); err != nil || stored != 300 || fetches.Load() > 4 {
		t.Errorf("stored %d with %d fetches: %v", stored, fetches.Load(), err)
	}
}

func deliveries(records []errorstate.Record) (batch []broker.Delivery) {
	for _, record := range records {
		batch = append(batch, broker.Delivery{Record: record})
	}
	return batch
}
