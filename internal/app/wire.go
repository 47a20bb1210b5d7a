package app

import (
	"context"
	"maps"
	"net/http"

	"github.com/robfig/cron/v3"

	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/deletion"
	"github.com/ehs/ehs/internal/grouping"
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
	grouper  grouping.Grouper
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
	p := &parts{store: store, clusters: clusters, grouper: e.Grouper(store)}
	errorTopics := map[string]broker.Selection{}
	for _, cluster := range e.Clusters() {
		errorTopics[cluster.ClusterName] = broker.Selection{Patterns: cluster.ErrorTopics, Except: e.DeadLetterTopic}
	}
	intakeState := intake.SharedState{Store: store, Group: e.ServiceName, Now: e.Now}
	p.monitor = &intake.Monitor{
		SharedState: intakeState, Clusters: clusters, Topics: maps.Clone(errorTopics), StallTime: e.StallTime,
		Obstacles: e.obstacles, Log: e.Logger,
	}
	p.sender = e.newSender(store, clusters)
	p.watcher = &resending.Watcher{
		Store: store, Clusters: clusters, Router: p.sender.Router, Intake: intakeState, ErrorTopics: errorTopics,
		Concluded: p.sender.Wake, Now: e.Now, Metrics: e.metrics,
	}
	p.sampler = Sampler{
		Metrics: e.metrics, Store: store, Intake: p.monitor, OverdueTime: e.OverdueTime, Held: p.sender.Gate.Held, Now: e.Now,
		TeamOf: e.owners.teams().Of,
	}
	p.backend = e.newBackend(p)
	for _, cluster := range e.Clusters() {
		decoder := e.newDecoder(cluster)
		p.intakes = append(p.intakes, e.kafkaIntake(p, cluster, decoder))
		// The backend decodes dead letters in the same way as intake.
		p.backend.Intakes = append(p.backend.Intakes, operator.ClusterIntake{
			Cluster: cluster.ClusterName, ErrorTopics: errorTopics[cluster.ClusterName], Decoder: decoder,
		})
	}
	if queues, has := clusters[broker.JMS].(broker.Queues); has {
		p.monitor.Topics[broker.JMS] = broker.Selection{Patterns: e.errorQueues()}
		p.intakes = append(p.intakes, e.jmsIntake(p, queues))
	}
	p.handler = e.newHandler(p.backend)
	return p
}

func (c *Config) newDecoder(cluster *Cluster) intake.Decoder {
	return intake.Decoder{Decoders: c.Decoders, JEAP: &jeap.Decoder{Registry: cluster.Registry}, Sources: c.Sources, Log: c.Logger}
}

func (c *Config) newRouter() resending.Router {
	return resending.Router{Services: c.Services, SettleTime: c.SettleTime, Destination: c.Destination, Log: c.Logger}
}

func (e *Engine) newSender(store persistence.Store, clusters broker.Clusters) *resending.Sender {
	gate := &resending.Gate{Store: store, Strategy: e.Strategy, Limit: e.HoldLimit, Now: e.Now, Metrics: e.metrics, Log: e.Logger}
	if e.NoHolds {
		gate.Limit = 0
	}
	router := e.newRouter()
	return &resending.Sender{
		Store: store, Clusters: clusters, ObserveOnly: e.ObserveOnly, Name: e.ServiceName, Topics: e.TopicPolicy(),
		Router: router, Gate: gate, Preflight: resending.NewPreflight(clusters, store, router),
		Memory: e.memory.Sending, Grace: e.ShutdownTimeout, Now: e.Now, Metrics: e.metrics, Log: e.Logger,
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
		Grouper: p.grouper, Approval: e.Approval, Memory: e.memory,
		Payloads: payload.NewRenderer(registries), DeadLetterTopic: e.DeadLetterTopic, Teams: e.owners.teams(),
		LogURL: e.LogURL, TicketURL: e.TicketURL, SearchTime: e.SearchTime, OverdueTime: e.OverdueTime,
		IntakeLag: p.monitor.Lag, IntakeObstacles: e.obstacles.All, Now: e.Now, Log: e.Logger,
	}
	if !e.ObserveOnly {
		backend.Tickets = operator.Tickets{Tracker: e.Tracker, Factory: e.taskFactory()}
	}
	return backend
}

func (e *Engine) taskFactory() tasks.Factory {
	return tasks.Factory{System: e.System, PublicURL: e.HTTP.PublicURL, Owner: func(service string) (team, project string) {
		o := e.owners.of(service)
		return o.team, o.project
	}}
}

// runJobs runs the background jobs until ctx ends.
func (e *Engine) runJobs(ctx context.Context, p *parts) {
	scheduler := jobs.Scheduler{Locks: e.Locks, Log: e.Logger}
	if e.Locks == nil {
		scheduler.Locks = p.store
	}
	on := func(spec string) cron.Schedule {
		schedule, _ := jobs.ParseSchedule(spec) // validated by New
		return schedule
	}
	// An instance that cannot reach Kafka lets the others take the jobs that need it first.
	noKafka := p.clusters.Unreachable
	// Sending and operations take their memory batch by batch.
	inBudget := e.memory.Jobs.Each
	housekeeper := deletion.Housekeeper{Store: p.store, Retention: e.Retention, Now: e.Now, Log: e.Logger}
	all := []jobs.Job{
		{Name: "operations", Schedule: on(e.Schedules.Operations), Run: p.backend.RunOperations, Degraded: noKafka},
		{Name: "outcomes", Schedule: on(e.Schedules.Outcomes), Run: inBudget(p.watcher.Run), Degraded: noKafka},
		{Name: "housekeeping", Schedule: on(e.Schedules.Housekeeping), Run: inBudget(housekeeper.Run)},
		{Name: "gauges", Schedule: on(e.Schedules.Gauges), Run: p.sampler.Sample},
		{Name: "intake-lag", Schedule: on(e.Schedules.Gauges), Run: p.sampler.MeasureLag, Everywhere: true},
		{Name: "intake-obstacles", Schedule: on("1m"), Run: p.monitor.Watch, Everywhere: true},
	}
	merger := p.grouper
	if !e.ObserveOnly {
		taskSync := &tasksync.Sync{
			Store: p.store, Manager: e.TaskManager, Scope: e.TaskScope, Factory: e.taskFactory(), Customize: e.TaskHook,
			Route: e.owners.route(), Masker: p.backend.Masker, Now: e.Now, Metrics: e.metrics, Log: e.Logger,
		}
		merger.Tasks = taskSync
		reactivate := inBudget(p.backend.RunReactivation)
		all = append(all,
			jobs.Job{Name: "resend", Schedule: on(e.Schedules.Resend), Run: p.sender.SendDue, Degraded: noKafka},
			jobs.Job{Name: "holds", Schedule: on(e.Schedules.Outcomes), Run: p.sender.Probe, Degraded: noKafka},
			jobs.Job{Name: "reactivation", Schedule: on(e.Schedules.Operations), Run: reactivate, Degraded: noKafka},
			jobs.Job{Name: "tasks", Schedule: on(e.Schedules.Tasks), Run: inBudget(taskSync.Run)},
		)
	}
	scheduler.Run(ctx, append(all, jobs.Job{Name: "merges", Schedule: on(e.Schedules.Operations), Run: inBudget(merger.Run)})...)
}
