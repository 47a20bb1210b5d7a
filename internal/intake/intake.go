// Package intake turns the records of the error topics into stored errors.
package intake

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/kafka"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/internal/wait"
	"github.com/ehs/ehs/persistence"
)

// A batch ends at whichever limit it reaches first.
const (
	batchRecords = 500
	batchBytes   = 4 << 20
)

// Intake is the consumer group handler for the error topics. It marks an offset
// only once its record is stored or on the dead letter topic.
type Intake struct {
	Store           persistence.Adder
	Cluster         *kafka.Cluster
	DeadLetterTopic string
	Triage          Triage
	Metrics         *metrics.Metrics
	Log             *zap.Logger

	patience time.Duration // in place of originalsPatience, if set
}

// Setup implements sarama.ConsumerGroupHandler.
func (*Intake) Setup(sarama.ConsumerGroupSession) error { return nil }

// Cleanup implements sarama.ConsumerGroupHandler.
func (*Intake) Cleanup(sarama.ConsumerGroupSession) error { return nil }

// ConsumeClaim takes in a partition's records, batch by batch.
func (in *Intake) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	// A batch that has begun may finish, so that a rebalance repeats no dead letter.
	ctx, cancel := wait.Grace(session.Context(), 5*time.Second)
	defer cancel()
	for first := range claim.Messages() {
		records, last := fill(first, claim.Messages())
		if session.Context().Err() != nil || !in.take(ctx, records) {
			break
		}
		kafka.Done(session, last)
	}
	return nil
}

// fill adds what has already been fetched, and so delays nothing.
func fill(first *sarama.ConsumerMessage, more <-chan *sarama.ConsumerMessage) (records []errorstate.Record, last *sarama.ConsumerMessage) {
	size := 0
	for next := first; next != nil; {
		record := kafka.Record(next)
		records, size, last = append(records, record), size+record.Size(), next
		if next = nil; len(records) < batchRecords && size < batchBytes {
			select {
			case next = <-more:
			default:
			}
		}
	}
	return records, last
}

// take reports whether all records were settled before ctx ended.
func (in *Intake) take(ctx context.Context, records []errorstate.Record) bool {
	var reports []report
	var references []reference
	var dead []deadLetter
	for _, record := range records {
		event, err := failure.Decode(record)
		switch {
		case err != nil:
			dead = append(dead, deadLetter{record, "no_report", err})
		case event.ReferenceOnly:
			references = append(references, reference{record, event})
		default:
			reports = append(reports, in.Triage.prepare(record, event))
		}
	}
	rejected, err := in.store(ctx, reports)
	if err != nil {
		return false
	}
	// References come second, since their originals may keep them waiting.
	if reports, err = in.restoreAll(ctx, references); err != nil {
		return false
	}
	alsoRejected, err := in.store(ctx, reports)
	return err == nil && in.bury(ctx, slices.Concat(dead, rejected, alsoRejected)) == nil
}

// store adds the reports in one transaction. If the Store rejects that, it halves them until the cause stands alone.
func (in *Intake) store(ctx context.Context, reports []report) ([]deadLetter, error) {
	if len(reports) == 0 {
		return nil, nil
	}
	var rejection error
	err := in.waitOut(ctx, "the database", func() error {
		err := in.add(ctx, reports)
		if errors.Is(err, persistence.ErrRejected) {
			rejection, err = err, nil
		}
		return err
	})
	if err != nil || rejection == nil {
		return nil, err
	}
	if len(reports) == 1 {
		return []deadLetter{{reports[0].record, "rejected", rejection}}, nil
	}
	first, err := in.store(ctx, reports[:len(reports)/2])
	if err != nil {
		return nil, err
	}
	second, err := in.store(ctx, reports[len(reports)/2:])
	return append(first, second...), err
}

func (in *Intake) add(ctx context.Context, reports []report) error {
	history, err := findHistory(ctx, in.Store, reports)
	if err != nil {
		return err
	}
	var batch persistence.Batch
	for _, r := range reports {
		e := history.link(r)
		in.Triage.decide(ctx, &e)
		batch.Errors, batch.Groups = append(batch.Errors, e), append(batch.Groups, r.group)
	}
	added, err := in.Store.Add(ctx, batch)
	if err == nil {
		in.Metrics.Stored(batch.Errors, added)
	}
	return err
}

func (in *Intake) waitOut(ctx context.Context, what string, try func() error) error {
	done := func() {}
	defer func() { done() }()
	return wait.Out(ctx, try, func(err error) {
		done()
		done = in.Metrics.IntakeWaits()
		in.Log.Warn("intake waits for "+what+", and commits nothing meanwhile", zap.Error(err))
	})
}
