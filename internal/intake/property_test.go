package intake

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// anyRegistry takes every schema and gives none back, so that the known versions of jEAP's event are used.
type anyRegistry struct{ registry.Registry }

func (anyRegistry) Register(context.Context, string, registry.Schema) (registry.ID, error) {
	return registry.ID{Number: 1}, nil
}

// anyRecord favours what a format could get wrong: null, empty, repeated names, and others' marks.
func anyRecord(random *rand.Rand) errorstate.Record {
	anyBytes := func() []byte {
		if tricky := [][]byte{nil, {}, {0}, []byte(jeap.Tombstone), []byte(" ä\r\n"), {0, 0, 0, 0, 1}}; random.IntN(2) == 0 {
			return tricky[random.IntN(len(tricky))]
		}
		b := make([]byte, random.IntN(1<<random.IntN(12)))
		for i := range b {
			b[i] = byte(random.Uint32())
		}
		return b
	}
	record := errorstate.Record{Key: anyBytes(), Value: anyBytes()}
	for range random.IntN(8) {
		names := []string{
			"", "a", "a", "A", "traceparent", "jeap-sign", "ehs-own", "kafka_dlt-original-topic", "__connect.errors.topic",
			string(anyBytes()),
		}
		record.Headers = append(record.Headers, errorstate.Header{Key: names[random.IntN(len(names))], Value: anyBytes()})
	}
	return record
}

// content tells null from empty, but not a missing list of headers from an empty one.
func content(r errorstate.Record) string {
	return fmt.Sprintf("%s/%d %#v %#v %#v", r.Topic, r.Partition, r.Key, r.Value, append([]errorstate.Header{}, r.Headers...))
}

// A message fails, is reported, stored and resent, and then all that again. It is the same each time.
func TestAnyRecordMakesTheRoundTripUnchanged(t *testing.T) {
	encoder := must(jeap.NewEncoder("shop", anyRegistry{}))
	for format, encode := range map[string]func(failure.MessageProcessingFailedEvent) []errorstate.Record{
		failure.FormatNative: func(e failure.MessageProcessingFailedEvent) []errorstate.Record {
			return slices.Collect(e.Records("failed"))
		},
		jeap.Format: func(e failure.MessageProcessingFailedEvent) []errorstate.Record {
			return slices.Collect(must(encoder.Records(t.Context(), "failed", e)))
		},
	} {
		t.Run(format, func(t *testing.T) { roundTrips(t, encode) })
	}
}

func roundTrips(t *testing.T, encode func(failure.MessageProcessingFailedEvent) []errorstate.Record) {
	ctx, random := t.Context(), rand.New(rand.NewPCG(7, 7))
	server := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders", "failed")))
	defer server.Close()
	cluster := kafka.NewCluster(kafkaconfig.Config{Brokers: server.ListenAddrs()})
	defer cluster.Close()
	store := must(sqlite.Open(persistence.Config{URL: "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")}))
	defer func() { _ = store.Close() }()
	must(0, store.Migrate(ctx))
	in := Intake{
		Store: store, Decoder: Decoder{JEAP: &jeap.Decoder{}}, Clusters: broker.Clusters{"": cluster},
		ClusterOf: func(string) string { return "" },
		Triage:    Triage{Now: time.Now, Groups: grouper(store)}, Obstacles: &Obstacles{}, Metrics: metrics.New(), Log: zap.NewNop(),
	}
	through := func(topic string, records []errorstate.Record) (read []errorstate.Record) {
		first := cluster.Send(ctx, topic, records)[0].Offset
		must(0, broker.Scan(ctx, cluster, topic, 0, first, first+int64(len(records)), func(r errorstate.Record) bool {
			read = append(read, r)
			return true
		}))
		if len(read) != len(records) {
			t.Fatalf("%d of %d records are on %s", len(read), len(records), topic)
		}
		return read
	}
	originals := make([]errorstate.Record, 200)
	for i := range originals {
		originals[i] = anyRecord(random)
		originals[i].Topic = "orders"
	}
	delivered := through("orders", originals)
	for attempt := 1; attempt <= 2; attempt++ {
		var reports, resends []errorstate.Record
		for i, record := range delivered {
			forms := encode(failure.MessageProcessingFailedEvent{
				Original: errorstate.CausingEvent{Record: record, ID: fmt.Sprint(i)},
				Failure:  errorstate.Failure{Service: "billing", Code: fmt.Sprint(attempt)},
			})
			reports = append(reports, forms[random.IntN(len(forms))]) // the last is a reference
		}
		must(0, in.Take(ctx, deliveries(through("failed", reports))))
		stored := map[string]errorstate.Error{}
		for _, e := range must(store.Find(ctx,
			persistence.Query{Filter: persistence.Filter{persistence.Is(persistence.Code, fmt.Sprint(attempt))},
				Content: true, Limit: 500})) {
			stored[e.Event.ID] = e
		}
		for i, original := range originals {
			e := stored[fmt.Sprint(i)]
			if content(e.Event.Record) != content(original) || len(e.Warnings) > 0 {
				t.Fatalf("attempt %d, record %d, with warnings %q:\n got %.600s\nwant %.600s", attempt,
					i, e.Warnings, content(e.Event.Record), content(original))
			}
			resends = append(resends, identity.ResendMark{ID: e.ID.String(), TargetService: "billing", Sender: "ehs"}.Add(e.Event.Record))
		}
		delivered = through("orders", resends)
		for i, resend := range delivered {
			if seen, mark := identity.RemoveResendMark(resend); content(seen) != content(originals[i]) ||
				mark.ID != stored[fmt.Sprint(i)].ID.String() {
				t.Fatalf("attempt %d, record %d, marked %+v:\n got %.600s\nwant %.600s", attempt, i,
					mark, content(seen), content(originals[i]))
			}
		}
	}
}
