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
	"net/http"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/internal/engine"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
	"github.com/ehs/ehs/tasks"
)

// The parts that one option each replaces.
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
type Service struct{ engine *engine.Engine }

// New checks the options and reports every problem at once. It starts and connects to nothing.
func New(options ...Option) (*Service, error) {
	c := configure(options)
	if err := c.Validate(); err != nil {
		return nil, invalid(err, c.Warnings)
	}
	return &Service{engine.New(c)}, nil
}

// Run works until ctx ends, then finishes what is in flight and returns nil,
// leaving no goroutine of its own behind. It waits out faults of Kafka and the
// database, also at the start. It fails if it cannot listen, or if the
// database's schema does not suit this release.
func (s *Service) Run(ctx context.Context) error { return s.engine.Run(ctx) }

// Handler serves the UI, the API and the probes, with or without HTTP.BasePath before them.
// Until Run has reached the database, all but /healthz and /metrics answer 503.
func (s *Service) Handler() http.Handler { return s.engine.Handler() }

// Migrate brings the database's schema up to date. It needs only the database's options.
func Migrate(ctx context.Context, options ...Option) error {
	c := configure(options)
	if err := errors.Join(errors.Join(c.Problems...), c.ValidateDatabase()); err != nil {
		return invalid(err, c.Warnings)
	}
	store, release, err := c.OpenStore()
	if err != nil {
		return err
	}
	defer release()
	if err := store.Migrate(ctx); err != nil {
		return err
	}
	return store.Check(ctx)
}

// invalid adds the warnings, since a misspelt name often explains a missing one.
func invalid(err error, warnings []string) error {
	for _, warning := range warnings {
		err = errors.Join(err, errors.New(warning))
	}
	return fmt.Errorf("the set-up is not valid:\n%w", err)
}
