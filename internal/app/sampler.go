package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/persistence"
)

const sampleDocument = "gauges"

// Sampler fills the gauges.
type Sampler struct {
	Metrics     *metrics.Metrics
	Store       persistence.Store
	Intake      *intake.Monitor
	OverdueTime time.Duration
	// Held returns the number of holds and of pauses, and a function that reports whether one stops a group's resends.
	Held func(context.Context) (holds, pauses int, stops func(group uuid.UUID, service string) bool, err error)
	Now  func() time.Time
}

// Sample counts the errors and stores the result for every instance to serve.
func (s Sampler) Sample(ctx context.Context) error {
	document, previous, err := s.load(ctx)
	if err != nil {
		return err
	}
	next := metrics.Sample{At: s.Now(), ByState: map[errorstate.State]int64{}, ByCluster: map[string]int64{}}
	for cluster := range s.Intake.Topics {
		next.ByCluster[cluster] = 0
	}
	for cluster := range previous.ByCluster {
		next.ByCluster[cluster] = 0
	}
	if err := s.count(ctx, &next); err != nil {
		return err
	}
	document.Value, err = json.Marshal(next)
	if err != nil {
		return err
	}
	_, err = s.Store.SaveDocument(ctx, document)
	return err
}

func (s Sampler) count(ctx context.Context, next *metrics.Sample) error {
	where := func(test func(errorstate.State) bool) persistence.Filter {
		return persistence.Filter{persistence.Is(persistence.State, errorstate.StatesWhere(test)...)}
	}
	live, errLive := s.Store.Count(ctx, persistence.CountQuery{
		Filter: where(func(s errorstate.State) bool { return !s.Final() }), By: []persistence.Field{persistence.State, persistence.Cluster},
	})
	for _, tally := range live {
		state := errorstate.State(tally.Values[0])
		next.ByState[state] += tally.Count
		if state.Unresolved() {
			next.ByCluster[cmp.Or(tally.Values[1], "unknown")] += tally.Count
		}
	}
	var stops func(uuid.UUID, string) bool
	var errHeld error
	next.Holds, next.Pauses, stops, errHeld = s.Held(ctx)
	pending, errPending := s.Store.Count(ctx, persistence.CountQuery{
		Filter: persistence.Filter{persistence.Is(persistence.State, errorstate.TemporaryRetryPending)},
		By:     []persistence.Field{persistence.GroupID, persistence.Service}, Span: persistence.DueAt,
	})
	for _, tally := range pending {
		if group, _ := uuid.Parse(tally.Values[0]); !stops(group, tally.Values[1]) {
			next.OldestDue = earlier(next.OldestDue, tally.Earliest)
		}
	}
	groups, errGroups := s.Store.Count(ctx, persistence.CountQuery{
		Filter: where(errorstate.State.Open), By: []persistence.Field{persistence.GroupID},
	})
	next.OpenGroups = len(groups)
	open, errOpen := s.Store.Count(ctx, persistence.CountQuery{
		Filter: where(errorstate.State.Open), By: []persistence.Field{persistence.State}, Span: persistence.FailedAt,
	})
	for _, tally := range open {
		next.OldestOpen = earlier(next.OldestOpen, tally.Earliest)
	}
	waiting := persistence.Is(persistence.Outcome, errorstate.OutcomeWaiting)
	overdue := persistence.Until(persistence.ResentAt, next.At.Add(-s.OverdueTime).Truncate(time.Second))
	for count, filter := range map[*int64]persistence.Filter{&next.Waiting: {waiting}, &next.Overdue: {waiting, overdue}} {
		tallies, err := s.Store.Count(ctx, persistence.CountQuery{Filter: filter})
		if err != nil {
			return err
		}
		*count = tallies[0].Count
	}
	return errors.Join(errLive, errHeld, errPending, errGroups, errOpen)
}

func earlier(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

func (s Sampler) load(ctx context.Context) (persistence.Document, metrics.Sample, error) {
	var stored metrics.Sample
	document, err := s.Store.Document(ctx, sampleDocument)
	if err == nil && document.Version > 0 {
		err = json.Unmarshal(document.Value, &stored)
	}
	return document, stored, err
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
	if _, stored, err := s.load(ctx); err == nil && !stored.At.IsZero() {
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
