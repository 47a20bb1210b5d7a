package resending

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/testkit/fakebroker"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
)

// leaseCounter counts the leases that are asked for.
type leaseCounter struct {
	p.Store
	leases atomic.Int32
}

func (c *leaseCounter) Lease(ctx context.Context, query p.Query, duration time.Duration) ([]es.Error, error) {
	c.leases.Add(1)
	return c.Store.Lease(ctx, query, duration)
}

// hookedBroker calls before ahead of each send.
type hookedBroker struct {
	*fakebroker.Broker
	before func(topic string)
}

func (b hookedBroker) Send(ctx context.Context, topic string, records []es.Record) []broker.Receipt {
	b.before(topic)
	return b.Broker.Send(ctx, topic, records)
}

// manyDue stores n due errors of billing on orders, in a problem each.
func (b senderBench) manyDue(n int, change func(int, *es.Error)) {
	var batch p.Batch
	for i := range n {
		id := uuid.Must(uuid.NewV7())
		e := es.Error{
			ID: id, FirstID: id, GroupID: id, State: es.TemporaryRetryPending, CreatedAt: b.now, DueAt: b.now, Keys: es.Keys{Report: id},
			Event:   es.CausingEvent{Record: es.Record{Topic: "orders", Value: []byte("v")}, Cluster: "home"},
			Failure: es.Failure{Service: "billing", ConsumerGroup: "billing", FailedAt: b.now},
		}
		change(i, &e)
		batch.Errors, batch.Groups = append(batch.Errors, e), append(batch.Groups, es.Group{ID: e.GroupID, CreatedAt: b.now})
	}
	_, err := b.store.Add(b.Context(), batch)
	b.ok(err)
}

func (b senderBench) count(filter ...p.Condition) int {
	tallies, err := b.store.Count(b.Context(), p.CountQuery{Filter: filter})
	b.ok(err)
	return int(tallies[0].Count)
}

func TestNamesFromReportsShareTheirLeases(t *testing.T) {
	const n = 300
	for name, c := range map[string]struct {
		change       func(int, *es.Error)
		sent, leases int
	}{
		"problems":         {func(int, *es.Error) {}, n, n / initialWindow},
		"services":         {func(i int, e *es.Error) { e.Failure.Service = fmt.Sprint("service", i) }, n, maxLanes + n/initialWindow},
		"missing topics":   {func(i int, e *es.Error) { e.Event.Topic = fmt.Sprint("missing", i) }, 0, n / initialWindow},
		"unknown clusters": {func(i int, e *es.Error) { e.Event.Cluster = fmt.Sprint("cluster", i) }, 0, n / initialWindow},
	} {
		t.Run(name, func(t *testing.T) {
			b := newSenderBench(t)
			counter := &leaseCounter{Store: b.store}
			b.Store = counter
			b.manyDue(n, c.change)
			for len(b.Preflight.topics(t.Context(), "home")) == 0 {
				t.Log("the machine is too busy to list the topics in time")
			}
			// The job looks again while it runs, and each look can cost a lease that finds nothing. So this is one look.
			due, err := b.dueShares(t.Context())
			b.ok(err)
			all := lanes{working: map[lane]bool{}}
			for _, l := range all.assign(due, b.missingTopics(t.Context(), due)) {
				b.ok(b.drain(t.Context(), newPlaces(), func() []dueShare { return all.take(l) }))
			}
			// Errors that stay pending are asked for again.
			if leases := int(counter.leases.Load()); len(b.resends()) != c.sent || b.count(b.Sender.due()...) > 0 || leases > c.leases+10 {
				t.Errorf("%d leases sent %d and left %d due", leases, len(b.resends()), b.count(b.Sender.due()...))
			}
		})
	}
}

func TestPackedProblemsKeepToTheirRoom(t *testing.T) {
	b := newSenderBench(t)
	b.add(initialWindow-3, es.OutcomeWaiting)
	paused := uuid.New()
	b.ok(ChangeHolds(t.Context(), b.store, func(h *Holds) (bool, error) {
		h.Pauses = []Pause{{GroupID: paused, Until: b.now.Add(time.Hour)}}
		return true, nil
	}))
	b.manyDue(40, func(i int, e *es.Error) { e.GroupID = []uuid.UUID{b.group.ID, paused, uuid.Nil, e.ID}[i%4] })
	b.ok(b.SendDue(t.Context()))
	if slow, held := b.count(pending(b.group.ID)...), b.count(pending(paused)...); slow != 7 || held != 10 || len(b.resends()) != 23 {
		t.Errorf("%d were sent; %d wait for room, and %d for the pause", len(b.resends()), slow, held)
	}
}

func TestAProblemAmongManyIsHeldWhenItsFirstResendsFail(t *testing.T) {
	b := newSenderBench(t)
	groups := []DueGroup{b.group}
	for range batchSize {
		groups = append(groups, DueGroup{ID: uuid.New()})
	}
	_, err := b.Room(t.Context(), groups)
	b.ok(err)
	b.add(failuresToHold, es.OutcomeFailedAgain)
	b.ok(b.FollowUp(t.Context()))
	if _, held := b.held(); !held {
		t.Error("it is not on hold")
	}
}

func TestHungResendsHoldUpNoOtherServiceOnTheirTopic(t *testing.T) {
	b := newSenderBench(t)
	const hung = 2 * parallelBatches
	for i := range hung {
		b.fake.Create(fmt.Sprint("slow", i), fakebroker.Topic{})
	}
	b.manyDue(hung, func(i int, e *es.Error) { e.Failure.Service = fmt.Sprint("slow", i) })
	ctx, release := context.WithTimeout(t.Context(), 2*time.Minute)
	defer release()
	var hanging atomic.Int32
	b.connect(hookedBroker{b.fake, func(topic string) {
		switch {
		case topic == "orders":
			release()
		case hanging.Add(1) == hung:
			b.manyDue(1, func(int, *es.Error) {})
		}
		<-ctx.Done()
	}}, resend.Service{Name: "slow*", RetryTopic: "*"})
	b.ok(b.SendDue(t.Context()))
	if !errors.Is(ctx.Err(), context.Canceled) || len(b.resends()) != 1 {
		t.Errorf("billing had %d resends, and the others' wait ended with: %v", len(b.resends()), ctx.Err())
	}
}

func TestAProblemThatFallsDueWaitsForOneBatchOfALargeOne(t *testing.T) {
	b := newSenderBench(t)
	b.Limit = 0
	large, small := dueShare{share{DueGroup: b.group}, 10 * batchSize}, dueShare{share{DueGroup: DueGroup{ID: uuid.New()}}, 1}
	backlog, never := newBacklog(), func(DueGroup) bool { return false }
	b.ok(backlog.renew(t.Context(), []dueShare{large}, b.Sender.Gate))
	first := backlog.next(never)
	b.ok(backlog.renew(t.Context(), []dueShare{large, small}, b.Sender.Gate))
	backlog.settle(first, make([]Result, 1))
	if next := backlog.next(never); !slices.Equal(next.shares, []share{small.share}) {
		t.Errorf("next is %+v", next)
	}
}
