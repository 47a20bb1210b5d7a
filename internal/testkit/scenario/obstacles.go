package scenario

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
)

// awaitObstacles waits for exactly these, each as "cluster topic cause", and checks that every view agrees.
func (a api) awaitObstacles(want ...string) {
	a.Helper()
	var status operator.IntakeStatus
	a.await(fmt.Sprint("the obstacles ", want), func() bool {
		status = a.intake()
		var got []string
		for _, o := range status.Obstacles {
			got = append(got, o.Cluster+" "+o.Topic+" "+o.Cause)
		}
		return slices.Equal(got, want)
	})
	reading := len(want) == 0
	_, overview := a.get(a.handler, "/")
	_, page := a.get(a.handler, "/intake")
	_, metrics := a.get(a.handler, "/metrics")
	a.equal("reading, by the API, the pages and the metric", []bool{
		status.Reading, ask[operator.Overview](a, "GET /overview", "").IntakeReading, strings.Contains(overview, "Nothing is failing"),
		!strings.Contains(overview, "Intake is not reading"), strings.Contains(page, "Intake is reading"),
		strings.Contains(metrics, "\neh_intake_reading 1"),
	}, slices.Repeat([]bool{reading}, 6))
	for _, o := range status.Obstacles {
		a.contains("the overview", overview, o.Advice)
		a.contains("the page", page, o.Advice)
		a.contains("the metrics", metrics, fmt.Sprintf("eh_intake_obstacles{cause=%q,cluster=%q,topic=%q} 1", o.Cause, o.Cluster, o.Topic))
	}
}

func missingTopicsAreObstacles(w *world) {
	missing, pattern, far := w.system+"-missing", w.system+"-*-dlt", w.system+"-far-*"
	w.create(w.errorTopic, 1)
	instance := w.api(w.instance(ehs.WithErrorTopics(w.errorTopic, missing, pattern),
		ehs.WithCluster(ehs.Cluster{Name: "far", Kafka: w.kafka(), ErrorTopics: []string{far}})))
	instance.awaitObstacles("default "+pattern+" no-match", "default "+missing+" topic-missing", "far "+far+" no-match")
	w.contains("the advice", instance.intake().Obstacles[2].Advice, "EHS_CLUSTER_FAR_ERROR_TOPICS")
	w.topic("missing", 1)
	w.topic("orders-dlt", 1)
	w.topic("far-one", 1)
	instance.awaitObstacles()
}

func missingDeadLetterTopicShowsOnEveryInstance(w *world) {
	w.create(w.errorTopic, 1)
	instances := []api{w.api(w.instance()), w.api(w.instance())}
	w.await("both to join", func() bool { return len(w.members(w.group("error-handling-service"))) == 2 })
	for _, instance := range instances {
		instance.awaitObstacles()
	}
	w.produce(w.errorTopic, es.Record{Value: []byte("junk")})
	for _, instance := range instances {
		instance.awaitObstacles("default  dead-letter-topic")
	}
	w.create(w.deadLetterTopic, 1)
	w.awaitIntake()
	for _, instance := range instances {
		instance.awaitObstacles()
	}
}
