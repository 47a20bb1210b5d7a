package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/grouping"
	"github.com/ehs/ehs/internal/grouping/signature"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/persistence"
)

const cluster = "default"

// setState gives a workload's error its state, and what goes with that.
type setState func(w workload, i int, e *errorstate.Error)

// fill stores a workload as intake would, but without Kafka.
func (db *database) fill(ctx context.Context, w workload, setState setState) error {
	if db.previous {
		return db.fillPrevious(ctx, w, setState)
	}
	const batchSize, writers = 500, 3
	groups := make([]errorstate.Group, w.groups())
	for i := range groups {
		report := w.report(i * partitions)
		groups[i] = grouping.Grouper{}.Propose(errorstate.Error{Failure: report.Failure, Event: report.Original, CreatedAt: w.at}).Group
		groups[i].Title = signature.Title(report.Failure.Message)
	}
	adding, ctx := errgroup.WithContext(ctx)
	adding.SetLimit(writers)
	for first := 0; first < w.failures; first += batchSize {
		adding.Go(func() error {
			batch := persistence.Batch{Groups: slices.Clone(groups)}
			for i := first; i < min(first+batchSize, w.failures) && ctx.Err() == nil; i++ {
				e := newError(w.report(i), groups[causeOf(i)].ID)
				setState(w, i, &e)
				batch.Errors = append(batch.Errors, e)
				if own := groups[causeOf(i)]; e.GroupID != own.ID {
					own.ID, own.Service = e.GroupID, e.Failure.Service
					batch.Groups = append(batch.Groups, own)
				}
			}
			return db.add(ctx, batch)
		})
	}
	return adding.Wait()
}

// add leases the errors that were resent, since that is what enters them in the indexes that intake searches.
func (db *database) add(ctx context.Context, batch persistence.Batch) error {
	added, err := db.store.Add(ctx, batch)
	if err == nil && len(added) != len(batch.Errors) {
		err = fmt.Errorf("the store has added %d of %d errors", len(added), len(batch.Errors))
	}
	var resent []uuid.UUID
	for _, e := range batch.Errors {
		if !e.Resend.SentAt.IsZero() {
			resent = append(resent, e.ID)
		}
	}
	if err == nil && len(resent) > 0 {
		_, err = db.store.Lease(ctx, persistence.Query{Filter: persistence.Filter{persistence.Is(persistence.ID, resent...)}},
			time.Millisecond)
	}
	return err
}

func newError(report failure.MessageProcessingFailedEvent, group uuid.UUID) errorstate.Error {
	id := uuid.Must(uuid.NewV7())
	e := errorstate.Error{
		ID: id, FirstID: id, FirstOffset: report.Original.Offset, Attempt: 1, GroupID: group, Format: failure.FormatNative, Targeted: true,
		Event: report.Original, Failure: report.Failure, CreatedAt: time.Now(),
	}
	e.Event.Cluster = cluster
	e.Keys = identity.Keys(e, "")
	e.Keys.Report = identity.Report(report.ID, cluster, errorstate.Record{})
	return e
}

// dueNow leaves the temporary errors due, and the others to an operator.
func dueNow(_ workload, i int, e *errorstate.Error) {
	if isTemporary(i) {
		e.State, e.DueAt = errorstate.TemporaryRetryPending, e.CreatedAt
	} else {
		e.State, e.Escalation = errorstate.Permanent, "The service reported it as permanent."
	}
}

// overTheLastDay spreads the failures evenly. Of all, 40% were resent by the service and 10% wait for that,
// 35% wait for an operator, and an operator has resent 10% and closed 5%.
func overTheLastDay(w workload, i int, e *errorstate.Error) {
	const day = 24 * time.Hour
	at := w.at.Add(-day + day/time.Duration(w.failures)*time.Duration(i))
	e.CreatedAt, e.Failure.FailedAt = at, at
	dueNow(w, i, e)
	resend := func(state errorstate.State) {
		e.State, e.DueAt, e.ResolvedAt = state, time.Time{}, at
		e.Resend = errorstate.Resend{
			SentAt: at, Topic: w.topic, Partition: e.Event.Partition, Offset: int64(w.failures + i),
			ConsumerGroup: e.Failure.ConsumerGroup, Outcome: errorstate.OutcomeConsumed,
		}
		e.Keys.Landing = identity.Landing(cluster, w.topic, e.Resend.Partition, e.Resend.Offset)
	}
	// The payload is random, so its first byte serves as a random number.
	switch share := float64(e.Event.Value[0]) / 256; {
	case isTemporary(i) && share < 0.8:
		resend(errorstate.TemporaryRetried)
	case isTemporary(i):
		e.DueAt = at.Add(2 * day)
	case share < 0.2:
		resend(errorstate.PermanentRetried)
	case share < 0.3:
		e.State, e.ResolvedAt, e.ClosingReason = errorstate.Deleted, at, "The order was cancelled."
	}
}
