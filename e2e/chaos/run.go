package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ehs/ehs/e2e/chaos/check"
)

// plan describes a run.
type plan struct {
	seed             uint64
	failures, faults int
	// gap is the least time from one fault to the next.
	gap time.Duration
	// short avoids waiting for leases: no freeze outlasts one, and those of killed senders are ended early.
	short bool
	// ignoreOutcomes does not wait for the outcomes of resends.
	ignoreOutcomes bool
	logf           func(format string, args ...any)
}

// mostLag is how many records may be unread before the next fault and its messages wait.
const mostLag = 60_000

// run carries out the plan on a system that has started, and returns the checker's verdict.
func (s *system) run(ctx context.Context, p plan) (*check.Verdict, error) {
	if err := s.injectFaults(ctx, p); err != nil {
		return nil, err
	}
	p.logf("all faults are over")
	return s.finish(ctx, p)
}

func (s *system) finish(ctx context.Context, p plan) (*check.Verdict, error) {
	if err := s.awaitIdle(ctx, p); err != nil {
		return nil, err
	}
	p.logf("checking")
	return s.stopAndCheck(ctx)
}

// injectFaults gives each fault an equal share of the messages, so that each one happens while work is in flight.
func (s *system) injectFaults(ctx context.Context, p plan) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var faults, operator sync.WaitGroup
	working, stopOperator := context.WithCancel(ctx)
	operator.Go(func() {
		for turn := 0; pause(working, 4*p.gap); turn++ {
			s.operate(working, !p.short && turn%2 == 0)
		}
	})
	random, messages, claims := rand.New(rand.NewPCG(p.seed, 1)), s.traffic(p.seed), &sync.Map{}
	// The first round only fills the pipeline, and the last keeps it full for the last fault.
	chosen, rounds := chooseFaults(random, p.faults), p.faults+2
	for round := 0; round < rounds && ctx.Err() == nil; round++ {
		if i := round - 1; i >= 0 && i < len(chosen) {
			f := &fault{
				system: s, ctx: ctx, random: rand.New(rand.NewPCG(p.seed, random.Uint64())), messages: messages, claims: claims,
				long: !p.short && i/len(kinds)%4 == 1, short: p.short,
			}
			p.logf("fault %d of %d: %s", round, p.faults, chosen[i].name)
			faults.Go(func() {
				if err := f.run(chosen[i]); err != nil {
					abort(err)
				}
			})
		}
		const steps = 10
		for step := range steps {
			messages.produce(ctx, p.failures*(round*steps+step+1)/(rounds*steps))
			pause(ctx, p.gap/steps)
		}
		if p.failures > mostLag {
			if err := await(ctx, "the consumers to catch up", func() (bool, error) {
				lag, err := s.lag(ctx)
				return lag <= mostLag, err
			}); err != nil {
				abort(err)
			}
		}
	}
	faults.Wait()
	messages.produce(ctx, p.failures)
	stopOperator()
	operator.Wait()
	return errors.Join(context.Cause(ctx), messages.flush(ctx))
}

// unread counts the records of a topic that a group has not committed, and all that it holds.
func (s *system) unread(ctx context.Context, group, topic string) (unread, total int64, _ error) {
	committed, errCommitted := s.admin.FetchOffsets(ctx, group)
	ends, errEnds := s.admin.ListEndOffsets(ctx, topic)
	ends.Each(func(end kadm.ListedOffset) {
		at, _ := committed.Lookup(topic, end.Partition)
		unread, total = unread+end.Offset-max(at.At, 0), total+end.Offset
	})
	return unread, total, errors.Join(errCommitted, errEnds, committed.Error(), ends.Error())
}

func (s *system) lag(ctx context.Context) (lag int64, problems error) {
	for group, topic := range s.groups() {
		unread, _, err := s.unread(ctx, group, topic)
		lag, problems = lag+unread, errors.Join(problems, err)
	}
	return lag, problems
}

// backlog is what a system has still to do.
type backlog struct{ Unread, Intermediate, Waiting, ForOperator, Operations int64 }

func (s *system) backlog(ctx context.Context) (b backlog, err error) {
	b.Unread, err = s.lag(ctx)
	if err != nil {
		return b, err
	}
	err = s.sql.QueryRow(ctx, `SELECT
		(SELECT count(*) FROM ehs_errors
			WHERE state IN ('TEMPORARY_RETRY_PENDING', 'SEND_TO_MANUALTASK', 'RESOLVE_ON_MANUALTASK', 'DELETE_ON_MANUALTASK')),
		(SELECT count(*) FROM ehs_errors WHERE outcome = 'waiting'),
		(SELECT count(*) FROM ehs_errors WHERE state = 'PERMANENT'
			AND group_id = ANY (ARRAY(SELECT id FROM ehs_groups WHERE code LIKE $1 OR code LIKE $2))),
		(SELECT count(*) FROM ehs_operations WHERE state <> 'finished')`, fixed+"%", obsolete+"%").
		Scan(&b.Intermediate, &b.Waiting, &b.ForOperator, &b.Operations)
	return b, err
}

// endLeases ends the leases that are over 5 seconds old. They would last 60.
func (s *system) endLeases(ctx context.Context) {
	_, _ = s.sql.Exec(ctx, "UPDATE ehs_leases SET ends_at = 1 WHERE ends_at BETWEEN 2 AND (extract(epoch FROM now()) + 55) * 1000000")
}

// awaitIdle returns once the backlog is empty, or has not changed for longer than any back-off. The checker reports what is left.
func (s *system) awaitIdle(ctx context.Context, p plan) error {
	stallLimit, last, moved, logged := 6*time.Minute, backlog{Unread: -1}, time.Now(), time.Now()
	if p.short {
		stallLimit = 2 * time.Minute
	}
	for time.Since(moved) < stallLimit && pause(ctx, p.gap/4) {
		if p.short {
			s.endLeases(ctx)
		}
		now, err := s.backlog(ctx)
		if p.ignoreOutcomes {
			now.Waiting = 0
		}
		switch {
		case err != nil:
		case now != last:
			last, moved = now, time.Now()
		case now == backlog{}: // empty twice in a row, since work can move between the query of Kafka and that of the database
			return nil
		}
		if last.ForOperator+last.Operations > 0 {
			s.operate(ctx, false)
		}
		if time.Since(logged) > 4*p.gap {
			logged = time.Now()
			p.logf("left to do: %+v, trouble: %v", last, err)
		}
	}
	return context.Cause(ctx)
}
