// Command instance is a whole Error Handling Service with a strategy and a hook of its own.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/resend"
)

func main() {
	service, err := ehs.New(
		ehs.FromEnv(),
		ehs.WithResendingStrategy(resend.Backoff{Rules: []resend.Rule{
			{Service: "billing", Policy: resend.Policy{Delay: 5 * time.Second, MaxRetries: 3}},
		}}),
		ehs.WithClassifier(func(e errorstate.Error) errorstate.Temporality {
			if strings.Contains(e.Failure.Message, "connection refused") {
				return errorstate.TemporalityTemporary
			}
			return e.Failure.Temporality
		}),
	)
	if err != nil {
		log.Fatal(err)
	}
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if err := service.Run(ctx); err != nil {
		log.Fatal(err)
	}
}
