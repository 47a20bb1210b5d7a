package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ehs/ehs/errorstate"
)

// Sample is the database-wide state at one moment.
type Sample struct {
	At         time.Time                  `json:"at"`
	ByState    map[errorstate.State]int64 `json:"byState"`
	ByCluster  map[string]int64           `json:"byCluster"`
	ByService  []Load                     `json:"byService"`
	OpenGroups int                        `json:"openGroups"`
	OldestOpen time.Time                  `json:"oldestOpen,omitzero"`
	Waiting    int64                      `json:"waiting"`
	Overdue    int64                      `json:"overdue"`
	Holds      int                        `json:"holds"`
	Pauses     int                        `json:"pauses"`
	OldestDue  time.Time                  `json:"oldestDue,omitzero"`
}

// SetSample makes this instance serve the sample.
func (m *Metrics) SetSample(s Sample) { m.sample.Store(&s) }

// collectSample yields no series before the first sample, since zeros would be false.
func (m *Metrics) collectSample(out chan<- prometheus.Metric) {
	s := m.sample.Load()
	if s == nil {
		return
	}
	gauge := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
	}
	count := func(state errorstate.State) float64 { return float64(s.ByState[state]) }
	age := func(t time.Time) float64 {
		if t.IsZero() {
			return 0
		}
		return max(s.At.Sub(t).Seconds(), 0)
	}
	gauge("eh_temporary_retry_pending", "Errors that wait for an automatic resend.", count(errorstate.TemporaryRetryPending))
	gauge("eh_permanent_open", "Errors that wait for an operator.", count(errorstate.SendToManualTask)+count(errorstate.Permanent))
	gauge("eh_permanent_pending_manualtask_create", "Errors whose task is still to be created.", count(errorstate.SendToManualTask))
	gauge("eh_permanent_pending_manualtask_resolve", "Resent errors whose task is still to be closed.",
		count(errorstate.ResolveOnManualTask))
	gauge("eh_permanent_pending_manualtask_delete", "Closed errors whose task is still to be closed.", count(errorstate.DeleteOnManualTask))
	gauge("eh_error_groups_with_open_errors", "Problems with an error that waits for an operator.", float64(s.OpenGroups))
	gauge("eh_oldest_open_error_age_seconds", "Time since the earliest failure that waits for an operator.", age(s.OldestOpen))
	gauge("eh_resend_lag_seconds", "Time by which the oldest due resend is late.", age(s.OldestDue))
	gauge("eh_resends_waiting", "Resends whose outcome is still to come.", float64(s.Waiting))
	gauge("eh_resends_overdue", "Resends that have waited too long for their outcome.", float64(s.Overdue))
	gauge("eh_held_groups", "Problems whose automatic resends keep failing, and are on hold.", float64(s.Holds))
	gauge("eh_resend_pauses", "Pauses that operators have put on automatic resends.", float64(s.Pauses))
	gauge("eh_sampled_timestamp_seconds", "When the database-wide gauges were sampled.", float64(s.At.Unix()))
	byCluster := prometheus.NewDesc("eh_open_errors_by_cluster", "Errors that wait for an operator or a resend.", []string{"cluster"}, nil)
	for cluster, n := range s.ByCluster {
		out <- prometheus.MustNewConstMetric(byCluster, prometheus.GaugeValue, float64(n), cluster)
	}
	collectLoads(out, s.ByService)
}

// Obstacle is a reason why intake does not read.
type Obstacle struct{ Cluster, Topic, Cause string }

// ShowObstacles has each scrape ask for the obstacles, which needs neither Kafka nor the database.
func (m *Metrics) ShowObstacles(all func() []Obstacle) {
	each := prometheus.NewDesc("eh_intake_obstacles", "Reasons why intake does not read.", []string{"cluster", "topic", "cause"}, nil)
	whole := prometheus.NewDesc("eh_intake_reading", "1 while intake is known to have no obstacle.", nil, nil)
	m.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		reading := 1.0
		for _, o := range all() {
			out <- prometheus.MustNewConstMetric(each, prometheus.GaugeValue, 1, o.Cluster, o.Topic, o.Cause)
			reading = 0
		}
		out <- prometheus.MustNewConstMetric(whole, prometheus.GaugeValue, reading)
	}))
}
