package engine

import (
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/internal/config"
	"github.com/ehs/ehs/internal/decoding"
	"github.com/ehs/ehs/internal/inflow"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/kafka"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/topics"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/tasks"
)

// writers is how many of a cluster's partitions store a batch at once.
const writers = 3

func (e *Engine) inlet(cluster *config.Cluster) operator.Inlet {
	return operator.Inlet{
		Cluster: cluster.ClusterName, ErrorTopics: topics.Selection{Patterns: cluster.ErrorTopics, Except: e.DeadLetterTopic},
		Reader: decoding.Reader{Decoders: e.Decoders, JEAP: &jeap.Decoder{Registry: cluster.Registry}, Sources: e.Sources, Log: e.Logger},
	}
}

// intake returns the consumer of one cluster's error topics.
func (e *Engine) intake(store persistence.Store, clusters kafka.Clusters, cluster *config.Cluster, reader decoding.Reader) kafka.Group {
	log := e.Logger.With(zap.String("cluster", cluster.ClusterName))
	home := func(topic string) string { return config.Home(e.Clusters(), topic, cluster.ClusterName) }
	_, inbox := e.TaskManager.(tasks.Inbox)
	handler := &intake.Intake{
		Store: intake.Tracked{Store: store}, Reader: reader, Clusters: clusters, Home: home, DeadLetterTopic: e.DeadLetterTopic,
		Ledger: e.ledger(store), Metrics: e.metrics, Log: log, Writers: semaphore.NewWeighted(writers),
		FirstContact: intake.FirstContact{Started: e.created, StartTime: e.StartTime, BacklogUntil: e.BacklogUntil},
		Triage: intake.Triage{
			Cluster: cluster.ClusterName, ObserveOnly: e.ObserveOnly, Taskless: inbox, Topics: e.TopicPolicy(), Strategy: e.Strategy,
			Rules: e.Classifier, Classify: e.Classify, Fingerprint: e.Fingerprint, Now: e.Now, Log: log,
		},
	}
	return kafka.Group{
		Config: cluster.Kafka, ID: e.ServiceName, Topics: cluster.ErrorTopics, Except: e.DeadLetterTopic, Grace: e.ShutdownTimeout, Log: log,
		Batch: intake.BatchRecords, Frugal: true, Strategy: e.PollErrors,
		Handler: handler, Bookmarks: intake.Bookmarks{Intake: handler, Errors: store},
	}
}

func (e *Engine) ledger(store persistence.Store) inflow.Ledger {
	return inflow.Ledger{Store: store, Group: e.ServiceName, Now: e.Now}
}
