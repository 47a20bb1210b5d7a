package resending

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/jobs"
	p "github.com/ehs/ehs/persistence"
)

const (
	batchSize = 500
	// parallelBatches keeps the database and the broker busy at the same time, and leaves connections to the rest of the service.
	parallelBatches = 4
	// batchesPerLane leaves a place among those to other lanes.
	batchesPerLane = parallelBatches - 1
	// A batch counts as slow after slowBatch, and slowMessage for each of its messages.
	slowBatch, slowMessage = 50 * time.Millisecond, 2 * time.Millisecond
)

// SendDue resends what is due and not held back, with a worker for each lane.
func (s *Sender) SendDue(ctx context.Context) error {
	lanes := lanes{working: map[lane]bool{}}
	places := newPlaces()
	return jobs.Drain(ctx, func() ([]lane, error) {
		due, err := s.dueShares(ctx)
		if err := errors.Join(err, s.Gate.FollowUp(ctx)); err != nil {
			return nil, err
		}
		return lanes.assign(due, s.missingTopics(ctx, due)), nil
	}, func(l lane) {
		defer lanes.leave(l)
		if err := s.drain(ctx, places, func() []dueShare { return lanes.take(l) }); err != nil && ctx.Err() == nil {
			s.Log.Warn("cannot send due resends", zap.String("topic", l.topic), zap.Error(err))
		}
	})
}

// dueShares asks for the times by group alone, which a Store can answer without reading the errors.
func (s *Sender) dueShares(ctx context.Context) (found []dueShare, _ error) {
	pending := p.Filter{p.Is(p.State, errorstate.TemporaryRetryPending)}
	times, err := s.Store.Count(ctx, p.CountQuery{Filter: pending, By: []p.Field{p.GroupID}, Span: p.DueAt})
	due, now := map[string]bool{}, s.Now()
	for _, tally := range times {
		if !tally.Earliest.After(now) {
			due[tally.Values[0]] = true
		}
	}
	if err != nil || len(due) == 0 {
		return nil, err
	}
	holds, errHolds := LoadHolds(ctx, s.Store)
	origins, err := s.Store.Count(ctx, p.CountQuery{Filter: pending, By: []p.Field{p.GroupID, p.Service, p.Cluster, p.Topic}})
	for _, tally := range origins {
		id, _ := uuid.Parse(tally.Values[0])
		service, from := tally.Values[1], destination{tally.Values[2], tally.Values[3]}
		if due[tally.Values[0]] && !holds.Stops(id, service, now) {
			group := DueGroup{ID: id, Service: service, Settle: s.Router.SettleTimeOf(service)}
			found = append(found, dueShare{share{group, from}, int(tally.Count)})
		}
	}
	return found, errors.Join(errHolds, err)
}

func (s *Sender) due() p.Filter {
	return p.Filter{p.Is(p.State, errorstate.TemporaryRetryPending), p.Until(p.DueAt, s.Now())}
}

// drain sends a lane's batches, until its problems have used their room or a pause begins.
// Problems that fall due meanwhile join in, so that they do not wait for a large one to end.
func (s *Sender) drain(ctx context.Context, places *semaphore.Weighted, latest func() []dueShare) (err error) {
	type sent struct {
		pack    pack
		results []Result
		err     error
	}
	backlog, done, running := newBacklog(), make(chan sent), 0
	startMore := func() error {
		if found := latest(); found != nil {
			if err := backlog.renew(ctx, found, s.Gate); err != nil {
				return err
			}
		}
		holds, err := LoadHolds(ctx, s.Store)
		for ; err == nil && running < batchesPerLane; running++ {
			next := backlog.next(func(group DueGroup) bool { return holds.Stops(group.ID, group.Service, s.Now()) })
			if len(next.shares) == 0 {
				break
			}
			go func() {
				results, err := s.sendInPlace(ctx, places, next.query(), min(next.size, next.limit))
				done <- sent{next, results, err}
			}()
		}
		return err
	}
	for {
		if err == nil && ctx.Err() == nil {
			err = startMore()
		}
		if running == 0 {
			return err
		}
		batch := <-done
		running, err = running-1, errors.Join(err, batch.err)
		backlog.settle(batch.pack, batch.results)
	}
}

func newPlaces() *semaphore.Weighted { return semaphore.NewWeighted(parallelBatches) }

// sendInPlace sends what is due of a query, once one of the places is free. Those go to whoever has waited longest.
// A batch that is slow, as when its broker hangs, gives its place up, so that it delays no other.
func (s *Sender) sendInPlace(ctx context.Context, places *semaphore.Weighted, query p.Query, size int) ([]Result, error) {
	if err := places.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	leave := sync.OnceFunc(func() { places.Release(1) })
	defer leave()
	defer time.AfterFunc(slowBatch+time.Duration(size)*slowMessage, leave).Stop()
	query.Filter = append(s.due(), query.Filter...)
	return s.Send(ctx, Request{Query: query, automatic: true})
}

// Probe reviews the holds, and sends their probes.
func (s *Sender) Probe(ctx context.Context) error {
	places := newPlaces()
	return s.Gate.Review(ctx, func(ctx context.Context, id uuid.UUID) error {
		_, err := s.sendInPlace(ctx, places, p.Query{Filter: p.Filter{p.Is(p.ID, id)}}, 1)
		return err
	})
}
