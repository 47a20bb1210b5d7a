package intake

import (
	"context"
	"time"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/internal/inflow"
	"github.com/ehs/ehs/internal/kafka"
)

// Joined implements kafka.Handler.
func (in *Intake) Joined(partitions map[string][]int32) {
	in.Metrics.Obstacles.Joined(in.Triage.Cluster, partitions)
}

// Recovered implements kafka.Handler.
func (in *Intake) Recovered(at pollerror.Position) {
	in.Metrics.Obstacles.Recovered(in.place(at.Topic, at.Partition))
}

// Failed implements kafka.Handler. It tells the other instances why, if the database is there.
func (in *Intake) Failed(ctx context.Context, err *pollerror.Error) {
	in.Metrics.PollFailed(err.Unreadable)
	in.Metrics.Obstacles.Failed(in.place(err.Topic, err.Partition), inflow.Explain(in.Clusters, in.Triage.Cluster, err.Topic, err))
	if err.Topic != "" {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = in.Ledger.NoteFault(ctx, in.Triage.Cluster, err)
	}
}

// Report implements kafka.Handler. It stores an error for an operator.
func (in *Intake) Report(ctx context.Context, id string, err *pollerror.Error) error {
	a := arrival{MessageProcessingFailedEvent: kafka.UnreadableReport(in.Triage.Cluster+" "+id, err)}
	a.Format, a.Failure.Service, a.Original.Cluster, a.Original.Incomplete = "unreadable", err.Topic, in.Triage.Cluster, true
	return in.waitOut(ctx, "the database", func() error { return in.add(ctx, []report{in.Triage.prepare(a)}) })
}

// Skip implements kafka.Handler. Intake moves past a gap only once that is recorded.
func (in *Intake) Skip(ctx context.Context, topicID string, gap pollerror.Gap) error {
	err := in.waitOut(ctx, "the database", func() error { return in.Ledger.Record(ctx, in.Triage.Cluster, topicID, gap) })
	if err == nil && gap.To > gap.From {
		in.Metrics.Skipped(gap.Cause, gap.To-gap.From)
	}
	return err
}
