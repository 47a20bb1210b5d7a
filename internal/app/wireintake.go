package app

import (
	"context"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/tasks"
)

// writers is how many of a cluster's partitions store a batch at once.
const writers = 3

func (e *Engine) inlet(cluster *Cluster) operator.ClusterIntake {
	return operator.ClusterIntake{
		Cluster: cluster.ClusterName, ErrorTopics: broker.Selection{Patterns: cluster.ErrorTopics, Except: e.DeadLetterTopic},
		Decoder: intake.Decoder{Decoders: e.Decoders, JEAP: &jeap.Decoder{Registry: cluster.Registry}, Sources: e.Sources, Log: e.Logger},
	}
}

// intake returns the consumer of one cluster's error topics.
func (e *Engine) intake(store persistence.Store, clusters broker.Clusters, cluster *Cluster,
	reader intake.Decoder) func(context.Context) error {
	log := e.Logger.With(zap.String("cluster", cluster.ClusterName))
	home := func(topic string) string { return e.Home(topic, cluster.ClusterName) }
	_, inbox := e.TaskManager.(tasks.Inbox)
	handler := &intake.Intake{
		Store: intake.Tracked{Store: store}, Decoder: reader, Clusters: clusters, Home: home, DeadLetterTopic: e.DeadLetterTopic,
		Shared: e.intakeState(store), Metrics: e.metrics, Log: log, Writers: semaphore.NewWeighted(writers),
		Obstacles: e.obstacles,
		Triage: intake.Triage{
			Cluster: cluster.ClusterName, ObserveOnly: e.ObserveOnly, Taskless: inbox, Topics: e.TopicPolicy(), Strategy: e.Strategy,
			Rules: e.Classifier, Classify: e.Classify, Fingerprint: e.Fingerprint, Now: e.Now, Log: log,
		},
	}
	var source broker.Source = kafka.Source{
		Cluster: cluster.ClusterName,
		Group: kafka.Group{
			Config: cluster.Kafka, ID: e.ServiceName, Topics: cluster.ErrorTopics, Except: e.DeadLetterTopic,
			Batch: intake.BatchRecords, LowMemory: true, Strategy: e.PollErrors, Grace: e.ShutdownTimeout, Log: log,
		},
		Progress: intake.Progress{
			Intake: handler, Errors: store,
			FirstContact: intake.FirstContact{Started: e.created, StartTime: e.StartTime, BacklogUntil: e.BacklogUntil},
		},
	}
	return func(ctx context.Context) error { return source.Run(ctx, handler.Take) }
}

func (e *Engine) intakeState(store persistence.Store) intake.SharedState {
	return intake.SharedState{Store: store, Group: e.ServiceName, Now: e.Now}
}
