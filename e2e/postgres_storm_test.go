package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// stormBatch has one pending error for each of the groups, in their order.
func stormBatch(groups []uuid.UUID) (batch p.Batch) {
	for _, group := range groups {
		now := time.Now()
		batch.Groups = append(batch.Groups, es.Group{ID: group, CreatedAt: now})
		batch.Errors = append(batch.Errors, es.Error{
			ID: uuid.New(), GroupID: group, State: es.TemporaryRetryPending,
			DueAt: now, Keys: es.Keys{Report: uuid.New(), Original: uuid.New()},
			Failure: es.Failure{Service: "billing", FailedAt: now, StackTrace: fmt.Sprintf("\tat %s\n", group)},
		})
	}
	return batch
}

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	ok(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// The Store does not try again, so a deadlock would come back as an error.
func TestInstancesThatShareHotProblemsDoNotDeadlock(t *testing.T) {
	t.Parallel()
	_, url := newDatabase(t)
	store := openStore(t, p.Config{URL: url})
	ok(t, store.Migrate(t.Context()))
	const instances, rounds, hot = 6, 25, 20
	instancesRun, ctx := errgroup.WithContext(t.Context())
	for instance := range uint64(instances) {
		store, random := openStore(t, p.Config{URL: url}), rand.New(rand.NewPCG(instance, 0))
		instancesRun.Go(func() error {
			for round := range rounds {
				var groups []uuid.UUID
				for _, i := range random.Perm(hot) { // half of them are new in each round, for all instances at once
					groups = append(groups, uuid.UUID{1, byte(i), byte(round * (i % 2))})
				}
				_, errAdd := store.Add(ctx, stormBatch(groups))
				leased, errLease := store.Lease(ctx,
					p.Query{Filter: p.Filter{p.Is(p.State, es.TemporaryRetryPending)}, OrderBy: p.DueAt, Limit: hot}, time.Minute)
				var answered p.Batch
				for i := range leased {
					leased[i].State, answered.FailedAgain = es.TemporaryRetried, append(answered.FailedAgain, leased[i].ID)
				}
				_, errUpdate := store.Update(ctx, p.Batch{Errors: leased})
				_, errAnswer := store.Add(ctx, answered)
				if err := errors.Join(errAdd, errLease, errUpdate, errAnswer); err != nil {
					return err
				}
			}
			return nil
		})
	}
	ok(t, instancesRun.Wait())
	var retried int64
	ok(t, connect(t, url).QueryRow(t.Context(), "SELECT count(*) FROM ehs_errors WHERE state = $1", es.TemporaryRetried).Scan(&retried))
	tallies, err := store.Count(t.Context(), p.CountQuery{Filter: p.Filter{p.Is(p.Outcome, es.OutcomeFailedAgain)}})
	ok(t, err)
	if retried == 0 || tallies[0].Count != retried {
		t.Errorf("%d errors were resent, and the summary counts %+v", retried, tallies)
	}
}

func TestCountsComeFromTheSummariesAndFollowPlainSQL(t *testing.T) {
	t.Parallel()
	_, url := newDatabase(t)
	store, conn := openStore(t, p.Config{URL: url}), connect(t, url)
	ok(t, store.Migrate(t.Context()))
	_, err := store.Add(t.Context(), p.Batch{Errors: stormBatch([]uuid.UUID{{1}, {2}, {3}, uuid.Nil}).Errors})
	ok(t, err)
	exec := func(statement string) {
		_, err := conn.Exec(t.Context(), statement)
		ok(t, err)
	}
	since := p.From(p.FailedAt, time.Now().Truncate(time.Hour).Add(-time.Hour))
	for _, step := range []struct {
		statement string
		want      int64
	}{
		{"CREATE PUBLICATION everything FOR TABLE ehs_changes, ehs_totals, ehs_rates, ehs_service_totals, ehs_service_rates", 4},
		{"SELECT ehs_fold()", 4},
		{"DELETE FROM ehs_errors WHERE group_id IS NULL", 3},
		{"SELECT ehs_fold()", 3},
		{"UPDATE ehs_errors SET service = 'mail' WHERE group_id < '02000000-0000-0000-0000-000000000000'", 2},
		{"SELECT ehs_fold()", 2},
		{"ALTER TABLE ehs_errors DISABLE TRIGGER ehs_updated; UPDATE ehs_errors SET service = 'billing'; SELECT ehs_recount()", 3},
		{"ALTER SCHEMA public RENAME TO moved; DELETE FROM moved.ehs_errors WHERE group_id > '02000000-0000-0000-0000-000000000000'; " +
			"ALTER SCHEMA moved RENAME TO public", 2},
		{"TRUNCATE ehs_errors", 0},
	} {
		exec(step.statement)
		exec("BEGIN; LOCK ehs_errors") // a count that read the errors would wait for this, and fail
		billing := p.Is(p.Service, "billing")
		for _, query := range []p.CountQuery{
			{Filter: p.Filter{billing}},
			{Filter: p.Filter{billing, since}, By: []p.Field{p.GroupID}, Span: p.FailedAt, Bucket: time.Hour},
			{Filter: p.Filter{billing}, By: []p.Field{p.GroupID, p.State}},
			{Filter: p.Filter{billing, since}, Span: p.FailedAt, Bucket: 75 * time.Second},
			{Filter: p.Filter{billing, since}, Span: p.FailedAt, Bucket: time.Hour},
		} {
			tallies, err := store.Count(t.Context(), query)
			ok(t, err)
			var sum int64
			for _, tally := range tallies {
				sum += tally.Count
			}
			if sum != step.want {
				t.Errorf("after %s: %+v counts %d, not %d", step.statement, query, sum, step.want)
			}
		}
		exec("COMMIT")
	}
}
