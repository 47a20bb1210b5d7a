package ehs_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/persistence/sqlite"
	"github.com/ehs/ehs/resend"
	"github.com/ehs/ehs/tasks"
)

// A main for production takes its settings from the environment, and adds what is its own.
func Example() {
	service, err := ehs.New(
		ehs.FromEnv(),
		ehs.WithResendingStrategy(resend.Backoff{Policy: resend.Policy{Delay: time.Minute, MaxRetries: 5}}),
	)
	if err != nil {
		log.Fatal(err)
	}
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if err := service.Run(ctx); err != nil {
		log.Fatal(err)
	}
}

// A main of your own can offer the check that "ehs doctor" makes.
func ExampleDoctor() {
	options := []ehs.Option{ehs.FromEnv()} // the same as for ehs.New
	if err := ehs.Doctor(context.Background(), os.Stdout, options...); err != nil {
		log.Fatal(err)
	}
}

// New names every problem at once.
func ExampleNew() {
	_, err := ehs.New(
		ehs.WithSystem("shop"),
		ehs.WithKafka(ehs.Kafka{Brokers: []string{"kafka"}}),
		ehs.WithoutAuthentication(),
	)
	fmt.Println(err)
	// Output:
	// the set-up is not valid:
	// EHS_KAFKA_* (WithKafka): the Kafka broker "kafka" is not host:port
	// EHS_DATABASE_URL (WithDatabase): write postgres://user:password@host/database
}

// A report on the error topic becomes a task.
func ExampleService_Run() {
	kafka := kfake.MustCluster(kfake.SeedTopics(1, "shop-messageprocessing-failed", "shop-messageprocessing-deadletter"))
	defer kafka.Close()
	reportFailure(kafka.ListenAddrs(), map[string]string{"ehs-topic": "orders", "ehs-service": "billing", "ehs-code": "CARD_EXPIRED"})
	dir, err := os.MkdirTemp("", "ehs")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()

	service, err := ehs.New(
		ehs.WithSystem("shop"),
		ehs.WithKafka(ehs.Kafka{Brokers: kafka.ListenAddrs()}),
		ehs.WithDatabaseDriver("sqlite", sqlite.Open),
		ehs.WithDatabase(ehs.Database{URL: "sqlite:" + filepath.Join(dir, "ehs.db")}),
		ehs.WithTaskManager(firstTask{stop}),
		ehs.WithBacklogUntil(time.Now().Add(-time.Hour)), // or a report from before the first start gets no task
		ehs.WithoutAuthentication(),
		ehs.WithoutHTTPServer(),
	)
	if err != nil {
		panic(err)
	}
	if err := service.Run(ctx); err != nil {
		panic(err)
	}
	// Output: billing failed on a message from orders: CARD_EXPIRED
}

// firstTask prints a task, and stops the service.
type firstTask struct{ stop func() }

func (f firstTask) Create(_ context.Context, task tasks.Task) error {
	fmt.Println(task.Title)
	f.stop()
	return nil
}

func (firstTask) Close(context.Context, tasks.Closing) error { return nil }

// reportFailure writes what a service in any language can: the message, and some headers.
func reportFailure(brokers []string, headers map[string]string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...))
	if err != nil {
		panic(err)
	}
	defer client.Close()
	record := &kgo.Record{Topic: "shop-messageprocessing-failed", Value: []byte(`{"order": 1}`)}
	for key, value := range headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
	}
	if err := client.ProduceSync(context.Background(), record).FirstErr(); err != nil {
		panic(err)
	}
}
