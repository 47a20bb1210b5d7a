package grouping

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
)

type bench struct {
	testing.TB
	Grouper
	db  p.Store
	now *time.Time
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBench(t testing.TB) bench {
	db := must(sqlite.Open(p.Config{URL: "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")}))
	t.Cleanup(func() { _ = db.Close() })
	must(0, db.Migrate(t.Context()))
	now := time.Now()
	return bench{t, Grouper{Store: db, Now: func() time.Time { return now }, Log: zap.NewNop()}, db, &now}
}

func (b bench) newError(f es.Failure) es.Error {
	f.FailedAt = *b.now
	return es.Error{ID: uuid.Must(uuid.NewV7()), State: es.Permanent, CreatedAt: *b.now, Failure: f}
}

// assign returns the batch that intake would store.
func (b bench) assign(failures ...es.Failure) (batch p.Batch, _ Assignment) {
	var candidates []Candidate
	for i, f := range failures {
		batch.Errors = append(batch.Errors, b.newError(f))
		candidates = append(candidates, b.Propose(batch.Errors[i]))
	}
	assignment := must(b.Assign(b.Context(), candidates))
	for i := range batch.Errors {
		assignment.Apply(i, &batch.Errors[i], &batch)
	}
	return batch, assignment
}

// add stores the failures as one batch, and returns the group of the last.
func (b bench) add(failures ...es.Failure) uuid.UUID {
	batch, assignment := b.assign(failures...)
	must(0, assignment.WidenTitles(b.Context(), must(b.db.Add(b.Context(), batch))))
	return batch.Errors[len(failures)-1].GroupID
}

func (b bench) fail(message string) uuid.UUID { return b.add(es.Failure{Message: message}) }

func (b bench) group(id uuid.UUID) es.Group {
	return must(b.db.FindGroups(b.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, id)}}))[0]
}

// want compares the titles of the groups that have errors, each with their number.
func (b bench) want(want ...string) {
	b.Helper()
	var got []string
	for _, tally := range must(b.db.Count(b.Context(), p.CountQuery{By: []p.Field{p.GroupID}})) {
		got = append(got, fmt.Sprint(tally.Count, " ", b.group(uuid.MustParse(tally.Values[0])).Title))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		b.Errorf("\n got %q\nwant %q", got[:min(len(got), 10)], want)
	}
}

func (b bench) merge(group, into uuid.UUID) {
	must(0, b.Merge(b.Context(), []uuid.UUID{group}, into, es.AuditEntry{At: *b.now}))
}

func (b bench) unmerge(group uuid.UUID) {
	must(0, b.Unmerge(b.Context(), b.group(group), es.AuditEntry{At: *b.now}))
}

func TestWhatIsLearned(t *testing.T) {
	for _, test := range []struct {
		format, values string
		want           []string
	}{
		{"no answer from branch %s", "Thun|Bad Ragaz|St. Gallen|Reading|Frankfurt am Main|Zürich (ZH)|La Chaux-de-Fonds|thun|Biel/Bienne",
			[]string{"9 no answer from branch <*>"}},
		{"no tariff for extra %s", "parking|charger|gift wrap|insurance|roof box", []string{"5 no tariff for extra <*>"}},
		{"%s owes too much", "ada|bo|cy|di|ed|flo|gus|hal", []string{"8 <*> owes too much"}},
		{"no answer from branch %s", "Thun|Bern|NEW YORK|SAN_JOSE", []string{"4 no answer from branch <*>"}},
		{"支店%sから応答がありません", "東京|大阪|札幌|福岡|名古屋", []string{"5 支店<*>から応答がありません"}},
		{"%s is missing", "price|currency|address|quantity",
			[]string{"1 price is missing", "1 currency is missing", "1 address is missing", "1 quantity is missing"}},
		{"cannot reach %s", "Postgres|Redis", []string{"1 cannot reach Postgres", "1 cannot reach Redis"}},
		{"connection %s", "refused|reset|closed|aborted|lost",
			[]string{"1 connection refused", "1 connection reset", "1 connection closed", "1 connection aborted", "1 connection lost"}},
		{"failed with status code %s", "400|401|503|401",
			[]string{"1 failed with status code 400", "2 failed with status code 401", "1 failed with status code 503"}},
		{"null in column %s", `"a"|"b"|"c"|"d"`,
			[]string{`1 null in column "a"`, `1 null in column "b"`, `1 null in column "c"`, `1 null in column "d"`}},
		{"payment failed for %s", "Thun|Bern|Chur|Sion: card expired",
			[]string{"3 payment failed for <*>", "1 payment failed for Sion: card expired"}},
	} {
		var failures []es.Failure
		for value := range strings.SplitSeq(test.values, "|") {
			failures = append(failures, es.Failure{Message: fmt.Sprintf(test.format, value)})
		}
		together, singly := newBench(t), newBench(t)
		together.add(failures...)
		together.want(test.want...)
		for _, f := range failures {
			singly.add(f)
		}
		singly.want(test.want...)
	}
}

