package operator

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/jobs"
	p "github.com/ehs/ehs/persistence"
)

// useUp takes all of a pool, and the place beyond it, until the test ends.
func (f *fixture) useUp(pool *jobs.Pool, size int) {
	for range 2 {
		ctx, end := pool.Begin(f.Context())
		f.Cleanup(end)
		f.ok(jobs.Hold(ctx, size))
	}
}

func TestLongTextsCountTowardsAPageAndAreExportedWhole(t *testing.T) {
	f, long := newFixture(t), strings.Repeat("é", 100_000)
	for range 12 {
		f.add(func(e *es.Error) { e.Failure.Message = long })
	}
	page, err := f.backend.Store.Find(f.Context(), p.Query{MaxBytes: 500_000})
	f.ok(err)
	if len(page) != 3 {
		t.Errorf("a page has %d errors", len(page))
	}
	whole := 0
	f.ok(f.admin.Export(f.Context(), url.Values{}, func(e Exported) error {
		whole += strings.Count(e.Message, long)
		return nil
	}))
	if whole != 12 {
		t.Errorf("%d messages are exported whole", whole)
	}
}

func TestATextIsMaskedWholeAlthoughItWasReadInPart(t *testing.T) {
	f := newFixture(t)
	redactor, err := redact.New(redact.Rules{Patterns: []string{`BEGIN\w+END`}})
	f.ok(err)
	f.backend.Masker.Redactor = redactor
	f.add(func(e *es.Error) { e.Failure.Message = "BEGIN" + strings.Repeat("secret", p.BriefText) + "END" })
	masked := f.asAllBut(access.Unmask)
	cut, errCut := f.backend.Store.Find(f.Context(), p.Query{Brief: true})
	shown, errShown := masked.maskBrief(f.Context(), cut)
	list, err := masked.Errors(f.Context(), url.Values{}, "", Paging{})
	f.ok(errors.Join(errCut, errShown, err))
	if len(cut[0].Failure.Message) != p.BriefText || shown[0].Failure.Message != redact.Mask || list.Errors[0].Message != redact.Mask {
		t.Errorf("%d bytes were read, and show as %.20q and %.20q",
			len(cut[0].Failure.Message), shown[0].Failure.Message, list.Errors[0].Message)
	}
}

func TestWorkGoesOnBesideScansAndSendsThatHaveUsedUpTheirMemory(t *testing.T) {
	const budget = 25 << 20
	f := newFixture(t)
	f.backend.Memory = jobs.NewBudget(budget)
	f.backend.Sender.Memory = f.backend.Memory.Sending
	for range 10 {
		f.add(func(e *es.Error) { e.Event.Value = make([]byte, 15_000) })
	}
	f.useUp(f.backend.Memory.Scans, budget/5)
	f.useUp(f.backend.Memory.Sending, budget/5)
	ctx, end := f.backend.Memory.Requests.Begin(f.Context())
	defer end()

	if err := f.admin.Export(ctx, url.Values{}, func(Exported) error { return nil }); !errors.Is(err, jobs.ErrBusy) {
		t.Errorf("an export got %v", err)
	}
	if list, err := f.admin.Errors(ctx, url.Values{}, "", Paging{}); len(list.Errors) != 10 {
		t.Errorf("a list got %v", err)
	}
	all, err := f.backend.Store.Find(ctx, p.Query{})
	f.ok(err)
	_, err = f.admin.send(ctx, all, "", nil)
	if sent := len(f.sent("orders")); err != nil || sent == 0 || sent == 10 {
		t.Errorf("a batch has %d messages, and got %v", sent, err)
	}
}

func TestAListThatRanksManyProblemsCountsInTheBudget(t *testing.T) {
	const budget = 25 << 20
	f := newFixture(t)
	var batch p.Batch
	for range 200 {
		group := es.Group{ID: uuid.New(), Service: "billing", CreatedAt: f.now}
		batch.Groups = append(batch.Groups, group)
		batch.Errors = append(batch.Errors, es.Error{ID: uuid.New(), GroupID: group.ID, State: es.Permanent})
	}
	f.ok(errOf(f.backend.Store.Add(t.Context(), batch)))
	requests := jobs.NewBudget(budget).Requests
	f.useUp(requests, budget/5)
	ctx, end := requests.Begin(f.Context())
	defer end()
	if _, err := f.admin.Groups(ctx, GroupQuery{}, Paging{}); !errors.Is(err, jobs.ErrBusy) {
		t.Errorf("got %v", err)
	}
}
