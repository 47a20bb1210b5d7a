package app

import (
	"context"
	"net/http"

	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/deletion"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/resending"
	"github.com/ehs/ehs/internal/tasksync"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/tasks"
)

// parts is what Run builds once it has reached the database.
type parts struct {
	store    persistence.Store
	clusters broker.Clusters
	// intakes has one function for each cluster, which reads its error topics until the context ends.
	intakes []func(context.Context) error
	monitor *intake.Monitor
	sender  *resending.Sender
	watcher *resending.Watcher
	backend *operator.Backend
	sampler Sampler
	// handler serves the API and the UI.
	handler http.Handler
}

// wire builds the parts and connects them. It starts nothing.
func (e *Engine) wire(store persistence.Store, clusters broker.Clusters) *parts {
	p := &parts{store: store, clusters: clusters}
	errorTopics := map[string]broker.Selection{}
	for _, cluster := range e.Clusters() {
		errorTopics[cluster.ClusterName] = e.errorTopicsOf(cluster)
	}
	p.monitor = &intake.Monitor{
		SharedState: e.intakeState(store), Clusters: clusters, Topics: errorTopics, StallTime: e.StallTime,
		Obstacles: e.obstacles, Log: e.Logger,
	}
	p.sender = e.newSender(store, clusters)
	p.watcher = &resending.Watcher{
		Store: store, Clusters: clusters, Router: p.sender.Router, Intake: e.intakeState(store), ErrorTopics: errorTopics,
		Now: e.Now, Metrics: e.metrics,
	}
	p.sampler = Sampler{
		Metrics: e.metrics, Store: store, Intake: p.monitor, OverdueTime: e.OverdueTime, Held: p.sender.Gate.Held, Now: e.Now,
	}
	p.backend = e.newBackend(p)
	for _, cluster := range e.Clusters() {
		decoder := e.newDecoder(cluster)
		p.intakes = append(p.intakes, e.newIntake(p, cluster, decoder))
		// The backend decodes dead letters in the same way as intake.
		p.backend.Intakes = append(p.backend.Intakes, operator.ClusterIntake{
			Cluster: cluster.ClusterName, ErrorTopics: e.errorTopicsOf(cluster), Decoder: decoder,
		})
	}
	p.handler = e.newHandler(p.backend)
	return p
}

func (e *Engine) newSender(store persistence.Store, clusters broker.Clusters) *resending.Sender {
	gate := &resending.Gate{Store: store, Strategy: e.Strategy, Limit: e.HoldLimit, Now: e.Now, Metrics: e.metrics, Log: e.Logger}
	if e.NoHolds {
		gate.Limit = 0
	}
	router := resending.Router{Services: e.Services, SettleTime: e.SettleTime, Destination: e.Destination, Log: e.Logger}
	return &resending.Sender{
		Store: store, Clusters: clusters, ObserveOnly: e.ObserveOnly, Name: e.ServiceName, Topics: e.TopicPolicy(),
		Router: router, Gate: gate, Preflight: resending.NewPreflight(clusters, store, router),
		Grace: e.ShutdownTimeout, Now: e.Now, Metrics: e.metrics, Log: e.Logger,
	}
}

// newBackend builds the operator's use cases, which the API and the UI call.
func (e *Engine) newBackend(p *parts) *operator.Backend {
	registries := map[string]registry.Registry{}
	for _, cluster := range e.Clusters() {
		registries[cluster.ClusterName] = cluster.Registry
	}
	backend := &operator.Backend{
		Store: p.store, Sender: p.sender, Cluster: p.clusters[""], Masker: payload.Masker{Redactor: e.Redactor, Log: e.Logger},
		Payloads: payload.NewRenderer(registries), DeadLetterTopic: e.DeadLetterTopic,
		LogURL: e.LogURL, TicketURL: e.TicketURL, SearchTime: e.SearchTime, OverdueTime: e.OverdueTime,
		IntakeLag: p.monitor.Lag, IntakeObstacles: e.obstacles.All, Now: e.Now, Log: e.Logger,
	}
	if !e.ObserveOnly {
		backend.Tickets = operator.Tickets{Tracker: e.Tracker, Factory: e.taskFactory()}
	}
	return backend
}

func (e *Engine) taskFactory() tasks.Factory {
	return tasks.Factory{System: e.System, PublicURL: e.HTTP.PublicURL}
}

// runJobs runs the background jobs until ctx ends.
func (e *Engine) runJobs(ctx context.Context, p *parts) {
	scheduler := jobs.Scheduler{Locks: e.Locks, Log: e.Logger}
	if e.Locks == nil {
		scheduler.Locks = p.store
	}
	// An instance that cannot reach Kafka lets the others take such a job first.
	needsKafka := func(j jobs.Job) jobs.Job {
		j.Degraded = p.clusters.Unreachable
		return j
	}
	onEveryInstance := func(j jobs.Job) jobs.Job {
		j.Everywhere = true
		return j
	}
	housekeeper := deletion.Housekeeper{Store: p.store, Retention: e.Retention, Now: e.Now, Log: e.Logger}
	all := []jobs.Job{
		needsKafka(job("operations", e.Schedules.Operations, p.backend.RunOperations)),
		needsKafka(job("outcomes", e.Schedules.Outcomes, p.watcher.Run)),
		job("housekeeping", e.Schedules.Housekeeping, housekeeper.Run),
		job("gauges", e.Schedules.Gauges, p.sampler.Sample),
		onEveryInstance(job("intake-lag", e.Schedules.Gauges, p.sampler.MeasureLag)),
		onEveryInstance(job("intake-obstacles", "1m", p.monitor.Watch)),
	}
	if !e.ObserveOnly {
		taskSync := &tasksync.Sync{
			Store: p.store, Manager: e.TaskManager, Scope: e.TaskScope, Factory: e.taskFactory(), Customize: e.TaskHook,
			Masker: p.backend.Masker, Now: e.Now, Metrics: e.metrics, Log: e.Logger,
		}
		all = append(all,
			needsKafka(job("resend", e.Schedules.Resend, p.sender.SendDue)),
			needsKafka(job("holds", e.Schedules.Outcomes, p.sender.Probe)),
			needsKafka(job("reactivation", e.Schedules.Operations, p.backend.RunReactivation)),
			job("tasks", e.Schedules.Tasks, taskSync.Run),
		)
	}
	scheduler.Run(ctx, all...)
}

func job(name, spec string, run func(context.Context) error) jobs.Job {
	schedule, _ := jobs.ParseSchedule(spec) // validated by New
	return jobs.Job{Name: name, Schedule: schedule, Run: run}
}
