package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

// timeIntake has a new instance store a storm's reports, and returns the rate. If then is not nil,
// it is called after the measurement, while the instance still runs.
//
// The clock starts when the consumer group has handed out the partitions, just before the first fetch.
// It stops when the last batch is committed to the database, as the offsets only follow on a timer.
func (r *rig) timeIntake(
	ctx context.Context, label string, db *database, s *storm, then func(*instance) error,
) (perSecond float64, err error) {
	// The reports are new failures although they are older than the instance, and none is resent meanwhile.
	settings := slices.Concat([]string{"EHS_BACKLOG_UNTIL=2000-01-01", "EHS_RESEND_DELAY=1h"}, s.settings)
	var group, cost string
	if err := r.onInstance(ctx, label, db, s.errorTopic, settings, func(in *instance) error {
		group = in.name
		err := r.traced(ctx, in.name, func() error {
			if err := r.awaitJoin(ctx, in); err != nil {
				return err
			}
			start, cpu := time.Now(), r.meter(in)
			err := awaitCount(ctx, "stored errors", s.failures, in.counter(ctx, "eh_created_"))
			perSecond, cost = rate(s.failures, time.Since(start)), cpu(s.failures)
			return err
		})
		if err == nil && then != nil {
			err = then(in)
		}
		return err
	}); err != nil {
		return 0, err
	}
	r.logf("%s: %s a second; %s", group, number(perSecond), cost)
	if err := r.checkCommits(ctx, group, s.failures); err != nil {
		return 0, err
	}
	return perSecond, db.checkStored(ctx, s.workload)
}

func (r *rig) awaitJoin(ctx context.Context, in *instance) error {
	return in.await(ctx, "the consumer group", func() bool {
		groups, _ := r.admin.DescribeGroups(ctx, in.name)
		return groups[in.name].State == "Stable"
	})
}

func (r *rig) checkCommits(ctx context.Context, group string, want int) error {
	commits, err := r.admin.FetchOffsets(ctx, group)
	committed := 0
	commits.Each(func(commit kadm.OffsetResponse) { committed += int(commit.At) })
	if err == nil && committed != want {
		err = fmt.Errorf("%s has committed %d of %d offsets", group, committed, want)
	}
	return err
}

// checkStored fails unless the database has all the workload's failures, grouped and classified as they were meant to be.
func (db *database) checkStored(ctx context.Context, w workload) error {
	tallies, err := db.store.Count(ctx, persistence.CountQuery{
		// The size is in no summary, so this counts the rows themselves.
		Filter: persistence.Filter{persistence.Is(persistence.Topic, w.topic), persistence.From(persistence.Size, w.payload)},
		By:     []persistence.Field{persistence.GroupID, persistence.State},
	})
	type summary struct{ Errors, Temporary, Groups int }
	got, groups := summary{}, map[string]bool{}
	for _, tally := range tallies {
		groups[tally.Values[0]] = true
		got.Errors += int(tally.Count)
		if state := errorstate.State(tally.Values[1]); state == errorstate.TemporaryRetryPending || state == errorstate.TemporaryRetried {
			got.Temporary += int(tally.Count)
		}
	}
	got.Groups = len(groups)
	if want := (summary{w.failures, len(w.temporary()), w.groups()}); err == nil && got != want {
		err = fmt.Errorf("the database has %+v, not %+v", got, want)
	}
	return err
}

func (r *rig) checkArrived(ctx context.Context, topic string, want int) error {
	arrived, err := r.count(ctx, topic)
	if err == nil && arrived != want {
		err = fmt.Errorf("%s has %d records, not %d", topic, arrived, want)
	}
	return err
}
