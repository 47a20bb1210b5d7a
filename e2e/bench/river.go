package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/IBM/sarama"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/ehs/ehs/errorstate"
)

// resendJob carries its record, so that a worker needs no query of its own.
type resendJob struct{ errorstate.Record }

func (resendJob) Kind() string { return "resend" }

// riverResends returns the rate from the client's start until the last job is recorded as completed.
func (r *rig) riverResends(ctx context.Context, db *database, w workload, producer sarama.SyncProducer) (float64, error) {
	driver, quiet := riverpgxv5.New(db.sql), slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return 0, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return 0, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers,
		river.WorkFunc(func(_ context.Context, job *river.Job[resendJob]) error { return sendRecord(producer, job.Args.Record) }))
	// The three numbers are those of River's own benchmark.
	client, err := river.NewClient(driver, &river.Config{
		FetchCooldown: 2 * time.Millisecond, FetchPollInterval: 20 * time.Millisecond,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2000}}, Workers: workers, Logger: quiet,
	})
	if err != nil {
		return 0, err
	}
	var jobs []river.InsertManyParams
	for _, i := range w.temporary() {
		jobs = append(jobs, river.InsertManyParams{Args: resendJob{w.resend(i)}})
	}
	due, err := client.InsertManyFast(ctx, jobs)
	if err := errors.Join(err, r.vacuum(db)); err != nil {
		return 0, err
	}

	events, unsubscribe := client.SubscribeConfig(&river.SubscribeConfig{
		ChanSize: due, Kinds: []river.EventKind{river.EventKindJobCompleted, river.EventKindJobFailed},
	})
	defer unsubscribe()
	if err := client.Start(ctx); err != nil {
		return 0, err
	}
	defer func() { _ = client.Stop(ctx) }()
	start := time.Now()
	for range due {
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case event := <-events:
			if event == nil || event.Kind != river.EventKindJobCompleted {
				return 0, fmt.Errorf("a job of River's was not completed: %+v", event)
			}
		}
	}
	return rate(due, time.Since(start)), nil
}
