// Package jobs runs work: on a schedule and on one instance at a time, again until it succeeds, or guarded against a panic.
package jobs

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/robfig/cron/v3"
	"go.uber.org/zap"

	"github.com/ehs/ehs/persistence"
)

const (
	// lockTime is how long a dead instance can hold up a job.
	lockTime   = 15 * time.Second
	renewEvery = lockTime / 3
)

// Job is recurring work. Its context ends at shutdown, and when its lock is lost.
type Job struct {
	Name     string
	Schedule cron.Schedule
	Run      func(context.Context) error
	// Everywhere runs it on every instance, without a lock.
	Everywhere bool
	// Degraded is optional. While it returns true, this instance waits before it takes the lock, so that another gets it first.
	Degraded func() bool
}

// Scheduler runs jobs side by side, so that a slow one delays no other.
type Scheduler struct {
	Locks persistence.LockProvider
	Log   *zap.Logger
}

// Run runs each job on its schedule, and those with an interval at the start too. When ctx ends, it waits for them.
func (s Scheduler) Run(ctx context.Context, jobs ...Job) {
	timetable := cron.New(cron.WithLogger(cron.DiscardLogger))
	var first sync.WaitGroup
	for _, job := range jobs {
		run := cron.SkipIfStillRunning(cron.DiscardLogger)(cron.FuncJob(func() { s.runOnce(ctx, job) }))
		timetable.Schedule(job.Schedule, run)
		if _, interval := job.Schedule.(every); interval { // a cron expression may be meant to keep the job out of busy hours
			first.Go(run.Run)
		}
	}
	timetable.Start()
	<-ctx.Done()
	<-timetable.Stop().Done()
	first.Wait()
}

func (s Scheduler) runOnce(ctx context.Context, job Job) {
	var err error
	_ = Guard(s.Log, "job "+job.Name, func() {
		if job.Everywhere {
			err = job.Run(ctx)
		} else {
			err = s.runLocked(ctx, job)
		}
	})
	if err != nil && ctx.Err() == nil {
		s.Log.Warn("a job failed; it will run again", zap.String("job", job.Name), zap.Error(err))
	}
}

func (s Scheduler) runLocked(ctx context.Context, job Job) error {
	next := job.Schedule.Next(time.Now())
	period := job.Schedule.Next(next).Sub(next)
	lock := persistence.Lock{Name: job.Name, Holder: uuid.NewString(), AtLeast: min(period/2, 5*time.Second), AtMost: lockTime}
	if job.Degraded != nil && job.Degraded() && !Sleep(ctx, lock.AtLeast/2) {
		return nil
	}
	// A call to take the lock may finish after shutdown has begun, or the lock could be held without anyone to release it.
	locking, cancel := WithGrace(ctx, time.Second)
	defer cancel()
	if acquired, err := s.Locks.Acquire(locking, lock); err != nil || !acquired {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var renewal sync.WaitGroup
	renewal.Go(func() {
		defer stop()
		s.renew(ctx, lock)
	})
	defer func() {
		stop()
		renewal.Wait()
		releasing, cancel := WithGrace(ctx, time.Second)
		defer cancel()
		_ = s.Locks.Release(releasing, lock) // if this fails, the lock expires
	}()
	return job.Run(ctx)
}

// renew returns when ctx ends or another instance has the lock. A failed call does not mean that the lock is lost.
func (s Scheduler) renew(ctx context.Context, lock persistence.Lock) {
	for Sleep(ctx, renewEvery) {
		if held, err := s.Locks.Acquire(ctx, lock); err == nil && !held {
			s.Log.Warn("another instance has taken over a job", zap.String("job", lock.Name))
			return
		}
	}
}
