package intake

import (
	"regexp"
	"strings"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/text"
)

// Starting is the cause until intake has been seen to read.
const Starting = "starting"

var starting = Obstacle{Cause: Starting, Advice: "Intake is connecting to its brokers, and joining its consumer group."}

var notInVariables = regexp.MustCompile(`[^A-Z0-9]`)

// explainFault makes an obstacle of an error from Kafka. The topic may be empty.
func explainFault(clusters broker.Clusters, cluster, topic string, err error) Obstacle {
	diagnosis := clusters[cluster].Diagnose(err)
	o := Obstacle{Cause: diagnosis.Cause, Advice: diagnosis.Advice}
	if clusters[cluster] != clusters[""] {
		prefix := "EHS_CLUSTER_" + notInVariables.ReplaceAllString(strings.ToUpper(cluster), "_") + "_"
		o.Advice = strings.NewReplacer("EHS_KAFKA_", prefix+"KAFKA_", "EHS_ERROR_", prefix+"ERROR_").Replace(o.Advice)
	}
	o.Cluster, o.Topic, o.Detail = cluster, topic, detail(err)
	return o
}

// Things that intake waits for.
const (
	theDatabase        = "the database"
	theDeadLetterTopic = "the dead letter topic"
)

// waitingFor makes an obstacle of a fault in something that intake needs, such as "the database".
func waitingFor(cluster, what string, err error) Obstacle {
	o := Obstacle{Cluster: cluster, Cause: "waiting", Advice: "Intake waits for " + what + ".", Detail: detail(err)}
	if what == theDeadLetterTopic {
		o.Cause = "dead-letter-topic"
		o.Advice += " Check that the topic in EHS_DEAD_LETTER_TOPIC exists, and that the Kafka user has WRITE on it."
	}
	return o
}

func detail(err error) string { return text.Cut(text.Clean(err.Error()), 500) }
