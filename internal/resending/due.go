package resending

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/google/uuid"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/jobs"
	p "github.com/ehs/ehs/persistence"
)

const (
	batchSize = 500
	// parallelGroups keeps the database and Kafka busy at the same time.
	parallelGroups = 3
)

// SendDue resends what is due and not held back, with a worker for each topic.
func (s *Sender) SendDue(ctx context.Context) error {
	var groups sync.Map // of destination to the []DueGroup that were found due there, until its worker takes them
	return jobs.Drain(ctx, func() (topics []destination, err error) {
		found, err := s.dueGroups(ctx)
		errFollowUp := s.Gate.FollowUp(ctx)
		if err := errors.Join(err, errFollowUp); err != nil {
			return nil, err
		}
		for to, due := range found {
			groups.Store(to, due)
			topics = append(topics, to)
		}
		return topics, nil
	}, func(to destination) {
		take := func() []DueGroup {
			found, _ := groups.LoadAndDelete(to)
			due, _ := found.([]DueGroup)
			return due
		}
		if err := s.drain(ctx, to, take); err != nil && ctx.Err() == nil {
			s.Log.Warn("cannot send due resends", zap.String("topic", to.topic), zap.Error(err))
		}
	})
}

// dueGroups asks for the times by group alone, which a Store can answer without reading the errors.
func (s *Sender) dueGroups(ctx context.Context) (map[destination][]DueGroup, error) {
	pending := p.Filter{p.Is(p.State, errorstate.TemporaryRetryPending)}
	times, err := s.Store.Count(ctx, p.CountQuery{Filter: pending, By: []p.Field{p.GroupID}, Span: p.DueAt})
	due := map[string]bool{}
	for _, tally := range times {
		if !tally.Earliest.After(s.Now()) {
			due[tally.Values[0]] = true
		}
	}
	if err != nil || len(due) == 0 {
		return nil, err
	}
	holds, errHolds := LoadHolds(ctx, s.Store)
	places, err := s.Store.Count(ctx, p.CountQuery{Filter: pending, By: []p.Field{p.GroupID, p.Service, p.Cluster, p.Topic}})
	found := map[destination][]DueGroup{}
	for _, tally := range places {
		id, _ := uuid.Parse(tally.Values[0])
		service, to := tally.Values[1], destination{tally.Values[2], tally.Values[3]}
		if due[tally.Values[0]] && !holds.Stops(id, service, s.Now()) {
			found[to] = append(found[to], DueGroup{ID: id, Service: service, Settle: s.Router.SettleTimeOf(service)})
		}
	}
	return found, errors.Join(errHolds, err)
}

func (s *Sender) due() p.Filter {
	return p.Filter{p.Is(p.State, errorstate.TemporaryRetryPending), p.Until(p.DueAt, s.Now())}
}

// drain gives the groups a batch each in turn, until they have used their room or a pause begins.
// Groups that fall due meanwhile join in, so that they do not wait for a large one to end.
func (s *Sender) drain(ctx context.Context, to destination, take func() []DueGroup) (err error) {
	room := map[DueGroup]int{}
	for err == nil && ctx.Err() == nil {
		if joining := slices.DeleteFunc(take(), func(group DueGroup) bool { return room[group] > 0 }); len(joining) > 0 {
			more, err := s.Gate.Room(ctx, joining)
			if err != nil {
				return err
			}
			maps.Copy(room, more)
		}
		if len(room) == 0 {
			break
		}
		room, err = s.round(ctx, to, room)
	}
	return err
}

// round sends a batch of each group, and returns the room left to those that had any.
func (s *Sender) round(ctx context.Context, to destination, room map[DueGroup]int) (map[DueGroup]int, error) {
	holds, err := LoadHolds(ctx, s.Store)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	batches, running := errgroup.WithContext(ctx)
	batches.SetLimit(parallelGroups)
	next := map[DueGroup]int{}
	for group, left := range room {
		if left == 0 || holds.Stops(group.ID, group.Service, s.Now()) {
			continue
		}
		batches.Go(func() error {
			if running.Err() != nil {
				return nil
			}
			filter := append(s.due(), p.Is(p.Cluster, to.cluster), p.Is(p.Topic, to.topic), p.Is(p.GroupID, group.ID),
				p.Is(p.Service, group.Service))
			query := p.Query{Filter: filter, OrderBy: p.DueAt, Limit: min(left, batchSize)}
			sent, err := s.Send(ctx, Request{Query: query, automatic: true})
			mu.Lock()
			defer mu.Unlock()
			if len(sent) > 0 {
				next[group] = left - len(slices.DeleteFunc(sent, func(r Result) bool { return Early(r.Err) }))
			}
			return err
		})
	}
	return next, batches.Wait()
}

// Probe reviews the holds, and sends their probes.
func (s *Sender) Probe(ctx context.Context) error {
	return s.Gate.Review(ctx, func(ctx context.Context, id uuid.UUID) error {
		_, err := s.Send(ctx, Request{Query: p.Query{Filter: append(s.due(), p.Is(p.ID, id))}, automatic: true})
		return err
	})
}
