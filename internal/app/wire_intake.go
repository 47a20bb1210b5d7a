package app

import (
	"context"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/tasks"
)

// concurrentBatches is how many of a cluster's partitions may store a batch at the same time.
const concurrentBatches = 3

// newIntake returns the function that reads one cluster's error topics and stores their reports.
func (e *Engine) newIntake(p *parts, cluster *Cluster, decoder intake.Decoder) func(context.Context) error {
	log := e.Logger.With(zap.String("cluster", cluster.ClusterName))
	clusterOf := func(topic string) string { return e.ClusterOf(topic, cluster.ClusterName) }
	_, inbox := e.TaskManager.(tasks.Inbox)
	noTasks := inbox && !e.owners.haveWebhook()
	handler := &intake.Intake{
		Store: p.store, Decoder: decoder, Clusters: p.clusters, ClusterOf: clusterOf,
		DeadLetterTopic: e.DeadLetterTopic, Shared: p.monitor.SharedState, Writers: semaphore.NewWeighted(concurrentBatches),
		Obstacles: e.obstacles, Metrics: e.metrics, Log: log,
		Triage: intake.Triage{
			Cluster: cluster.ClusterName, ObserveOnly: e.ObserveOnly, Taskless: noTasks, Topics: e.TopicPolicy(), Strategy: e.Strategy,
			Rules: e.Classifier, Classify: e.Classify, Groups: p.grouper, Now: e.Now, Log: log,
		},
	}
	source := kafka.Source{
		Cluster: cluster.ClusterName,
		Group: kafka.Group{
			Config: cluster.Kafka, ID: e.ServiceName, Topics: cluster.ErrorTopics, Except: e.DeadLetterTopic,
			Batch: intake.BatchRecords, Memory: e.memory, Strategy: e.PollErrors, Grace: e.ShutdownTimeout, Log: log,
		},
		Progress: intake.Progress{
			Intake:        handler,
			BacklogPolicy: intake.BacklogPolicy{Started: e.created, StartTime: e.StartTime, BacklogUntil: e.BacklogUntil},
		},
	}
	return func(ctx context.Context) error { return source.Run(ctx, handler.Take) }
}
