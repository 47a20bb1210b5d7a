// Command ehs is the stock Error Handling Service, set up by EHS_ environment variables.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/cmd/ehs/internal/cli"
	"github.com/ehs/ehs/consumer/amazon"
	"github.com/ehs/ehs/failure/jms"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/persistence/sqlite"
)

const usage = `Usage: ehs COMMAND

  serve         run the Error Handling Service
  doctor        check the settings and all that they name, and change nothing
  migrate       bring the database's schema up to date, and exit
  import-jeap   copy the database of jEAP's Error Handling Service; see its --help
  version       print the release

Settings are environment variables. serve needs at least these:

  EHS_SYSTEM=shop
  EHS_KAFKA_BROKERS=localhost:9092   (or EHS_JMS_URL=amqp://localhost:5672, or both)
  EHS_DATABASE_URL=postgres://user@localhost/ehs   (or sqlite:PATH)
  EHS_AUTH=none   (or oidc, or basic)

docs/settings.md lists them all.

These commands work on the running service at EHS_URL; see their --help:

  problems      list problems
  errors        list errors
  show          show an error, a problem or an operation
  resend        resend errors
  close         close errors
  export        write errors and their messages to a file
`

func main() {
	sarama.MaxDecompressedBatchSize = 128 << 20 // for messages from before Kafka 0.11, which are left to sarama
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if cli.Handles(os.Args[1:]) {
		os.Exit(cli.Run(ctx, os.Args[1:], cli.Process{Getenv: os.Getenv, Stdout: os.Stdout, Stderr: os.Stderr}))
	}
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "ehs:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) (err error) {
	options := []ehs.Option{
		ehs.FromEnv(),
		ehs.WithDatabaseDriver("sqlite", sqlite.Open),
		ehs.WithAmazon(ehs.Amazon{NewGlue: amazon.NewGlue, MSK: amazon.MSK}),
		jms.WithArtemis(),
	}
	switch command := strings.ToLower(strings.Join(args, " ")); {
	case command == "serve":
		service, err := ehs.New(options...)
		if err != nil {
			return err
		}
		return service.Run(ctx)
	case command == "doctor":
		err = ehs.Doctor(ctx, out, options...)
	case command == "migrate":
		if err = ehs.Migrate(ctx, options...); err == nil {
			_, err = fmt.Fprintln(out, "The schema is up to date.")
		}
	case len(args) > 0 && strings.EqualFold(strings.ReplaceAll(args[0], "_", "-"), "import-jeap"):
		return importJEAP(ctx, args[1:], out, options)
	case strings.TrimLeft(command, "-") == "version":
		_, err = fmt.Fprintln(out, database.Release)
	case strings.HasSuffix(command, "help") || strings.HasSuffix(command, "-h"):
		_, err = fmt.Fprint(out, usage)
	case command == "":
		err = fmt.Errorf("name a command\n\n%s", usage)
	default:
		// Arguments and URLs may hold a password.
		if end := strings.IndexAny(command, " :="); end >= 0 {
			command = command[:end+1] + "…"
		}
		err = fmt.Errorf("%q is not a command\n\n%s", command, usage)
	}
	return err
}
