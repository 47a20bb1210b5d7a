package app

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/metrics"
	p "github.com/ehs/ehs/persistence"
)

const sampleDocument = "gauges"

// Sampler fills the gauges.
type Sampler struct {
	Metrics     *metrics.Metrics
	Store       p.Store
	Intake      *intake.Monitor
	OverdueTime time.Duration
	// Held returns the number of holds and of pauses, and a function that reports whether one stops a group's resends.
	Held   func(context.Context) (holds, pauses int, stops func(group uuid.UUID, service string) bool, err error)
	TeamOf func(service string) string
	Now    func() time.Time
}

// Sample counts the errors and stores the result for every instance to serve.
func (s Sampler) Sample(ctx context.Context) error {
	_, err := database.ChangeDocument(ctx, s.Store, sampleDocument, func(sample *metrics.Sample) (bool, error) {
		next := metrics.Sample{At: s.Now(), ByState: map[errorstate.State]int64{}, ByCluster: map[string]int64{}}
		err := s.count(ctx, &next)
		next.ByCluster = metrics.BoundClusters(next.ByCluster, sample.ByCluster, maps.Keys(s.Intake.Topics))
		next.ByService = metrics.BoundLoads(next.ByService, sample.ByService, s.TeamOf)
		*sample = next
		return true, err
	})
	return err
}

func (s Sampler) count(ctx context.Context, next *metrics.Sample) error {
	holds, pauses, stops, err := s.Held(ctx)
	if err != nil {
		return err
	}
	next.Holds, next.Pauses = holds, pauses
	var errs []error
	count := func(filter p.Filter, span p.Field, by ...p.Field) []p.Tally {
		tallies, err := s.Store.Count(ctx, p.CountQuery{Filter: filter, By: by, Span: span})
		errs = append(errs, err)
		return tallies
	}
	where := func(test func(errorstate.State) bool) p.Filter {
		return p.Filter{p.Is(p.State, errorstate.StatesWhere(test)...)}
	}
	for _, tally := range count(where(func(s errorstate.State) bool { return !s.Final() }), "", p.State, p.Cluster, p.Service) {
		state := errorstate.State(tally.Values[0])
		next.ByState[state] += tally.Count
		if state.Unresolved() {
			next.ByCluster[cmp.Or(tally.Values[1], "unknown")] += tally.Count
			load := metrics.Load{Service: tally.Values[2], Open: tally.Count}
			if !state.Open() {
				load.Open, load.Retrying = 0, tally.Count
			}
			next.ByService = append(next.ByService, load)
		}
	}
	for _, tally := range count(p.Filter{p.Is(p.State, errorstate.TemporaryRetryPending)}, p.DueAt, p.GroupID, p.Service) {
		if group, _ := uuid.Parse(tally.Values[0]); !stops(group, tally.Values[1]) {
			next.OldestDue = earlier(next.OldestDue, tally.Earliest)
		}
	}
	for _, tally := range count(where(errorstate.State.Open), "", p.GroupID, p.Service) {
		next.OpenGroups++
		next.ByService = append(next.ByService, metrics.Load{Service: tally.Values[1], OpenGroups: 1})
	}
	for _, tally := range count(where(errorstate.State.Open), p.FailedAt, p.State) {
		next.OldestOpen = earlier(next.OldestOpen, tally.Earliest)
	}
	waiting := p.Is(p.Outcome, errorstate.OutcomeWaiting)
	for _, tally := range count(p.Filter{waiting}, "") {
		next.Waiting += tally.Count
	}
	overdue := p.Until(p.ResentAt, next.At.Add(-s.OverdueTime).Truncate(time.Second))
	for _, tally := range count(p.Filter{waiting, overdue}, "") {
		next.Overdue += tally.Count
	}
	return errors.Join(errs...)
}

func earlier(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

// MeasureLag asks Kafka how far intake is behind. Every instance does so
// itself, because lag matters most while the database and its locks are down.
func (s Sampler) MeasureLag(ctx context.Context) error {
	measured, err := s.Intake.Measure(ctx)
	s.Metrics.SetLags(measured)
	return err
}

// Refresh loads the latest sample into this instance's gauges. If the database is down, they keep their values.
func (s Sampler) Refresh(ctx context.Context) {
	if stored, err := database.LoadDocument[metrics.Sample](ctx, s.Store, sampleDocument); err == nil && !stored.At.IsZero() {
		s.Metrics.SetSample(stored)
	}
	if losses, err := s.Intake.Losses(ctx); err == nil {
		open := map[broker.GapCause]int{}
		for _, loss := range losses {
			if loss.Open() {
				open[loss.Cause]++
			}
		}
		s.Metrics.SetOpenLosses(open)
	}
}
