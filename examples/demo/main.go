// Command demo runs a small shop and its Error Handling Service in one process,
// on an in-process Kafka broker and SQLite, and tells what becomes of the messages that fail.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/persistence/sqlite"
	"github.com/ehs/ehs/resend"
)

const (
	errorTopic      = "shop-messageprocessing-failed"
	deadLetterTopic = "shop-messageprocessing-deadletter"
)

// scene plays one part of the story.
type scene func(context.Context, *story) error

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the address to listen on")
	once := flag.Bool("once", false, "exit when the story is told")
	flag.Parse()
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if err := run(ctx, *addr, *once, os.Stdout); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, addr string, once bool, out io.Writer) error {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1),
		kfake.SeedTopics(3, orders, payments, shipments), kfake.SeedTopics(1, errorTopic, deadLetterTopic))
	if err != nil {
		return err
	}
	defer broker.Close()
	dir, err := os.MkdirTemp("", "ehs-demo")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	store, err := sqlite.Open(ehs.Database{URL: "sqlite:" + filepath.Join(dir, "ehs.db")})
	if err != nil {
		return err
	}
	defer func() { _ = store.Close() }()

	story := newStory(out, store)
	kafka := ehs.Kafka{Brokers: broker.ListenAddrs(), Configure: func(c *sarama.Config) {
		c.Consumer.Offsets.AutoCommit.Interval = 200 * time.Millisecond
	}}
	shop, err := openShop(kafka, story)
	if err != nil {
		return err
	}
	defer shop.close()
	past := &history{shop: shop, store: store}
	service, err := ehs.New(
		ehs.WithSystem("shop"), ehs.WithKafka(kafka), ehs.WithStore(store), ehs.WithHTTP(ehs.HTTP{Addr: addr}),
		ehs.WithAuthenticator(access.AuthenticatorFunc(authenticate)), ehs.WithApproval(ehs.Approval{Edit: true}),
		ehs.WithLogger(zap.NewNop()), ehs.WithClock(past.now), ehs.WithSettleTime(500*time.Millisecond),
		ehs.WithLogURL("https://logs.example.org/search?trace={traceId}"), ehs.WithTicketURL("https://tickets.example.org/{ticket}"),
		ehs.WithResendingStrategy(resend.Backoff{
			Policy: resend.Policy{Delay: 500 * time.Millisecond, MaxRetries: 3},
			Rules:  []resend.Rule{{Service: "invoicing", Policy: resend.Policy{Delay: time.Hour}}},
		}),
		ehs.WithServices(
			resend.Service{Name: "billing", Team: "finance"}, resend.Service{Name: "invoicing", Team: "finance"},
			resend.Service{Name: "inventory", Team: "logistics"}, resend.Service{Name: "shipping", Team: "logistics"},
			resend.Service{Name: "notifications", Team: "customer care"},
		),
		ehs.WithSchedules(ehs.Schedules{Resend: "200ms", Outcomes: "200ms", Tasks: "200ms", Operations: "200ms", Gauges: "2s"}),
	)
	if err != nil {
		return err
	}
	past.handler = service.Handler()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return service.Run(ctx) })
	for _, s := range shop.services() {
		parts.Go(func() error { return shop.run(ctx, s) })
	}
	parts.Go(func() error {
		defer stop()
		if err := past.write(ctx); err != nil {
			return err
		}
		story.say("The UI is at http://%s\n", addr)
		if err := story.tell(ctx, shop); err != nil {
			return err
		}
		for _, play := range []scene{past.outage, past.replay, past.rule, past.repair} {
			if err := play(ctx, story); err != nil {
				return err
			}
		}
		if once {
			return nil
		}
		shop.takesEuros.Store(true)
		story.say("\nOpen http://%s to see all this, and the shop's last few days, team by team. "+
			"Under Operations, approve the repair, and resume the replay: billing takes euros now. "+
			"If you edit a message, day-shift approves that within seconds. Ctrl-C ends the demo.", addr)
		return past.keepFailing(ctx)
	})
	return parts.Wait()
}
