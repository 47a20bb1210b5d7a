// Package ehs builds an Error Handling Service for Kafka.
//
// A business service reports a message that it cannot process to an error
// topic (see package consumer). The Service stores it, resends it if the
// failure is temporary, and otherwise makes a task of it. No message is lost.
package ehs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/internal/app"
	"github.com/ehs/ehs/internal/jeapimport"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
	"github.com/ehs/ehs/tasks"
)

// The parts that an option can replace.
type (
	// ResendingStrategy decides whether and when a temporary failure is resent.
	ResendingStrategy = resend.ResendingStrategy
	// TaskManager mirrors permanent errors into a system where people work.
	TaskManager = tasks.TaskManager
	// LockProvider lets one instance at a time run a job.
	LockProvider = persistence.LockProvider
	// Store keeps the errors.
	Store = persistence.Store
)

// The connections.
type (
	// Kafka says how to reach the cluster.
	Kafka = kafkaconfig.Config
	// Database says where a bundled Store keeps its data.
	Database = persistence.Config
)

// Service is one instance. Any number can share a database and a Kafka cluster.
type Service struct{ engine *app.Engine }

// New checks the options and reports every mistake at once. It starts and connects to nothing.
func New(options ...Option) (*Service, error) {
	c := configure(options)
	if err := c.Validate(); err != nil {
		return nil, invalid(err, c.Warnings)
	}
	return &Service{app.NewEngine(c)}, nil
}

// Run works until ctx ends, then finishes what is in flight and returns nil,
// leaving no goroutine of its own behind. It waits out faults of Kafka and the
// database, also at the start. It fails if it cannot listen, if a poll-error
// strategy stops intake, or if it finds at the start what waiting cannot fix: a
// database of another system or release, or one that refuses its settings.
func (s *Service) Run(ctx context.Context) error { return s.engine.Run(ctx) }

// Handler serves the UI, the API and, unless there is an HTTP.ProbeAddr, the probes,
// with or without HTTP.BasePath before them.
// Until Run has reached the database, all but /healthz and /metrics answer 503 and say why.
func (s *Service) Handler() http.Handler { return s.engine.Handler() }

// Migrate brings the database's schema up to date. It needs only the database's options.
func Migrate(ctx context.Context, options ...Option) error {
	c := configure(options)
	return withStore(c, func(store Store) error { return app.ExplainDatabaseError(app.MigrateDatabase(ctx, store, c), c) })
}

// Doctor checks the options and all that they name: the database, the brokers, topics and rights, the registry,
// the issuer and the task systems. It writes a line for each to out, with the fix, and fails if it finds a fault.
// It changes nothing, so it can run beside a Service, and it ends within a minute.
func Doctor(ctx context.Context, out io.Writer, options ...Option) error {
	return app.Doctor(ctx, out, configure(options))
}

// JEAPImport says how to read the PostgreSQL database of jEAP's Error Handling Service.
type JEAPImport struct {
	// URL is postgres://… or jdbc:postgresql://…, and URLFile names a file that holds it.
	URL, URLFile string
	// User, and Password or the content of PasswordFile, replace the URL's.
	User, Password, PasswordFile string
	// Schema holds the tables. Default: the URL's currentSchema, or else the only one that has them.
	Schema string
	// Clusters maps jEAP's names of Kafka clusters to ours, where they differ.
	Clusters map[string]string
	// Progress receives progress messages, and the counts at the end. Optional.
	Progress io.Writer
}

// ImportJEAP copies jEAP's errors, problems, audit trail, pending resends and task
// ids, and fails unless the counts agree at the end. It only reads its source.
// Another run brings over what jEAP has done since, and undoes nothing done here.
// It needs only the database's options and the clusters' names and topics.
// If a system is named, it refuses the database of another.
func ImportJEAP(ctx context.Context, from JEAPImport, options ...Option) error {
	c := configure(options)
	return withStore(c, func(store Store) error {
		return jeapimport.Import{
			From: jeapimport.Database{
				URL: from.URL, URLFile: from.URLFile, User: from.User,
				Password: from.Password, PasswordFile: from.PasswordFile, Schema: from.Schema,
			},
			Prepare: func(ctx context.Context) error {
				return app.ExplainDatabaseError(app.PrepareDatabase(ctx, store, c), c)
			},
			Store: store, Clusters: c.ClusterNames(), ClusterOf: c.ClusterOf, Renamed: from.Clusters,
			Groups: c.Grouper(store), Progress: from.Progress, Log: c.Logger,
		}.Run(ctx)
	})
}

func withStore(c *app.Config, use func(Store) error) error {
	if err := c.ValidateDatabase(); err != nil {
		return invalid(err, c.Warnings)
	}
	store, release, err := c.OpenStore()
	if err != nil {
		return err
	}
	defer release()
	return use(store)
}

// invalid adds the warnings, since a misspelt name often explains a missing one.
func invalid(err error, warnings []string) error {
	for _, warning := range warnings {
		err = errors.Join(err, errors.New(warning))
	}
	// An error quotes the value, which may be a secret in the wrong setting.
	return fmt.Errorf("the set-up is not valid:\n%w", text.HideSecretsIn(err))
}