func TestALearnedMergeKeepsTheOldestGroupAndCanBeUndone(t *testing.T) {
	b := newBench(t)
	postgres, redis := b.fail("cannot reach Postgres"), b.fail("cannot reach Redis")
	if b.fail("cannot reach Kafka") != postgres {
		t.Error("the oldest group has not stayed")
	}
	b.want("3 cannot reach <*>")
	b.unmerge(redis)
	b.unmerge(must(MergedInto(t.Context(), b.db, postgres))[0].ID)
	b.fail("cannot reach Redis")
	b.fail("cannot reach Vault")
	must(0, b.Run(t.Context()))
	b.want("2 cannot reach <*>", "2 cannot reach Redis", "1 cannot reach Kafka")
}

func TestRacingBatchesAgree(t *testing.T) {
	b := newBench(t)
	var instances sync.WaitGroup
	for seed := range uint64(4) {
		instances.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			for range 25 {
				place := string([]rune{'A' + random.Int32N(26), 'o', 'a' + random.Int32N(26), 'u'})
				b.fail("no rate for " + place + " is known")
			}
		})
	}
	instances.Wait()
	must(0, b.Run(t.Context()))
	b.want("100 no rate for <*> is known")
}

func TestAnErrorThatIsStoredAfterItsGroupWasMergedFollows(t *testing.T) {
	b := newBench(t)
	refused, reset := b.fail("connection refused"), b.fail("connection reset")
	late, _ := b.assign(es.Failure{Message: "connection reset"})
	b.merge(reset, refused)
	*b.now = b.now.Add(time.Second)
	must(0, b.Run(t.Context()))
	must(b.db.Add(t.Context(), late))
	b.want("2 connection refused", "1 connection reset")
	*b.now = b.now.Add(time.Hour)
	must(0, b.Run(t.Context()))
	b.want("3 connection refused")
	if pending := string(must(b.db.Document(t.Context(), changesDocument)).Value); pending != "[]" {
		t.Errorf("still pending: %s", pending)
	}
}

func TestALargeMergeIsFinishedByTheJobAndWaitsForALease(t *testing.T) {
	b := newBench(t)
	refused, reset := b.fail("refused"), b.add(slices.Repeat([]es.Failure{{Message: "reset"}}, inlineErrors+501)...)
	leased := must(b.db.Lease(t.Context(), p.Query{Descending: true, Limit: 1}, time.Hour))
	b.merge(reset, refused)
	b.want("2001 refused", "501 reset")
	must(0, b.Run(t.Context()))
	b.want("2501 refused", "1 reset")
	must(b.db.Update(t.Context(), p.Batch{Errors: leased}))
	must(0, b.Run(t.Context()))
	b.want("2502 refused")
}

func TestMergesNestAndMakeNoCycle(t *testing.T) {
	b := newBench(t)
	lost, reset, refused := b.fail("lost"), b.fail("reset"), b.fail("refused")
	b.merge(lost, reset)
	b.merge(reset, refused)
	b.merge(refused, lost)
	b.fail("lost")
	b.want("4 refused")
	b.unmerge(reset)
	b.want("1 refused", "3 reset")
	b.unmerge(lost)
	must(0, b.Run(t.Context()))
	b.want("1 refused", "1 reset", "2 lost")
}

