package storetest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// countsFollowChanges is for a Store that keeps counts apart from its errors.
func (s suite) countsFollowChanges() {
	groups := []uuid.UUID{uuid.Nil, newID(), newID()}
	for round := range uint64(3) {
		var writers sync.WaitGroup
		for writer := range uint64(3) {
			writers.Go(func() {
				c := changer{s, rand.New(rand.NewPCG(round, writer)), groups} //nolint:gosec // seeded, so that a failure repeats
				for range 10 {
					if err := c.change(); err != nil {
						s.Error(err)
					}
				}
			})
		}
		writers.Wait()
		s.compareCounts(groups[1])
	}
}

type changer struct {
	suite
	random *rand.Rand
	groups []uuid.UUID
}

func pick[T any](c changer, values ...T) T { return values[c.random.IntN(len(values))] }

func (c changer) vary(e *es.Error) {
	e.State = pick(c, es.TemporaryRetryPending, es.Permanent, es.TemporaryRetried)
	e.DueAt, e.Setback.Count = at(c.random.IntN(99)), c.random.IntN(2)
	e.Resend = es.Resend{
		Outcome: pick(c, "", es.OutcomeWaiting, es.OutcomeConsumed), OperationID: pick(c, c.groups...),
		SentAt: at(c.random.IntN(4)).Truncate(pick(c, time.Second, time.Microsecond)),
	}
}

// change takes new errors through every method that writes.
func (c changer) change() error {
	errs := pending(8)
	for i := range errs {
		e := &errs[i]
		e.GroupID, e.Failure.Service, e.Event.Topic = pick(c, c.groups...), pick(c, "billing", "shipping"), pick(c, "orders", "returns")
		e.Failure.FailedAt = at(25 * c.random.IntN(300)).Truncate(pick(c, time.Second, time.Microsecond))
		c.vary(e)
	}
	ctx := c.Context()
	if _, err := c.store.Add(ctx, p.Batch{Errors: append(errs, errs[0])}); err != nil {
		return err
	}
	for i := range errs {
		c.vary(&errs[i])
	}
	errs[5].Erased, errs[5].GroupID = true, uuid.Nil
	if _, err := c.store.Update(ctx, p.Batch{Errors: errs[:5]}); err != nil {
		return err
	}
	if _, err := c.store.Update(ctx, p.Batch{Errors: errs[5:6], Replace: true}); err != nil {
		return err
	}
	if _, err := c.store.Add(ctx, p.Batch{FailedAgain: ids(errs[:1])}); err != nil {
		return err
	}
	_, err := c.store.Purge(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, errs[1].ID, errs[7].ID)}})
	return err
}

func (s suite) compareCounts(group uuid.UUID) {
	start, waiting := at(0).Truncate(time.Second), p.Is(p.Outcome, es.OutcomeWaiting)
	for _, query := range []p.CountQuery{
		{},
		{Filter: p.Filter{p.Is(p.Erased, false), p.Is(p.Service, "billing")}, By: []p.Field{p.State, p.Setbacks}},
		{By: []p.Field{p.OperationID, p.Outcome, p.GroupID}},
		{Filter: p.Filter{waiting, p.Until(p.ResentAt, start.Add(time.Second))}},
		{Filter: p.Filter{waiting, p.Until(p.ResentAt, at(1))}},
		{Filter: p.Filter{p.Until(p.ResentAt, start.Add(time.Second))}},
		{By: []p.Field{p.GroupID}, Span: p.FailedAt},
		{Filter: p.Filter{p.Is(p.State, es.Permanent, es.Deleted)}, By: []p.Field{p.State}, Span: p.FailedAt},
		{Filter: p.Filter{p.Is(p.State, es.TemporaryRetryPending)}, By: []p.Field{p.GroupID, p.Service}, Span: p.DueAt},
		{Filter: p.Filter{p.Is(p.State, es.TemporaryRetryPending)}, By: []p.Field{p.Topic, p.GroupID}},
		{
			Filter: p.Filter{p.From(p.FailedAt, start.Add(150*time.Second)), p.Is(p.GroupID, group)},
			Span:   p.FailedAt, Bucket: 150 * time.Second,
		},
		{Filter: p.Filter{p.From(p.FailedAt, start.Add(30*time.Minute))}, By: []p.Field{p.GroupID}, Span: p.FailedAt, Bucket: time.Hour},
		{Filter: p.Filter{p.From(p.FailedAt, start.Add(30*time.Minute))}, By: []p.Field{p.Service}, Span: p.FailedAt, Bucket: time.Hour},
		{Filter: p.Filter{p.From(p.FailedAt, at(100))}, By: []p.Field{p.Service}, Span: p.FailedAt, Bucket: time.Hour},
	} {
		got, err := s.store.Count(s.Context(), query)
		s.ok(err)
		s.equal(fmt.Sprintf("%+v", query), describe(got, query.Bucket), describe(tally(s.find(query.Filter...), query), query.Bucket))
	}
	query := p.CountQuery{By: []p.Field{p.GroupID}, Largest: 1}
	got, err := s.store.Count(s.Context(), query)
	s.ok(err)
	if all := tally(s.find(), query); len(got) < len(all) { // a Store may return them all
		largest := slices.MaxFunc(all, func(a, b p.Tally) int { return int(a.Count - b.Count) })
		s.equal("the largest tally, and among how many", []int{int(got[0].Count), got[0].Among}, []int{int(largest.Count), len(all)})
	}
}

func tally(errs []es.Error, query p.CountQuery) (tallies []p.Tally) {
	places := map[string]int{}
	for _, e := range errs {
		var values []string
		for _, field := range query.By {
			values = append(values, strings.TrimPrefix(fmt.Sprint(map[p.Field]any{
				p.State: e.State, p.Setbacks: e.Setback.Count, p.OperationID: e.Resend.OperationID, p.Outcome: e.Resend.Outcome,
				p.GroupID: e.GroupID, p.Topic: e.Event.Topic, p.Service: e.Failure.Service,
			}[field]), uuid.Nil.String()))
		}
		span := map[p.Field]time.Time{p.FailedAt: e.Failure.FailedAt, p.DueAt: e.DueAt}[query.Span]
		key := fmt.Sprintf("%q", values)
		if query.Bucket > 0 {
			key += span.Truncate(query.Bucket).String()
		}
		if _, found := places[key]; !found {
			places[key], tallies = len(tallies), append(tallies, p.Tally{Values: values, Earliest: span, Latest: span})
		}
		t := &tallies[places[key]]
		times := []time.Time{t.Earliest, t.Latest, span}
		t.Count, t.Earliest, t.Latest = t.Count+1, slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare)
	}
	return tallies
}

func describe(tallies []p.Tally, bucket time.Duration) (lines []string) {
	for _, t := range tallies {
		earliest, latest := t.Earliest.Truncate(bucket), t.Latest.Truncate(bucket)
		lines = append(lines, fmt.Sprintf("%q: %d from %s to %s\n", t.Values, t.Count, earliest, latest))
	}
	slices.Sort(lines)
	return lines
}
