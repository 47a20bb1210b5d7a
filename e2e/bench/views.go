package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/app"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/internal/resending"
)

// identifierFilter finds errors by a whole key or trace id.
const identifierFilter = "identifier"

const (
	requestsPerRun, fewestRequests = 100, 5
	// timePerRun keeps a slow view from taking all day.
	timePerRun = 3 * time.Second
)

// viewer asks an instance about one error.
type viewer struct {
	*instance
	about   errorstate.Error
	sampler app.Sampler
}

// view is something that an operator waits for, or that recurs.
type view struct {
	name string
	ask  func(context.Context, viewer) error
}

var views = []view{
	{"Overview", func(ctx context.Context, v viewer) error { return v.get(ctx, "/overview") }},
	{"Error list", func(ctx context.Context, v viewer) error { return v.get(ctx, "/errors?state=unresolved") }},
	{"Group list", func(ctx context.Context, v viewer) error { return v.get(ctx, "/groups") }},
	{"One group", func(ctx context.Context, v viewer) error { return v.get(ctx, "/groups/"+v.about.GroupID.String()) }},
	{"Error detail", func(ctx context.Context, v viewer) error { return v.get(ctx, "/errors/"+v.about.ID.String()) }},
	{"Search by key", func(ctx context.Context, v viewer) error { return v.search(ctx, string(v.about.Event.Key)) }},
	{"Search by trace id", func(ctx context.Context, v viewer) error { return v.search(ctx, v.about.Failure.TraceID) }},
	{"Search for a text", func(ctx context.Context, v viewer) error {
		return v.get(ctx, "/errors?q="+string(v.about.Event.Key[:18]))
	}},
	{"Search for a common text", func(ctx context.Context, v viewer) error {
		return v.get(ctx, "/errors?q="+string(v.about.Event.Key[:4]))
	}},
	{"Gauge sampling", func(ctx context.Context, v viewer) error { return v.sampler.Sample(ctx) }},
}

func (v viewer) get(ctx context.Context, path string) error {
	return v.api(ctx, http.MethodGet, path, "", nil)
}

func (v viewer) search(ctx context.Context, identifier string) error {
	var page struct{ Errors []struct{ ID string } }
	err := v.api(ctx, http.MethodGet, "/errors?"+identifierFilter+"="+identifier, "", &page)
	if err == nil && (len(page.Errors) != 1 || page.Errors[0].ID != v.about.ID.String()) {
		err = fmt.Errorf("the search for %s has found %v, not %s", identifier, page.Errors, v.about.ID)
	}
	return err
}

// timeViews returns each view's p95 in milliseconds, of one request at a time about a random error of the sample.
func (r *rig) timeViews(ctx context.Context, db *database, sample []errorstate.Error, views []view) (p95s []float64, err error) {
	gate := &resending.Gate{Store: db.store, Now: time.Now}
	sampler := app.Sampler{
		Metrics: metrics.New(), Store: db.store, Intake: &intake.Monitor{}, OverdueTime: 15 * time.Minute, Held: gate.Held, Now: time.Now,
		TeamOf: func(string) string { return "" },
	}
	err = r.onInstance(ctx, "scale-views", db, r.quietTopic, nil, func(in *instance) error {
		if err := r.awaitJoin(ctx, in); err != nil {
			return err
		}
		for _, view := range views {
			if err := r.traced(ctx, view.name, func() error {
				p95, err := r.timeView(ctx, sample, view, viewer{instance: in, sampler: sampler})
				p95s = append(p95s, p95)
				return err
			}); err != nil {
				return fmt.Errorf("%s: %w", view.name, err)
			}
		}
		return nil
	})
	return p95s, err
}

func (r *rig) timeView(ctx context.Context, sample []errorstate.Error, view view, v viewer) (p95 float64, err error) {
	const warmUps = 1
	var took []float64
	end := time.Now().Add(time.Duration(r.runs) * timePerRun)
	for n := -warmUps; n < fewestRequests || n < r.runs*r.size(requestsPerRun) && time.Now().Before(end); n++ {
		v.about = sample[rand.IntN(len(sample))]
		start := time.Now()
		if err := view.ask(ctx, v); err != nil {
			return 0, err
		}
		took = append(took, time.Since(start).Seconds()*1000)
	}
	sorted := slices.Sorted(slices.Values(took[warmUps:]))
	r.logf("%s: %d requests, median %s ms", view.name, len(sorted), number(median(sorted)))
	return sorted[int(math.Ceil(0.95*float64(len(sorted))))-1], nil
}