func TestTakingBackUndoesCarrying(t *testing.T) {
	for _, ticket := range []string{"", "A-1", "B-2"} {
		for _, notes := range []string{"", "ours", strings.Repeat("x", MaxNotes)} {
			for _, merged := range []es.Group{{}, {Ticket: "A-1"}, {Notes: "theirs"}, {Ticket: "A-1", Notes: "ours"}} {
				before := es.Group{Ticket: ticket, Notes: notes}
				g := before
				carry(merged, &g)
				hasAll := strings.Contains(g.Notes, merged.Notes) && strings.Contains(g.Notes, merged.Ticket)
				if len(notes) < MaxNotes && (!hasAll || g.Ticket != cmp.Or(ticket, merged.Ticket)) {
					t.Errorf("%+v lacks something of %+v", g, merged)
				}
				takeBack(merged, &g)
				if g != before {
					t.Errorf("%q and %.9q, after %+v, are %q and %.9q", ticket, notes, merged, g.Ticket, g.Notes)
				}
			}
		}
	}
}

func TestPastAThousandGroupsTheOthersOverflow(t *testing.T) {
	b := newBench(t)
	hashed := func(from, to int) (failures []es.Failure) {
		for i := from; i < to; i++ {
			failures = append(failures, es.Failure{Code: "A", StackHash: fmt.Sprint(i)})
		}
		return failures
	}
	first := b.add(hashed(0, 1)...)
	overflow := b.add(hashed(1, 1200)...)
	groups := must(b.db.Count(t.Context(), p.CountQuery{By: []p.Field{p.GroupID}}))
	if len(groups) != maxGroups+1 || b.group(overflow).Title != overflowTitle {
		t.Errorf("%d groups, the last with the title %q", len(groups), b.group(overflow).Title)
	}
	if b.add(hashed(0, 1)...) != first || b.add(es.Failure{Code: "A", Message: "new"}) != overflow || b.fail("another code") == overflow {
		t.Error("the overflow has a known error, lacks a new one, or has one of another code")
	}
	must(b.db.Purge(t.Context(), p.Query{Filter: p.Filter{p.Is(p.GroupID, first)}}))
	*b.now = b.now.Add(pruneAfter)
	if b.add(hashed(2000, 2001)...) == overflow || b.add(hashed(2001, 2002)...) != overflow {
		t.Error("a deleted group has not made room for exactly one")
	}
}

func TestHookThenRuleThenStackHash(t *testing.T) {
	b := newBench(t)
	b.Hook = func(e es.Error) string { return e.Failure.Description }
	b.Rules = []Rule{{Text: "TIMED OUT", Problem: "The bank is slow"}}
	b.add(
		es.Failure{Message: "order 1 timed out", Description: "mine"}, es.Failure{Message: "order 2 timed out", Description: "mine"},
		es.Failure{Message: "timed out", Code: "A", StackHash: "1"}, es.Failure{Message: "it timed out", Code: "B"},
		es.Failure{Message: "card refused for Ada", StackHash: "1"}, es.Failure{Message: "card refused for Bo", StackHash: "1"},
		es.Failure{Message: "card refused for Bo", StackHash: "2"},
	)
	b.want("2 order <*> timed out", "2 The bank is slow", "2 card refused for <*>", "1 card refused for Bo")
}

func TestATitleIsMadeOfTheMaskedMessage(t *testing.T) {
	b := newBench(t)
	b.Mask = func(_ string, texts ...*string) {
		*texts[0] = strings.ReplaceAll(*texts[0], "Lindenweg 7", "•••")
	}
	b.fail("cannot deliver to Lindenweg 7")
	b.want("1 cannot deliver to •••")
}

func TestAnErrorThatIsNotAddedChangesNoTitle(t *testing.T) {
	b := newBench(t)
	erased := b.group(b.fail("Ottilie owes too much"))
	erased.Title = TitleFor(erased, nil)
	must(b.db.Update(t.Context(), p.Batch{Groups: []es.Group{erased}}))
	_, assignment := b.assign(es.Failure{Message: "Ottilie owes too much"})
	must(0, assignment.WidenTitles(t.Context(), nil))
	b.want("1 ")
}

