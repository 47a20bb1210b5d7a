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
	"github.com/ehs/ehs/persistence"
)

// parts are what works on the database and on Kafka.
type parts struct {
	store     persistence.Store
	intakes   []func(context.Context) error
	sampler   Sampler
	scheduler jobs.Scheduler
	jobs      []jobs.Job
	site      http.Handler
}

func (e *Engine) assemble(store persistence.Store, clusters broker.Clusters) *parts {
	log := e.Logger
	p := &parts{store: store, scheduler: jobs.Scheduler{Locks: e.Locks, Log: log}}
	if e.Locks == nil {
		p.scheduler.Locks = store
	}
	gate := &resending.Gate{Store: store, Strategy: e.Strategy, Limit: e.HoldLimit, Now: e.Now, Metrics: e.metrics, Log: log}
	if e.NoHolds {
		gate.Limit = 0
	}
	router := resending.Router{Services: e.Services, SettleTime: e.SettleTime, Destination: e.Destination, Log: log}
	errorTopics := map[string]broker.Selection{}
	monitor := &intake.Monitor{
		SharedState: e.intakeState(store), Clusters: clusters, Topics: errorTopics, StallTime: e.StallTime,
		Obstacles: e.obstacles, Log: log,
	}
	p.sampler = Sampler{
		Metrics: e.metrics, Store: store, Intake: monitor, OverdueTime: e.OverdueTime, Held: gate.Held, Now: e.Now,
	}
	watcher := &resending.Watcher{
		Store: store, Clusters: clusters, Router: router, Intake: e.intakeState(store), ErrorTopics: errorTopics,
		Now: e.Now, Metrics: e.metrics,
	}
	sender := &resending.Sender{
		Store: store, Clusters: clusters, ObserveOnly: e.ObserveOnly, Name: e.ServiceName, Topics: e.TopicPolicy(),
		Router: router, Gate: gate,
		Preflight: resending.NewPreflight(clusters, store, router),
		Grace:     e.ShutdownTimeout, Now: e.Now, Metrics: e.metrics, Log: log,
	}
	registries := map[string]registry.Registry{}
	desk := &operator.Backend{
		Store: store, Sender: sender, Cluster: clusters[""], Masker: payload.Masker{Redactor: e.Redactor, Log: log},
		Payloads: payload.NewRenderer(registries), DeadLetterTopic: e.DeadLetterTopic,
		LogURL: e.LogURL, TicketURL: e.TicketURL, SearchTime: e.SearchTime, OverdueTime: e.OverdueTime,
		IntakeLag: monitor.Lag, IntakeObstacles: e.obstacles.All, Now: e.Now, Log: log,
	}
	for _, cluster := range e.Clusters() {
		inlet := e.inlet(cluster)
		desk.Intakes, p.intakes = append(desk.Intakes, inlet), append(p.intakes, e.intake(store, clusters, cluster, inlet.Decoder))
		errorTopics[inlet.Cluster], registries[inlet.Cluster] = inlet.ErrorTopics, cluster.Registry
	}
	keeper := deletion.Housekeeper{Store: store, Retention: e.Retention, Now: e.Now, Log: log}

	lag, obstacles := job("intake-lag", e.Schedules.Gauges, p.sampler.MeasureLag), job("intake-obstacles", "1m", monitor.Watch)
	lag.Everywhere, obstacles.Everywhere = true, true
	needingKafka := func(name, spec string, run func(context.Context) error) jobs.Job {
		j := job(name, spec, run)
		j.Degraded = clusters.Unreachable
		return j
	}
	p.jobs = []jobs.Job{
		needingKafka("operations", e.Schedules.Operations, desk.RunOperations), needingKafka("outcomes", e.Schedules.Outcomes, watcher.Run),
		job("housekeeping", e.Schedules.Housekeeping, keeper.Run), job("gauges", e.Schedules.Gauges, p.sampler.Sample), lag, obstacles,
	}
	if !e.ObserveOnly {
		p.jobs = append(p.jobs,
			needingKafka("resend", e.Schedules.Resend, sender.SendDue), needingKafka("holds", e.Schedules.Outcomes, sender.Probe),
			needingKafka("reactivation", e.Schedules.Operations, desk.RunReactivation),
			job("tasks", e.Schedules.Tasks, e.connectTasks(store, desk).Run))
	}
	p.site = e.site(desk)
	return p
}

func job(name, spec string, run func(context.Context) error) jobs.Job {
	schedule, _ := jobs.ParseSchedule(spec) // validated by New
	return jobs.Job{Name: name, Schedule: schedule, Run: run}
}
