package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ehs/ehs/errorstate"
)

const (
	fewErrors, manyErrors = 200_000, 2_000_000
	// scaleStorm is small, since each run adds its errors to the database that it measures.
	scaleStorm = 30_000
	// sampled is about how many errors the views ask about.
	sampled = 10_000
)

// stage is what was measured at one size.
type stage struct {
	errors int
	intake series
	// p95 is in milliseconds, in the order of views.
	p95 []float64
}

func measureScale(ctx context.Context, r *rig) error {
	few, many := &stage{errors: r.size(fewErrors)}, &stage{errors: r.size(manyErrors)}
	return r.onDatabase(ctx, func(db *database) error {
		if err := r.measureStage(ctx, db, few, 0); err != nil {
			return err
		}
		if err := r.measureStage(ctx, db, many, few.errors+r.runs*r.size(scaleStorm)); err != nil {
			return err
		}
		sizes := fmt.Sprintf("%s ÷ %s", count(many.errors), count(few.errors))
		r.note("Intake into "+count(few.errors)+" errors, errors/s", median(few.intake))
		r.note("Intake into "+count(many.errors)+" errors, errors/s", median(many.intake))
		r.note("Intake, "+sizes, median(many.intake)/median(few.intake))
		for i, view := range views {
			r.note(fmt.Sprintf("%s, p95 at %s: %s ms ÷ %s ms", view.name, sizes, number(many.p95[i]), number(few.p95[i])),
				many.p95[i]/few.p95[i])
		}
		r.keepForInspection(ctx, db)
		return nil
	})
}

// measureStage grows the database, and times the views before storms change its mix of states.
func (r *rig) measureStage(ctx context.Context, db *database, s *stage, stored int) (err error) {
	start, history := time.Now(), newWorkload(r.newName("orders"), max(1, s.errors-stored))
	// To look the errors up later would warm the very pages that the views need.
	every := history.failures/sampled | 1 // odd, so that the sample includes every problem
	sample := make([]errorstate.Error, (history.failures+every-1)/every)
	if err := errors.Join(db.fill(ctx, history, func(w workload, i int, e *errorstate.Error) {
		overTheLastDay(w, i, e)
		if i%every == 0 {
			sample[i/every] = *e
		}
	}), r.vacuum(db)); err != nil {
		return err
	}
	r.logf("grew the database to %s errors in %s", count(s.errors), time.Since(start).Round(time.Second))
	s.p95, err = r.timeViews(ctx, db, sample, views)
	if err != nil {
		return err
	}
	for range r.runs {
		storm, err := r.newStorm(ctx, r.size(scaleStorm), payloadBytes, (*rig).writeNative)
		if err != nil {
			return err
		}
		if err := s.intake.add(r.timeIntake(ctx, "scale-intake", db, storm,
			func(*instance) error { return db.awaitTasks(ctx) })); err != nil {
			return err
		}
	}
	return nil
}
