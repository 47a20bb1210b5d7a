package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/ehs/ehs/errorstate"
)

const (
	largestStorm, largestRepair = 1_000_000, 500_000
	largeRecords, largePayloads = 1_500, 1_000_000
)

// peaks are the most memory, in MB, that two instances had resident.
type peaks struct {
	failures, resends int
	storm, bulk       float64
}

func measureMemory(ctx context.Context, r *rig) error {
	tenth, err := r.measurePeaks(ctx, "memory-tenth", r.size(largestStorm/10), payloadBytes, (*rig).writeNative)
	if err != nil {
		return err
	}
	full, err := r.measurePeaks(ctx, "memory", r.size(largestStorm), payloadBytes, (*rig).writeNative)
	if err != nil {
		return err
	}
	r.note("Peak memory, storm of "+count(tenth.failures)+", MB", tenth.storm)
	r.note("Peak memory, storm of "+count(full.failures)+", MB", full.storm)
	r.note("Peak memory, storm ÷ a tenth of it", full.storm/tenth.storm)
	r.note("Peak memory, bulk resend of "+count(tenth.resends)+", MB", tenth.bulk)
	r.note("Peak memory, bulk resend of "+count(full.resends)+", MB", full.bulk)
	r.note("Peak memory, bulk resend ÷ a tenth of it", full.bulk/tenth.bulk)
	return nil
}

func measureLarge(ctx context.Context, r *rig) error {
	large, err := r.measurePeaks(ctx, "large", max(partitions, r.size(largeRecords)), largePayloads, (*rig).writeNative)
	if err != nil {
		return err
	}
	r.note("Peak memory, storm of "+count(large.failures)+" records of 1 MB, MB", large.storm)
	r.note("Peak memory, bulk resend of "+count(large.resends)+" records of 1 MB, MB", large.bulk)
	return nil
}

func measureRepair(ctx context.Context, r *rig) error {
	tenth, err := r.measurePeaks(ctx, "repair-tenth", r.size(largestRepair/10), payloadBytes, (*rig).writeRepairable)
	if err != nil {
		return err
	}
	full, err := r.measurePeaks(ctx, "repair", r.size(largestRepair), payloadBytes, (*rig).writeRepairable)
	if err != nil {
		return err
	}
	r.note("Peak memory, repair of "+count(tenth.resends)+", MB", tenth.bulk)
	r.note("Peak memory, repair of "+count(full.resends)+", MB", full.bulk)
	r.note("Peak memory, repair ÷ a tenth of it", full.bulk/tenth.bulk)
	return nil
}

func (r *rig) writeRepairable(ctx context.Context, s *storm) error {
	s.repairable = true
	return r.writeNative(ctx, s)
}

// measurePeaks has one instance take a storm in while it resends the temporary half, and another resend the rest in bulk.
func (r *rig) measurePeaks(
	ctx context.Context, label string, failures, payload int, write func(*rig, context.Context, *storm) error,
) (p peaks, err error) {
	s, err := r.newStorm(ctx, failures, payload, write)
	if err != nil {
		return p, err
	}
	defer r.deleteStorm(ctx, s)
	s.settings = []string{"EHS_RESEND_DELAY=1s", "EHS_HOLD=false"}
	p.failures, p.resends = failures, failures-len(s.temporary())
	err = r.onDatabase(ctx, func(db *database) error {
		if _, err := r.timeIntake(ctx, label+"-storm", db, s, func(in *instance) (err error) {
			if err := errors.Join(db.awaitNone(ctx, 200*time.Millisecond, errorstate.TemporaryRetryPending),
				db.awaitTasks(ctx)); err != nil {
				return err
			}
			p.storm, err = in.peakMB()
			return err
		}); err != nil {
			return err
		}
		return r.onInstance(ctx, label+"-bulk", db, r.quietTopic, nil, func(in *instance) (err error) {
			if err := r.traced(ctx, in.name, func() error { return r.resendAllOpen(ctx, in, p.resends, s.repairable) }); err != nil {
				return err
			}
			p.bulk, err = in.peakMB()
			return err
		})
	})
	if err != nil {
		return p, err
	}
	return p, r.checkArrived(ctx, s.topic, failures)
}

// resendAllOpen sets no rate and no guard, since no consumer is there to show outcomes.
func (r *rig) resendAllOpen(ctx context.Context, in *instance, want int, repair bool) error {
	if err := in.awaitReady(ctx); err != nil {
		return err
	}
	var operation struct {
		ID    string
		State errorstate.OperationState
		Done  int
	}
	request := `{"action": "resend", "rate": 0, "guarded": false`
	if repair {
		request += `, "repair": {"patch": [{"op": "replace", "path": "/currency", "value": "CHF"}]}`
	}
	start, cpu := time.Now(), r.meter(in)
	if err := in.api(ctx, http.MethodPost, "/operations?state=open", request+"}", &operation); err != nil {
		return err
	}
	if err := awaitCount(ctx, "resends", want, in.counter(ctx, "eh_resends_total")); err != nil {
		return err
	}
	err := await(ctx, "the operation", func() (bool, error) {
		err := in.api(ctx, http.MethodGet, "/operations/"+operation.ID, "", &operation)
		return operation.State == errorstate.OperationFinished, err
	})
	if err == nil && operation.Done != want {
		err = fmt.Errorf("the operation has resent %d of %d errors", operation.Done, want)
	}
	r.logf("%s: %s a second; %s", in.name, number(rate(operation.Done, time.Since(start))), cpu(want))
	if err != nil || !repair {
		return err
	}
	var preview struct{ Changed int }
	if err := in.api(ctx, http.MethodGet, "/operations/"+operation.ID+"/preview", "", &preview); err != nil || preview.Changed == want {
		return err
	}
	return fmt.Errorf("the repair has changed %d of %d messages", preview.Changed, want)
}
