package operator

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	p "github.com/ehs/ehs/persistence"
)

// replay is a bulk resend whose runner works in the background of a synctest bubble.
type replay struct {
	*fixture
	op Operation
	// problem is the one that its messages fail again with.
	problem uuid.UUID
}

func testReplay(t *testing.T, services []string, body func(*replay)) {
	synctest.Test(t, func(t *testing.T) {
		r := &replay{fixture: newFixture(t), problem: uuid.New()}
		for _, service := range services {
			r.add(ofService(service))
		}
		r.op = r.draft(r.admin, es.ActionResend, "")
		r.command(r.admin, "start", Terms{})
		body(r)
	})
}

func billing(n int) []string { return slices.Repeat([]string{"billing"}, n) }

func (r *replay) command(o Operator, name string, terms Terms) {
	r.Helper()
	r.ok(errOf(o.Control(r.Context(), r.op.ID, name, terms)))
	r.work()
}

// work lets the runner go on until it stops or only waits.
func (r *replay) work() {
	r.Helper()
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	defer time.AfterFunc(3100*time.Millisecond, stop).Stop()
	if err := r.backend.RunOperations(ctx); ctx.Err() == nil {
		r.ok(err)
	}
	var err error
	r.op, err = r.admin.Operation(r.Context(), r.op.ID)
	r.ok(err)
}

// answer gives up to n waiting resends the outcome. One that fails again gets its next error.
func (r *replay) answer(n int, outcome es.Outcome) {
	r.Helper()
	waiting, err := r.backend.Store.Find(r.Context(), p.Query{Filter: p.Filter{p.Is(p.Outcome, es.OutcomeWaiting)}, Limit: n})
	r.ok(err)
	for i, e := range waiting {
		waiting[i].Resend.Outcome = outcome
		if outcome == es.OutcomeFailedAgain {
			r.add(ofService(e.Failure.Service), func(next *es.Error) {
				next.FirstID, next.PreviousID, next.FirstOffset = e.FirstID, e.ID, e.FirstOffset
				next.Event.Record = r.broker.Records("orders")[e.Resend.Offset]
				next.GroupID, next.Failure.Message = r.problem, "wrong IBAN"
			})
		}
	}
	r.ok(errOf(r.backend.Store.Update(r.Context(), p.Batch{Errors: waiting})))
	r.work()
}

func (r *replay) consumeAll() {
	r.Helper()
	for range 5 {
		r.answer(1000, es.OutcomeConsumed)
	}
}

func describeMessages(op Operation) string {
	m := op.Messages
	return fmt.Sprintf("%s: %d worked, %d unresolved, %d skipped, %d waiting, %d unsent of %d",
		op.State, m.Worked, m.Unresolved, m.Skipped, m.Waiting, m.Unsent, op.Total)
}

func (r *replay) stands(want string) {
	r.Helper()
	r.equal("the replay", describeMessages(r.op), want)
}

func TestAHaltedReplayNamesItsFailureAndCountsMessages(t *testing.T) {
	testReplay(t, billing(15), func(r *replay) {
		r.stands("running: 0 worked, 0 unresolved, 0 skipped, 10 waiting, 5 unsent of 15")
		for range 2 {
			r.answer(10, es.OutcomeFailedAgain)
			r.stands("halted: 0 worked, 10 unresolved, 0 skipped, 0 waiting, 5 unsent of 15")
			r.equal("why", r.op.Obstacle, "It halted when 10 of the 10 resends of a wave had failed again.")
			r.equal("the new failure", r.op.Messages.Problems, []ProblemCount{{r.problem, "wrong IBAN", "DOWN", 10}})
			r.equal("the link", len(r.list(r.admin, "state=unresolved&failed-in="+r.op.ID.String())), 10)
			overview, err := r.admin.Overview(r.Context(), "", "")
			r.ok(err)
			r.equal("on the overview", overview.Operations, []Operation{r.op})
			r.command(r.admin, "resume", Terms{})
			r.stands("running: 0 worked, 0 unresolved, 0 skipped, 10 waiting, 5 unsent of 15")
		}
		r.consumeAll()
		r.stands("finished: 15 worked, 0 unresolved, 0 skipped, 0 waiting, 0 unsent of 15")
		r.equal("in the API", []any{r.op.Done, r.op.Outcomes}, []any{15, Outcomes{Consumed: 15}})
	})
}

func TestAReplayShowsOnEachProblemThatItConcerns(t *testing.T) {
	testReplay(t, billing(11), func(r *replay) {
		r.answer(10, es.OutcomeFailedAgain)
		unrelated := r.add()
		for query, want := range map[string]int{"operation": 1, "pending-in": 1, "failed-in": 1, "id": 0} {
			id := map[bool]uuid.UUID{true: unrelated.ID, false: r.op.ID}[query == "id"]
			group, err := r.admin.Group(r.Context(), r.stored(r.list(r.admin, query+"="+id.String())[0]).GroupID, "")
			r.ok(err)
			r.equal(query, len(group.Operations), want)
		}
	})
}

func TestAResumeRetriesAlsoWhatFailsAfterIt(t *testing.T) {
	for failedFirst, stop := range map[int]string{1: "pause", 3: ""} {
		testReplay(t, billing(30), func(r *replay) {
			r.answer(failedFirst, es.OutcomeFailedAgain)
			if stop != "" {
				r.command(r.admin, stop, Terms{})
			}
			r.command(r.admin, "resume", Terms{})
			r.answer(10-failedFirst, es.OutcomeFailedAgain)
			r.consumeAll()
			r.stands("finished: 30 worked, 0 unresolved, 0 skipped, 0 waiting, 0 unsent of 30")
		})
	}
}

