// Package app reads and checks the settings, wires the parts of a service, and starts and stops them.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/internal/web"
	"github.com/ehs/ehs/persistence"
)

// Engine implements ehs.Service.
type Engine struct {
	*Config
	metrics   *metrics.Metrics
	obstacles *intake.Obstacles
	memory    jobs.Budget
	// metricsHandler is built once, because it counts wrong passwords.
	metricsHandler http.Handler
	created        time.Time
	running        atomic.Bool
	// parts is nil unless the database has been reached.
	parts atomic.Pointer[parts]
	// waitingFor says why the latest try to reach the database failed.
	waitingFor atomic.Pointer[string]
}

// NewEngine starts nothing.
func NewEngine(c *Config) *Engine {
	e := &Engine{Config: c, metrics: metrics.New(), obstacles: &intake.Obstacles{}, created: time.Now()}
	e.memory = jobs.NewBudget(c.MemoryBudget)
	e.metrics.ShowObstacles(func() (all []metrics.Obstacle) {
		for _, o := range e.obstacles.All() {
			all = append(all, metrics.Obstacle{Cluster: o.Cluster, Topic: o.Topic, Cause: o.Cause})
		}
		return all
	})
	e.metricsHandler = web.OnlyScraper(c.Scraper, c.Now, c.Logger, e.scrape())
	return e
}

// Run implements ehs.Service.Run.
func (e *Engine) Run(ctx context.Context) error {
	if !e.running.CompareAndSwap(false, true) {
		return errors.New("the service is running already")
	}
	defer e.running.Store(false)
	for _, warning := range e.Warnings {
		e.Logger.Warn(warning)
	}
	store, releaseStore, err := e.OpenStore()
	if err != nil {
		return err
	}
	defer releaseStore()
	clusters := broker.Clusters{}
	for _, c := range e.Clusters() {
		cluster := kafka.NewCluster(c.Kafka)
		cluster.MaxRecord = e.memory.MaxRecord
		defer cluster.Close()
		clusters[c.ClusterName] = cluster
	}
	// An empty name stands for the main cluster.
	clusters[""] = cmp.Or[broker.Cluster](clusters[e.ClusterName], broker.None{})
	if e.hasJMS() {
		queues := e.NewQueues(e.JMS)
		defer queues.Close()
		clusters[broker.JMS] = queues
	}

	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for addr, handler := range e.listeners() {
		socket, err := web.Listen(addr, e.Logger)
		if err != nil {
			return err
		}
		background.Go(func() { web.Serve(ctx, socket, handler, e.ShutdownTimeout, e.Logger) })
	}
	if err := e.waitForDatabase(ctx, store); err != nil || ctx.Err() != nil {
		return err
	}
	parts := e.wire(briefStore{store}, clusters)
	e.parts.Store(parts)
	defer e.parts.Store(nil)
	e.Logger.Info("started", zap.String("release", database.Release), zap.String("url", e.HTTP.PublicURL),
		zap.Strings("errorTopics", parts.monitor.Topics[e.ClusterName].Patterns), zap.Strings("errorQueues", e.errorQueues()))
	background.Go(func() {
		for _, f := range e.examineJMS(ctx) {
			if f.verdict != passed && ctx.Err() == nil {
				e.Logger.Warn(f.subject + ": " + f.text)
			}
		}
	})
	background.Go(func() { e.checkTopics(ctx, clusters[""]) })
	var intakes sync.WaitGroup
	stopped := make([]error, len(parts.intakes))
	for i, runIntake := range parts.intakes {
		intakes.Go(func() {
			if err := runIntake(ctx); err != nil {
				stopped[i] = fmt.Errorf("intake stopped: %w", err)
				stop()
			}
		})
	}
	e.runJobs(ctx, parts)
	intakes.Wait()
	return errors.Join(stopped...)
}

// waitForDatabase prepares the database, and tries again unless the fault is permanent.
func (e *Engine) waitForDatabase(ctx context.Context, store persistence.Store) (fatal error) {
	defer e.waitingFor.Store(nil)
	_ = jobs.Retry(ctx, func() error {
		err := PrepareDatabase(ctx, store, e.Config)
		if diagnoseDatabase(err, e.Config).Permanent {
			fatal, err = ExplainDatabaseError(err, e.Config), nil
		}
		return err
	}, func(err error) {
		e.waitingFor.Store(new("waiting for the database: " + e.publicCause(err)))
		e.Logger.Warn("waiting for the database", zap.Error(ExplainDatabaseError(err, e.Config)))
	})
	return fatal
}

// checkTopics warns at the start of topics that would later stop intake or lose reports.
func (e *Engine) checkTopics(ctx context.Context, cluster broker.Cluster) {
	if err := cluster.CheckTopic(ctx, e.DeadLetterTopic); broker.Refused(err) && !e.ObserveOnly {
		e.Logger.Warn("the dead letter topic is missing or closed to us; intake will wait at the first record that is no report",
			zap.Error(err))
	}
	named, _ := broker.Selection{Patterns: e.ErrorTopics}.Names()
	for _, topic := range append(named, e.DeadLetterTopic) {
		if compacted, _ := cluster.Compacted(ctx, topic); compacted {
			e.Logger.Warn("a topic is compacted, so Kafka can drop failures that share a key; set its cleanup.policy to delete",
				zap.String("topic", topic))
		}
	}
}

func (e *Engine) listeners() map[string]http.Handler {
	listeners := map[string]http.Handler{}
	if e.HTTP.ProbeAddr != "" {
		listeners[e.HTTP.ProbeAddr] = web.UnderBasePath(e.HTTP.BasePath, e.probes(http.NotFoundHandler()))
	}
	if !e.NoServer {
		listeners[e.HTTP.Addr] = e.Handler()
	}
	return listeners
}