func TestOfSeveralGroupsThatV1StoredThoseWithATicketGetTheErrors(t *testing.T) {
	b := newBench(t)
	run := func(suffix string) es.Failure {
		return es.Failure{Message: "no", StackTrace: "\tat shop.Invoices$$EnhancerBySpringCGLIB$$" + suffix + ".book(<generated>)\n"}
	}
	stored := func(f es.Failure) uuid.UUID { return b.addAsV1(v1Fingerprint(f.Message, f.StackTrace), f) }
	first, second, plain := stored(run("aa")), stored(run("bb")), b.group(stored(run("cc")))
	plain.Ticket = ""
	must(b.db.Update(t.Context(), p.Batch{Groups: []es.Group{plain}}))
	got := []uuid.UUID{b.add(run("cc")), b.add(run("dd")), b.add(run("aa")), b.add(run("bb"))}
	if slices.Contains(got, plain.ID) || got[0] != got[1] || got[2] != first || got[3] != second {
		t.Errorf("got %s; stored are %s, %s and %s", got, first, second, plain.ID)
	}
}

// addAsV1 stores a group as v0.1.0 did, with an error for each failure.
func (b bench) addAsV1(fingerprint string, failures ...es.Failure) uuid.UUID {
	g := es.Group{Fingerprint: fingerprint, Title: "from before 1", Ticket: "SHOP-1", CreatedAt: *b.now}
	g.ID = identity.Group(g)
	batch := p.Batch{Groups: []es.Group{g}}
	for i, f := range failures {
		batch.Errors = append(batch.Errors, b.newError(f))
		batch.Errors[i].GroupID = g.ID
	}
	must(b.db.Add(b.Context(), batch))
	return g.ID
}

func TestAFaultsNextErrorLandsInTheGroupThatV1Stored(t *testing.T) {
	b := newBench(t)
	proxied := func(run string) es.Failure {
		return es.Failure{Message: "no",
			StackTrace: "x.Failure: no\n\tat shop.Invoices$$EnhancerBySpringCGLIB$$" + run + ".book(<generated>)\n"}
	}
	spring := es.Failure{Message: "Failure: no 7", StackTrace: "org.springframework.kafka.ListenerFailed: x\n" +
		"\tat org.springframework.A.b(A.java:1)\n" +
		"Caused by: x.Failure: no 7\n\tat shop.Billing.charge(Billing.java:2)\n\tat java.lang.reflect.Method.invoke(Method.java:3)\n"}
	thun, bern := es.Failure{Message: "no answer from branch Thun"}, es.Failure{Message: "no answer from branch Bern"}
	status := func(code string) es.Failure { return es.Failure{Message: "failed with status " + code} }
	// The fingerprints are those that v0.1.0 computes.
	ofProxied, ofSpring := b.addAsV1("b2ecc93e01dd3498", proxied("7be1c04a")), b.addAsV1("2b8b670ffccbf744")
	ofThun, ofBern := b.addAsV1("482320b033b332da", thun), b.addAsV1("74b03b72042e8b27", bern)
	ofStatus := b.addAsV1("577d478c7ed632a0", status("400"), status("401"))
	for range 2 {
		for i, test := range []struct {
			next  es.Failure
			group uuid.UUID
		}{
			{proxied("d93f52e8"), ofProxied}, {spring, ofSpring}, {thun, ofThun}, {bern, ofBern},
			{status("400"), ofStatus}, {status("401"), ofStatus},
		} {
			if b.add(test.next) != test.group {
				t.Errorf("error %d is in another group", i)
			}
		}
		if chur := b.fail("no answer from branch Chur"); chur != ofThun && chur != ofBern || b.add(status("503")) == ofStatus {
			t.Error("a new place has a new group, or a new status has none")
		}
		must(0, b.Run(t.Context()))
	}
	for _, id := range []uuid.UUID{ofProxied, ofSpring, ofThun, ofBern, ofStatus} {
		if g := b.group(id); g.Ticket != "SHOP-1" || g.MergedInto != uuid.Nil {
			t.Errorf("%+v", g)
		}
	}
}
