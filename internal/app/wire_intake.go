package app

import (
	"context"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/tasks"
)

// concurrentBatches is how many of a cluster's partitions may store a batch at the same time.
const concurrentBatches = 3

// newIntake returns what stores one cluster's reports.
func (e *Engine) newIntake(p *parts, cluster string, decoder intake.Decoder) intake.Progress {
	log := e.Logger.With(zap.String("cluster", cluster))
	clusterOf := func(topic string) string { return e.ClusterOf(topic, cluster) }
	_, inbox := e.TaskManager.(tasks.Inbox)
	noTasks := inbox && !e.owners.haveWebhook()
	handler := &intake.Intake{
		Store: p.store, Decoder: decoder, Clusters: p.clusters, ClusterOf: clusterOf,
		DeadLetterTopic: e.DeadLetterTopic, Shared: p.monitor.SharedState, Writers: semaphore.NewWeighted(concurrentBatches),
		Obstacles: e.obstacles, Metrics: e.metrics, Log: log,
		Triage: intake.Triage{
			Cluster: cluster, ObserveOnly: e.ObserveOnly, Taskless: noTasks, Topics: e.TopicPolicy(), Strategy: e.Strategy,
			Rules: e.Classifier, Classify: e.Classify, Groups: p.grouper, Now: e.Now, Log: log,
		},
	}
	return intake.Progress{
		Intake:        handler,
		BacklogPolicy: intake.BacklogPolicy{Started: e.created, StartTime: e.StartTime, BacklogUntil: e.BacklogUntil},
	}
}

// kafkaIntake returns the function that reads one cluster's error topics and stores their reports.
func (e *Engine) kafkaIntake(p *parts, cluster *Cluster, decoder intake.Decoder) func(context.Context) error {
	in := e.newIntake(p, cluster.ClusterName, decoder)
	source := kafka.Source{
		Cluster: cluster.ClusterName,
		Group: kafka.Group{
			Config: cluster.Kafka, ID: e.ServiceName, Topics: cluster.ErrorTopics, Except: e.DeadLetterTopic,
			Batch: intake.BatchRecords, Memory: e.memory, Strategy: e.PollErrors, Grace: e.ShutdownTimeout, Log: in.Log,
		},
		Progress: in,
	}
	return func(ctx context.Context) error { return source.Run(ctx, in.Take) }
}

// jmsIntake is kafkaIntake for the error queues. The user's decoders are for Kafka's records.
func (e *Engine) jmsIntake(p *parts, queues broker.Queues) func(context.Context) error {
	in := e.newIntake(p, broker.JMS, intake.Decoder{Decoders: []failure.Decoder{queues}, Sources: e.Sources, Log: e.Logger})
	in.ClusterOf, in.Leave = func(string) string { return broker.JMS }, queues.Leave
	take := func(ctx context.Context, batch []broker.Delivery) error {
		ctx, end := e.memory.Intake.Begin(ctx)
		defer end()
		return in.Take(ctx, batch)
	}
	return func(ctx context.Context) error { return queues.Source(in, e.ShutdownTimeout).Run(ctx, take) }
}
