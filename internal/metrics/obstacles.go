package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/ehs/ehs/internal/inflow"
)

// obstacleGauges needs neither Kafka nor the database.
type obstacleGauges struct{ *inflow.Obstacles }

func (obstacleGauges) Describe(chan<- *prometheus.Desc) {}

func (g obstacleGauges) Collect(out chan<- prometheus.Metric) {
	each := prometheus.NewDesc("eh_intake_obstacles", "Reasons why intake does not read.", []string{"cluster", "topic", "cause"}, nil)
	reading := 1.0
	for _, o := range g.All() {
		out <- prometheus.MustNewConstMetric(each, prometheus.GaugeValue, 1, o.Cluster, o.Topic, o.Cause)
		reading = 0
	}
	whole := prometheus.NewDesc("eh_intake_reading", "1 while intake is known to have no obstacle.", nil, nil)
	out <- prometheus.MustNewConstMetric(whole, prometheus.GaugeValue, reading)
}
