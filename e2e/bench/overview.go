package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/persistence"
)

const (
	fewListed, manyListed = 1000, 100_000
	// problemErrors are spread over them evenly.
	problemErrors = 200_000
)

// measureOverview times the views that cover all problems, on two databases with the same errors.
func measureOverview(ctx context.Context, r *rig) error {
	ofAll := slices.DeleteFunc(slices.Clone(views), func(v view) bool { return v.name != "Overview" && v.name != "Group list" })
	few, many, p95s := r.size(fewListed), r.size(manyListed), map[int][]float64{}
	for _, problems := range []int{few, many} {
		if err := r.onDatabase(ctx, func(db *database) (err error) {
			if err := errors.Join(db.fillProblems(ctx, newWorkload("orders", r.size(problemErrors)), problems), r.vacuum(db)); err != nil {
				return err
			}
			p95s[problems], err = r.timeViews(ctx, db, []errorstate.Error{{}}, ofAll)
			return err
		}); err != nil {
			return err
		}
	}
	for i, view := range ofAll {
		r.note(fmt.Sprintf("%s, p95 with %s ÷ %s problems: %s ms ÷ %s ms",
			view.name, count(many), count(few), number(p95s[many][i]), number(p95s[few][i])), p95s[many][i]/p95s[few][i])
	}
	return nil
}

// fillProblems stores the failures of the last day in this many problems, all of which are new and unresolved.
func (db *database) fillProblems(ctx context.Context, w workload, problems int) error {
	const batchSize = 500
	for first := 0; first < w.failures; first += batchSize {
		var batch persistence.Batch
		for i := first; i < min(first+batchSize, w.failures); i++ {
			report, c := w.report(i), causes[i%problems%len(causes)]
			group := errorstate.Group{Service: c.service, Code: c.exception, Fingerprint: fmt.Sprint(i % problems), Title: "No answer"}
			report.Failure.Service, report.Failure.Code, group.ID = c.service, c.exception, identity.Group(group)
			e := newError(report, group.ID)
			overTheLastDay(w, i, &e)
			if i < problems {
				e.State, e.DueAt, e.ResolvedAt, e.Resend = errorstate.Permanent, time.Time{}, time.Time{}, errorstate.Resend{}
			}
			group.CreatedAt = e.CreatedAt
			batch.Errors, batch.Groups = append(batch.Errors, e), append(batch.Groups, group)
		}
		if err := db.add(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}
