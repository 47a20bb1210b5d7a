// Package engine starts the parts of a service in order, and stops them.
package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ehs/ehs/internal/auth"
	"github.com/ehs/ehs/internal/config"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/kafka"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/internal/release"
	"github.com/ehs/ehs/internal/server"
	"github.com/ehs/ehs/internal/topics"
	"github.com/ehs/ehs/internal/wait"
	"github.com/ehs/ehs/persistence"
)

// Engine is a service behind its public face.
type Engine struct {
	*config.Config
	metrics *metrics.Metrics
	// scraping is made once, since it counts wrong passwords.
	scraping http.Handler
	created  time.Time
	running  atomic.Bool
	// parts is nil unless the database has been reached.
	parts atomic.Pointer[parts]
	// waitingFor says why it has not, once a try has failed.
	waitingFor atomic.Pointer[string]
}

// New starts nothing.
func New(c *config.Config) *Engine {
	e := &Engine{Config: c, metrics: metrics.New(), created: time.Now()}
	e.scraping = auth.OnlyScraper(c.Scraper, c.Now, c.Logger, e.scrape())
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
	clusters := kafka.Clusters{}
	for _, c := range e.Clusters() {
		clusters[c.ClusterName] = kafka.NewCluster(c.Kafka)
		defer clusters[c.ClusterName].Close()
	}
	clusters[""] = clusters[e.ClusterName]

	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for addr, handler := range e.listeners() {
		listener, err := server.Listen(ctx, addr, e.Logger)
		if err != nil {
			return err
		}
		background.Go(func() { listener.Serve(ctx, handler, e.ShutdownTimeout) })
	}
	if err := e.prepare(ctx, store); err != nil || ctx.Err() != nil {
		return err
	}
	parts := e.assemble(store, clusters)
	e.parts.Store(parts)
	defer e.parts.Store(nil)
	e.Logger.Info("started", zap.String("release", release.Version), zap.String("url", e.HTTP.PublicURL), zap.Strings("errorTopics", e.ErrorTopics))
	background.Go(func() { e.checkTopics(ctx, clusters[""]) })
	var intakes sync.WaitGroup
	stopped := make([]error, len(parts.intakes))
	for i, intake := range parts.intakes {
		intakes.Go(func() {
			if err := intake.Run(ctx); err != nil {
				stopped[i] = fmt.Errorf("intake stopped: %w", err)
				stop()
			}
		})
	}
	parts.scheduler.Run(ctx, parts.jobs...)
	intakes.Wait()
	return errors.Join(stopped...)
}

// prepare waits for the database, and fails only for what waiting cannot mend.
func (e *Engine) prepare(ctx context.Context, store persistence.Store) (fatal error) {
	defer e.waitingFor.Store(nil)
	_ = wait.Out(ctx, func() error {
		err := database.Prepare(ctx, store, e.Config)
		if database.Diagnose(err, e.Config).Lasting {
			fatal, err = database.Explain(err, e.Config), nil
		}
		return err
	}, func(err error) {
		e.waitingFor.Store(new("waiting for the database: " + e.cause(err)))
		e.Logger.Warn("waiting for the database", zap.Error(database.Explain(err, e.Config)))
	})
	return fatal
}

// checkTopics warns of a set-up that would otherwise show only on a bad day.
func (e *Engine) checkTopics(ctx context.Context, cluster *kafka.Cluster) {
	if err := cluster.CheckTopic(ctx, e.DeadLetterTopic); kafka.Refused(err) && !e.ObserveOnly {
		e.Logger.Warn("the dead letter topic is missing or closed to us; intake will wait at the first record that is no report", zap.Error(err))
	}
	named, _ := topics.Selection{Patterns: e.ErrorTopics}.Names()
	for _, topic := range append(named, e.DeadLetterTopic) {
		if policy, _ := cluster.TopicSetting(ctx, topic, "cleanup.policy"); strings.Contains(policy, "compact") {
			e.Logger.Warn("a topic is compacted, so Kafka can drop failures that share a key; set its cleanup.policy to delete", zap.String("topic", topic))
		}
	}
}

func (e *Engine) listeners() map[string]http.Handler {
	listeners := map[string]http.Handler{}
	if e.HTTP.ProbeAddr != "" {
		listeners[e.HTTP.ProbeAddr] = server.Under(e.HTTP.BasePath, e.probes(http.NotFoundHandler()))
	}
	if !e.NoServer {
		listeners[e.HTTP.Addr] = e.Handler()
	}
	return listeners
}