func TestAResumeRetriesAMessageThatHasFailedAnotherResendMeanwhile(t *testing.T) {
	testReplay(t, billing(12), func(r *replay) {
		r.answer(10, es.OutcomeFailedAgain)
		for _, id := range r.list(r.admin, "failed-in="+r.op.ID.String()) {
			r.ok(errOf(r.admin.Act(r.Context(), es.ActionResend, id, "")))
		}
		r.answer(10, es.OutcomeFailedAgain)
		r.command(r.admin, "resume", Terms{})
		r.consumeAll()
		r.stands("finished: 12 worked, 0 unresolved, 0 skipped, 0 waiting, 0 unsent of 12")
	})
}

func TestRetriesThatAStoppedReplayHasNotReachedCountAsUnresolved(t *testing.T) {
	for leave, want := range map[bool]string{true: "20 worked, 40 unresolved", false: "60 worked, 0 unresolved"} {
		testReplay(t, billing(60), func(r *replay) {
			r.answer(10, es.OutcomeConsumed)
			r.answer(40, es.OutcomeFailedAgain)
			r.command(r.admin, "resume", Terms{})
			r.answer(10, es.OutcomeFailedAgain)
			r.stands("halted: 10 worked, 40 unresolved, 0 skipped, 0 waiting, 10 unsent of 60")
			r.command(r.admin, "resume", Terms{LeaveFailed: leave})
			r.consumeAll()
			r.stands("finished: " + want + ", 0 skipped, 0 waiting, 0 unsent of 60")
		})
	}
}

func TestAFailingLastWaveHalts(t *testing.T) {
	testReplay(t, billing(12), func(r *replay) {
		r.answer(10, es.OutcomeConsumed)
		r.stands("running: 10 worked, 0 unresolved, 0 skipped, 2 waiting, 0 unsent of 12")
		r.answer(2, es.OutcomeFailedAgain)
		r.stands("halted: 10 worked, 2 unresolved, 0 skipped, 0 waiting, 0 unsent of 12")
		r.command(r.admin, "resume", Terms{LeaveFailed: true})
		r.stands("finished: 10 worked, 2 unresolved, 0 skipped, 0 waiting, 0 unsent of 12")
		r.ok(errOf(r.admin.Act(r.Context(), es.ActionClose, r.list(r.admin, "state=unresolved")[0], "by hand")))
		r.work()
		r.stands("finished: 10 worked, 1 unresolved, 1 skipped, 0 waiting, 0 unsent of 12")
	})
}

func TestAResumeGoesOnInItsUsersNameAndOnItsTerms(t *testing.T) {
	testReplay(t, billing(14), func(r *replay) {
		r.command(r.admin, "pause", Terms{})
		r.command(r.named("bob"), "resume", Terms{Guarded: new(false), Rate: new(7)})
		r.stands("finished: 0 worked, 0 unresolved, 0 skipped, 14 waiting, 0 unsent of 14")
		r.equal("his resends", len(r.trail(r.admin, AuditQuery{User: "bob", Action: "resend"})), 4)
		r.equal("his terms", r.audited(es.ActionResumeOperation), []string{"resend: all errors (7 a second; guard off)"})
		r.says("a late pause", errOf(r.admin.Control(r.Context(), r.op.ID, "pause", Terms{})), "bob resumed the operation just now.")
	})
}

func TestATeamSeesAndPausesAReplayOfItsService(t *testing.T) {
	for name, c := range map[string]struct {
		services        []string
		commands        []string
		messages, about string
	}{
		"its own": {
			billing(12), []string{"cancel", "resume"},
			"paused: 0 worked, 0 unresolved, 0 skipped, 10 waiting, 2 unsent of 12", "all errors",
		},
		"shared": {
			append([]string{"mail", "mail", "mail"}, billing(9)...), []string{},
			"paused: 0 worked, 0 unresolved, 0 skipped, 7 waiting, 2 unsent of 9", "errors of several services",
		},
	} {
		testReplay(t, c.services, func(r *replay) {
			ctx, team := r.Context(), r.asTeam("billing")
			viewer, err := r.as(access.Grant{Permissions: []access.Permission{access.View}}).Operation(ctx, r.op.ID)
			r.ok(err)
			r.equal("a viewer's commands", viewer.Commands, []string{})
			r.refused("another team", errOf(r.asTeam("payroll").Control(ctx, r.op.ID, "pause", Terms{})), NotFound)
			op, err := team.Control(ctx, r.op.ID, "pause", Terms{})
			r.ok(err)
			r.equal(name, []any{op.Commands, describeMessages(op), op.Description}, []any{c.commands, c.messages, c.about})
			r.equal("its audit trail", r.trail(team, AuditQuery{Fold: true}), []string{"anna pause-operation", "anna start-operation"})
			r.equal("another team's", r.trail(r.asTeam("payroll"), AuditQuery{}), []string{})
			if len(c.commands) == 0 {
				r.refused("resuming the others' errors", errOf(team.Control(ctx, r.op.ID, "resume", Terms{})), Forbidden)
				r.refused("their items", errOf(team.Items(ctx, r.op.ID, "done", Paging{})), Forbidden)
			}
		})
	}
}
