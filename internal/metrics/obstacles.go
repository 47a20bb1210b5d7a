package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
)

// Obstacle is a reason why intake does not read.
type Obstacle struct{ Cluster, Topic, Cause string }

// ShowObstacles has each scrape ask for the obstacles, which needs neither Kafka nor the database.
func (m *Metrics) ShowObstacles(all func() []Obstacle) { m.registry.MustRegister(obstacleGauges(all)) }

type obstacleGauges func() []Obstacle

func (obstacleGauges) Describe(chan<- *prometheus.Desc) {}

func (g obstacleGauges) Collect(out chan<- prometheus.Metric) {
	each := prometheus.NewDesc("eh_intake_obstacles", "Reasons why intake does not read.", []string{"cluster", "topic", "cause"}, nil)
	reading := 1.0
	for _, o := range g() {
		out <- prometheus.MustNewConstMetric(each, prometheus.GaugeValue, 1, o.Cluster, o.Topic, o.Cause)
		reading = 0
	}
	whole := prometheus.NewDesc("eh_intake_reading", "1 while intake is known to have no obstacle.", nil, nil)
	out <- prometheus.MustNewConstMetric(whole, prometheus.GaugeValue, reading)
}
