package intake

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/grouping"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/internal/testkit/fakebroker"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
	"github.com/ehs/ehs/resend"
)

// bench is an Intake on SQLite and a fake broker with the topics orders and dead.
type bench struct {
	*testing.T
	*Intake
	db   p.Store
	fake *fakebroker.Broker
}

func newBench(t *testing.T) bench {
	store := must(sqlite.Open(p.Config{URL: "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")}))
	t.Cleanup(func() { _ = store.Close() })
	must(0, store.Migrate(t.Context()))
	fake := fakebroker.New("orders", "dead")
	return bench{T: t, db: store, fake: fake, Intake: &Intake{
		Store: store, Decoder: Decoder{JEAP: &jeap.Decoder{}}, Clusters: fake.Clusters("home"), DeadLetterTopic: "dead",
		ClusterOf: func(string) string { return "" }, Obstacles: &Obstacles{}, Metrics: metrics.New(), Log: zap.NewNop(),
		Triage: Triage{Cluster: "home", Strategy: resend.Backoff{}, Groups: grouper(store), Now: time.Now, Log: zap.NewNop()},
	}}
}

func grouper(store p.Store) grouping.Grouper { return grouping.Grouper{Store: store, Now: time.Now} }

// reportWith returns a native report of offset 0 on orders. The headers are written as name=value, without their prefix.
func reportWith(headers string) broker.Delivery {
	record := es.Record{Topic: "failed", Timestamp: time.Now(), Key: []byte("k"), Value: []byte("v")}
	for h := range strings.FieldsSeq("topic=orders partition=0 offset=0 service=billing " + headers) {
		key, value, _ := strings.Cut(h, "=")
		record.Headers = append(record.Headers, es.Header{Key: "ehs-" + key, Value: []byte(value)})
	}
	return broker.Delivery{Record: record}
}

// take returns all that is stored afterwards.
func (b bench) take(batch ...broker.Delivery) []es.Error {
	must(0, b.Take(b.Context(), batch))
	return must(b.db.Find(b.Context(), p.Query{Content: true}))
}

func TestAReportsFirstState(t *testing.T) {
	backlog := reportWith("temporality=temporary")
	backlog.Backlog = true
	for name, c := range map[string]struct {
		report broker.Delivery
		state  es.State
	}{
		"temporary": {reportWith("temporality=temporary"), es.TemporaryRetryPending},
		"permanent": {reportWith("temporality=permanent"), es.SendToManualTask},
		"backlog":   {backlog, es.Permanent},
	} {
		if stored := newBench(t).take(c.report); len(stored) != 1 || stored[0].State != c.state {
			t.Errorf("%s: stored %+v", name, stored)
		}
	}
}

func TestABatchThatIsDeliveredAgainIsStoredOnce(t *testing.T) {
	b, report := newBench(t), reportWith("code=X")
	b.take(report, report)
	if stored := b.take(report); len(stored) != 1 {
		t.Errorf("stored %d errors", len(stored))
	}
}

func TestWhatIsNoReportIsNotAcknowledgedBeforeItIsADeadLetter(t *testing.T) {
	b := newBench(t)
	batch := []broker.Delivery{{Record: es.Record{Topic: "failed", Offset: 7, Value: []byte("junk")}}, reportWith("code=X")}
	b.fake.Create("dead", fakebroker.Topic{Fault: fakebroker.ErrDenied})
	ctx, shutDown := context.WithCancel(t.Context())
	defer shutDown()
	var shown []Obstacle
	warnings, _ := observer.New(zap.WarnLevel)
	b.Log = zap.New(warnings, zap.Hooks(func(zapcore.Entry) error {
		shown = b.Obstacles.All()
		shutDown()
		return nil
	}))
	if err := b.Take(ctx, batch); !errors.Is(err, broker.Stall{Offset: 7}) {
		t.Fatalf("got %v, want it to stall at the junk", err)
	}
	if err := b.Take(ctx, batch[:1]); err == nil || len(shown) != 1 || shown[0].Cause != "dead-letter-topic" {
		t.Fatalf("got %v, with the obstacles %+v", err, shown)
	}

	b.fake.Create("dead", fakebroker.Topic{})
	stored, letters := b.take(batch...), b.fake.Records("dead")
	if len(stored) != 1 || len(letters) != 1 {
		t.Fatalf("%d errors and %d dead letters", len(stored), len(letters))
	}
	if letter := ReadDeadLetter(letters[0]); string(letter.Value) != "junk" || letter.Offset != 7 || letter.Reason == "" {
		t.Errorf("got %+v", letter)
	}
}

func TestADeadLetterThatIsTooLargeBecomesAReference(t *testing.T) {
	b := newBench(t)
	b.fake.Create("dead", fakebroker.Topic{SizeLimit: 2000})
	b.take(broker.Delivery{Record: es.Record{Topic: "failed", Offset: 7, Value: make([]byte, 3000)}})
	if letter := ReadDeadLetter(b.fake.Records("dead")[0]); !letter.ReferenceOnly || letter.Offset != 7 {
		t.Errorf("got %+v", letter)
	}
}

func TestAReferenceGetsItsOriginalIfTheBrokerCanReadIt(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(bench)
		value   string
	}{
		"it is there":              {func(bench) {}, "original"},
		"it has expired":           {func(b bench) { b.fake.Expire("orders", 1) }, ""},
		"reading is denied":        {func(b bench) { b.fake.Fail(fakebroker.ErrDenied) }, ""},
		"the broker can only send": {func(b bench) { b.Clusters["home"] = b.fake.SendOnly() }, ""},
	} {
		b := newBench(t)
		b.fake.Send(t.Context(), "orders", []es.Record{{Key: []byte("k"), Value: []byte("original")}})
		c.prepare(b)
		reference := reportWith("reference-only=true")
		reference.Value = nil
		e := b.take(reference)[0]
		missing, warned := c.value == "", strings.Contains(fmt.Sprint(e.Warnings), "could not be read")
		if string(e.Event.Value) != c.value || e.Event.Incomplete != missing || warned != missing {
			t.Errorf("%s: stored %+v with the warnings %q", name, e.Event, e.Warnings)
		}
	}
}
