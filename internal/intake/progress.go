package intake

import (
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/persistence"
)

// Progress is the broker.Progress of an Intake.
type Progress struct {
	*Intake
	BacklogPolicy BacklogPolicy
}

func (p Progress) place(topic string, partition int32) TopicPartition {
	return TopicPartition{Cluster: p.Triage.Cluster, Topic: topic, Partition: partition}
}

// Assigned implements broker.Progress. It forgets the poll errors of the partitions that are no longer this instance's.
func (p Progress) Assigned(partitions map[string][]int32) {
	p.Obstacles.locked(func() {
		set(&p.Obstacles.joined, p.Triage.Cluster, true)
		maps.DeleteFunc(p.Obstacles.polls, func(at TopicPartition, _ Obstacle) bool {
			return at.Cluster == p.Triage.Cluster && !slices.Contains(partitions[at.Topic], at.Partition)
		})
	})
}

// Claim implements broker.Progress.
func (p Progress) Claim(ctx context.Context, claim broker.Claim) (broker.Admit, string, error) {
	var boundary backlogBoundary
	err := p.retry(ctx, theDatabase, func() (err error) {
		boundary, err = p.loadBacklogBoundary(ctx, claim)
		return err
	})
	return func(record errorstate.Record) (broker.Delivery, bool) {
		delivery := broker.Delivery{Record: record, Backlog: p.BacklogPolicy.isBacklog(boundary, record)}
		return delivery, !p.BacklogPolicy.beforeStartTime(boundary, record)
	}, boundary.note(), err
}

// FetchFailed implements broker.Progress. It tells the other instances why, if the database is there.
func (p Progress) FetchFailed(ctx context.Context, topic string, partition int32, unreadable bool, err error) {
	at := p.place(topic, partition)
	p.Metrics.PollFailed(unreadable)
	obstacle := explainFault(p.Clusters, at.Cluster, topic, err)
	p.Obstacles.locked(func() { set(&p.Obstacles.polls, at, obstacle) })
	if topic != "" {
		p.Shared.noteFault(ctx, at, err)
	}
}

// FetchRecovered implements broker.Progress.
func (p Progress) FetchRecovered(topic string, partition int32) {
	p.Obstacles.locked(func() { delete(p.Obstacles.polls, p.place(topic, partition)) })
}

// ReportUnreadable implements broker.Progress.
func (p Progress) ReportUnreadable(ctx context.Context, event failure.MessageProcessingFailedEvent) error {
	a := arrival{MessageProcessingFailedEvent: event}
	a.Format, a.Failure.Service = "unreadable", a.Original.Topic
	a.Original.Cluster, a.Original.Incomplete = p.Triage.Cluster, true
	return p.retry(ctx, theDatabase, func() error { return p.add(ctx, []report{p.Triage.prepare(a)}, true) })
}

// Skip implements broker.Progress.
func (p Progress) Skip(ctx context.Context, gap broker.Gap) error {
	err := p.retry(ctx, theDatabase, func() error { return p.Shared.Record(ctx, p.Triage.Cluster, gap) })
	if err == nil && gap.To > gap.From {
		p.Metrics.Skipped(gap.Cause, gap.To-gap.From)
	}
	return err
}

// Load implements broker.Bookmarks.
func (p Progress) Load(ctx context.Context, topic string, partition int32) (bookmark *broker.Bookmark, err error) {
	err = p.retry(ctx, theDatabase, func() error {
		// An observer writes no dead letters, so a service of another name does not go on from where that stopped.
		if !p.Triage.ObserveOnly {
			if _, err := firstName(ctx, p.Shared.Store, ownerName, p.Shared.Group); err != nil {
				return err
			}
		}
		bookmark, err = p.Shared.Bookmark(ctx, p.place(topic, partition))
		return err
	})
	return bookmark, err
}

// Change implements broker.Bookmarks.
func (p Progress) Change(ctx context.Context, topic string, partition int32, change func(*broker.Bookmark) *broker.Bookmark) error {
	return p.retry(ctx, theDatabase, func() error { return p.Shared.ChangeBookmark(ctx, p.place(topic, partition), change) })
}

// addedIDsKey is for a context's list of ids: one error of each transaction that added some.
type addedIDsKey struct{}

// Track implements broker.Bookmarks.
func (p Progress) Track(ctx context.Context) (context.Context, func(context.Context) (bool, error)) {
	var ids []uuid.UUID
	return context.WithValue(ctx, addedIDsKey{}, &ids), func(ctx context.Context) (kept bool, err error) {
		if len(ids) == 0 {
			return true, nil
		}
		err = p.retry(ctx, theDatabase, func() error {
			found, err := p.Store.Find(ctx, persistence.Query{Filter: persistence.Filter{persistence.Is(persistence.ID, ids...)}})
			kept = len(found) == len(ids)
			return err
		})
		return kept, err
	}
}

// track notes a transaction's added errors, if the context is one of Track's.
func track(ctx context.Context, added []uuid.UUID) {
	if ids, tracked := ctx.Value(addedIDsKey{}).(*[]uuid.UUID); tracked && len(added) > 0 {
		*ids = append(*ids, added[0])
	}
}
