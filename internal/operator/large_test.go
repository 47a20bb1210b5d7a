package operator

import (
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

func TestATextSearchStopsEarlyAndGoesOnWithoutGapsOrRepeats(t *testing.T) {
	f := newFixture(t)
	var want []uuid.UUID
	for i := range 14 {
		e := f.add(func(e *es.Error) {
			e.Failure.Message, e.Failure.FailedAt = []string{"no Needle", "hay"}[i%2], f.now.Add(time.Duration(i/3)*time.Microsecond)
		})
		if i%2 == 0 {
			want = append(want, e.ID)
		}
	}
	f.backend.stretch = 2
	for _, sort := range []string{"failedAt", "-failedAt"} {
		for _, f.backend.SearchTime = range []time.Duration{time.Nanosecond, time.Minute} {
			var got []uuid.UUID
			cutShort := false
			for paging, more := (Paging{Limit: "3"}), true; more; {
				page, err := f.admin.Errors(t.Context(), f.values("q=needle"), sort, paging)
				f.ok(err)
				if !page.TotalIsFloor && page.Total != len(want) {
					t.Errorf("the total is %d", page.Total)
				}
				got = append(got, mapped(page.Errors, func(s Summary) uuid.UUID { return s.ID })...)
				paging.Cursor, more, cutShort = page.Next, page.Next != "", cutShort || page.CutShort
			}
			f.equal(sort, got, want)
			f.equal("it stopped early", cutShort || f.backend.SearchTime == time.Minute, true)
		}
		slices.Reverse(want)
	}
}

func TestManyProblemsAreListedFromAShortlist(t *testing.T) {
	f := newFixture(t)
	var batch p.Batch
	const problems = maxRanked + 100
	for i := range problems {
		// All are new, and the oldest are the largest, so those that have a mark but cannot lead show up on later pages.
		group := es.Group{ID: uuid.New(), Service: "billing", CreatedAt: f.now.Add(time.Duration(i)*time.Second - 5*time.Hour)}
		for range max(1, 3-i/50) {
			batch.Errors = append(batch.Errors, es.Error{
				ID: uuid.New(), GroupID: group.ID, State: es.Permanent, Failure: es.Failure{Service: "billing", FailedAt: group.CreatedAt},
			})
		}
		batch.Groups = append(batch.Groups, group)
	}
	failing := batch.Errors[0]
	failing.ID, failing.Failure.FailedAt = uuid.New(), f.now
	batch.Errors = append(batch.Errors, failing)
	f.ok(errOf(f.backend.Store.Add(t.Context(), batch)))

	var listed []uuid.UUID
	for paging, more := (Paging{Limit: "400"}), true; more; {
		page, err := f.admin.Groups(t.Context(), GroupQuery{}, paging)
		f.ok(err)
		f.equal("the total", page.Total, problems)
		listed = append(listed, mapped(page.Groups, func(g Group) uuid.UUID { return g.ID })...)
		paging.Cursor, more = page.Next, page.Next != ""
	}
	f.equal("the one that fails now, and the newest", listed[:2], []uuid.UUID{failing.GroupID, batch.Groups[problems-1].ID})
	largest := listed[1+leadersOfAKind:][:49]
	for _, g := range batch.Groups[1:50] {
		f.equal("the largest follow", slices.Contains(largest, g.ID), true)
	}
	f.equal("all were listed", len(listed), problems)
	slices.SortFunc(listed, func(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) })
	f.equal("none twice", len(slices.Compact(listed)), problems)
}
