// Package metrics counts what this instance does, and serves the gauges that one instance samples for all.
package metrics

import (
	"net/http"
	"sync/atomic"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
)

// Metrics has a registry of its own, so that several services can share a process.
type Metrics struct {
	registry *prometheus.Registry
	sample   atomic.Pointer[Sample]
	services serviceLabels

	temporary, duplicates, resends, taskFailures     prometheus.Counter
	permanent, deadLetters, resendFailures, outcomes *prometheus.CounterVec
	intakeWaiting                                    prometheus.Gauge
	intakeLag, intakeStalled, intakeLosses           *prometheus.GaugeVec
	pollErrors, skipped                              *prometheus.CounterVec
}

// New returns Metrics at zero.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	auto := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	levels := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return auto.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	counter := func(name, help string) prometheus.Counter { return counters(name, help).WithLabelValues() }
	m := &Metrics{
		registry:  registry,
		temporary: counter("eh_created_temporary_errors_total", "Errors scheduled for a resend."),
		permanent: counters("eh_created_permanent_errors_total", "Errors handed to an operator, by failing service.",
			"causing_service"),
		duplicates:     counter("eh_duplicate_reports_total", "Reports that were stored already."),
		deadLetters:    counters("eh_dead_letters_total", "Records sent to the dead letter topic.", "reason"),
		resends:        counter("eh_resends_total", "Messages sent again."),
		resendFailures: counters("eh_resend_failures_total", "Tries to resend that did not work.", "reason"),
		outcomes: counters("eh_resend_outcomes_total",
			"Resends by their outcome. One that fails after it counted as consumed is counted twice.", "outcome"),
		taskFailures: counter("eh_task_failures_total", "Calls to the task manager that failed."),
		intakeWaiting: auto.NewGauge(prometheus.GaugeOpts{
			Name: "eh_intake_waiting", Help: "Partitions on which intake waits out a fault.",
		}),
		intakeLag: levels("eh_intake_lag", "Offsets of an error topic that are not committed yet.", "cluster", "topic"),
		intakeStalled: levels("eh_intake_stalled_partitions", "Partitions of an error topic that have unread records and do not move.",
			"cluster", "topic"),
		intakeLosses: levels("eh_intake_open_losses", "Losses on the error topics that no operator has acknowledged.", "cause"),
		pollErrors:   counters("eh_intake_poll_errors_total", "Fetches from the error topics that failed.", "kind"),
		skipped:      counters("eh_intake_skipped_offsets_total", "Offsets of the error topics that were never taken in.", "cause"),
	}
	// A series that starts at its first event would hide that event from increase().
	m.deadLetters.WithLabelValues("no_report")
	m.deadLetters.WithLabelValues("rejected")
	m.resendFailures.WithLabelValues("refused")
	m.resendFailures.WithLabelValues("unreachable")
	m.pollErrors.WithLabelValues("unreadable")
	m.pollErrors.WithLabelValues("other")
	m.Skipped(broker.Unreadable, 0)
	m.Skipped(broker.Removed, 0)
	for _, outcome := range errorstate.Outcomes()[1:] {
		m.Concluded(outcome, 0)
	}
	registry.MustRegister(prometheus.CollectorFunc(m.collectSample))
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Handler serves the metrics to Prometheus.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Stored counts a batch of which the Store has added some.
func (m *Metrics) Stored(batch []errorstate.Error, added []uuid.UUID) {
	isNew := make(map[uuid.UUID]bool, len(added))
	for _, id := range added {
		isNew[id] = true
	}
	for _, e := range batch {
		switch {
		case !isNew[e.ID]:
			m.duplicates.Inc()
		case e.State == errorstate.TemporaryRetryPending && e.Failure.Waiting(): // it is no failure
		case e.State == errorstate.TemporaryRetryPending:
			m.temporary.Inc()
		default:
			m.Escalated(e)
		}
	}
}

// Escalated counts an error that has become permanent.
func (m *Metrics) Escalated(e errorstate.Error) {
	m.permanent.WithLabelValues(m.services.label(e.Failure.Service)).Inc()
}

// DeadLetter counts a record on the dead letter topic.
func (m *Metrics) DeadLetter(reason string) { m.deadLetters.WithLabelValues(reason).Inc() }

// Resent counts a message that was sent again.
func (m *Metrics) Resent() { m.resends.Inc() }

// Concluded counts resends that have got their outcome.
func (m *Metrics) Concluded(outcome errorstate.Outcome, n int) {
	m.outcomes.WithLabelValues(string(outcome)).Add(float64(n))
}

// ResendFailed counts a send that Kafka refused or did not answer.
func (m *Metrics) ResendFailed(refused bool) {
	reason := "unreachable"
	if refused {
		reason = "refused"
	}
	m.resendFailures.WithLabelValues(reason).Inc()
}

// TaskFailed counts a failed call to the TaskManager.
func (m *Metrics) TaskFailed() { m.taskFailures.Inc() }

// IntakeWaits counts a partition as waiting until done is called.
func (m *Metrics) IntakeWaits() (done func()) {
	m.intakeWaiting.Inc()
	return m.intakeWaiting.Dec
}

// PollFailed counts a poll error of intake.
func (m *Metrics) PollFailed(unreadable bool) {
	kind := "other"
	if unreadable {
		kind = "unreadable"
	}
	m.pollErrors.WithLabelValues(kind).Inc()
}

// Skipped counts offsets that intake has moved past without reading them.
func (m *Metrics) Skipped(cause broker.GapCause, n int64) {
	m.skipped.WithLabelValues(string(cause)).Add(float64(n))
}

// TopicLag is how far intake is behind on an error topic, and on how many partitions it has stalled.
type TopicLag struct {
	Cluster, Topic string
	Lag            int64
	Stalled        int
}

// SetLags replaces the lags of all error topics.
func (m *Metrics) SetLags(lags []TopicLag) {
	m.intakeLag.Reset()
	m.intakeStalled.Reset()
	for _, topic := range lags {
		m.intakeLag.WithLabelValues(topic.Cluster, topic.Topic).Set(float64(topic.Lag))
		m.intakeStalled.WithLabelValues(topic.Cluster, topic.Topic).Set(float64(topic.Stalled))
	}
}

// SetOpenLosses takes the numbers of the losses that nobody has acknowledged.
func (m *Metrics) SetOpenLosses(byCause map[broker.GapCause]int) {
	for _, cause := range []broker.GapCause{broker.Unreadable, broker.Removed, broker.Recreated} {
		m.intakeLosses.WithLabelValues(string(cause)).Set(float64(byCause[cause]))
	}
}
