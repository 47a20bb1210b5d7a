package operator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	p "github.com/ehs/ehs/persistence"
)

func TestATeamSeesOnlyItsService(t *testing.T) {
	f := newFixture(t)
	ctx, team := t.Context(), f.asTeam("billing")
	own, foreign := f.add(), f.add(ofService("mail"))
	f.equal("the list", f.list(team, ""), ids(own))
	f.equal("another service by name", f.list(team, "service=mail"), ids())
	services, err := team.Distinct(ctx, p.Service)
	f.ok(err)
	f.equal("the services", services, []string{"billing"})
	overview, err := team.Overview(ctx, "", "")
	f.ok(err)
	f.equal("open errors", overview.Open, int64(1))
	groups, err := team.Groups(ctx, GroupQuery{}, Paging{})
	f.ok(err)
	f.equal("the problems", mapped(groups.Groups, func(g Group) uuid.UUID { return g.ID }), []uuid.UUID{own.GroupID})
	guessed := []OpenGroup{{Group: es.Group{ID: foreign.GroupID}}}
	f.ok(team.LoadGroups(ctx, guessed))
	f.equal("another service's title", guessed[0].Title, "")
	for what, err := range map[string]error{
		"error": errOf(team.Error(ctx, foreign.ID)), "message": errOf(team.Message(ctx, foreign.ID)),
		"entry":   errOf(team.Entry(ctx, foreign.ID)),
		"problem": errOf(team.Group(ctx, foreign.GroupID, "")), "notes": team.EditGroup(ctx, foreign.GroupID, GroupEdit{Notes: new("n")}),
		"operation": errOf(team.Operation(ctx, f.draft(f.admin, es.ActionClose, "").ID)),
	} {
		f.refused("another service's "+what, err, NotFound)
	}
	f.refused("dead letters", errOf(team.DeadLetters(ctx, false, Paging{})), Forbidden)
	f.refused("intake", errOf(team.IntakeStatus(ctx)), Forbidden)
}

func TestReadingNeedsItsPermission(t *testing.T) {
	f := newFixture(t)
	ctx, e := t.Context(), f.add()
	noView, noGroups := f.asAllBut(access.View), f.asAllBut(access.ViewGroups)
	_, _, errEntries := noView.Entries(ctx, nil, Range{Limit: 1})
	for what, err := range map[string]error{
		"list": errOf(noView.Errors(ctx, nil, "", Paging{})), "entries": errEntries, "error": errOf(noView.Error(ctx, e.ID)),
		"export": noView.Export(ctx, nil, nil), "audit": errOf(noView.Audit(ctx, AuditQuery{}, Paging{})),
		"codes":    errOf(noView.Distinct(ctx, p.Code)),
		"problems": errOf(noGroups.Groups(ctx, GroupQuery{}, Paging{})), "open problems": errOf(noGroups.OpenGroups(ctx, nil)),
		"their texts": noGroups.LoadGroups(ctx, nil), "their codes": errOf(noGroups.DistinctInGroups(ctx, p.Code)),
	} {
		f.refused(what, err, Forbidden)
	}
}

// addSecrets stores an error with another masked word in each of its texts.
func (f *fixture) addSecrets() es.Error {
	e := f.add(func(e *es.Error) {
		e.Failure.Message, e.Failure.Description, e.Failure.StackTrace = "no secret-1", "see secret-2", "at secret-3"
		e.Event.Key, e.Event.ID, e.Event.Value, e.ClosingReason = []byte("secret-4"), "secret-5", []byte("for secret-6"), "by secret-7"
	})
	f.ok(f.admin.EditGroup(f.Context(), e.GroupID, GroupEdit{Ticket: new("secret-8"), Notes: new("ask secret-9")}))
	return e
}

func TestWhatIsMaskedIsNotShown(t *testing.T) {
	f := newFixture(t)
	ctx, e := t.Context(), f.addSecrets()
	for what, read := range map[string]func(Operator) (any, error){
		"list":    func(o Operator) (any, error) { return o.Errors(ctx, nil, "", Paging{}) },
		"error":   func(o Operator) (any, error) { return o.Error(ctx, e.ID) },
		"message": func(o Operator) (any, error) { return o.Message(ctx, e.ID) },
		"entry":   func(o Operator) (any, error) { return o.Entry(ctx, e.ID) },
		"problem": func(o Operator) (any, error) { return o.Group(ctx, e.GroupID, "") },
		"export": func(o Operator) (any, error) {
			var last Exported
			err := o.Export(ctx, nil, func(e Exported) error { last = e; return nil })
			return last, err
		},
	} {
		shows := func(o Operator) bool {
			shown, err := read(o)
			encoded, errJSON := json.Marshal(shown)
			f.ok(cmp.Or(err, errJSON))
			return strings.Contains(string(encoded), "secret-")
		}
		f.equal(what+", with and without unmask", []bool{shows(f.admin), shows(f.asAllBut(access.Unmask))}, []bool{true, false})
	}
}

func TestWhatIsMaskedIsNotFound(t *testing.T) {
	f := newFixture(t)
	e, masked := f.addSecrets(), f.asAllBut(access.Unmask)
	for _, query := range []string{
		"q=secret-1", "q=secret-2", "stack=secret-3", "identifier=secret-4", "identifier=secret-5", "q=secret-4",
		"payload=secret-6", "reason=secret-7", "ticket=secret-8", "q=no&Reason=secret-7",
	} {
		f.equal(query, f.list(f.admin, query), ids(e))
		f.equal(query+", with masks", f.list(masked, query), ids())
		f.equal(query+", in an operation", f.draft(masked, es.ActionClose, query).Total, 0)
	}
	// No declared filter makes these conditions.
	for _, c := range []p.Condition{p.Contains(p.Ticket, "secret"), p.Any(p.Is(p.Ticket, "secret-8")), p.From(p.Message, "no secret")} {
		for o, want := range map[*Operator]int64{&f.admin: 1, &masked: 0} {
			_, total, err := o.Entries(t.Context(), Filter{Where(c)}, Range{Limit: 1})
			f.ok(err)
			f.equal(fmt.Sprint(c), total, want)
		}
	}
	_, _, err := masked.Entries(t.Context(), nil, Range{OrderBy: p.Message, Limit: 1})
	f.refused("sorting by the message", err, Forbidden)
	f.refused("listing the messages", errOf(masked.Distinct(t.Context(), p.Message)), Forbidden)
	f.refused("counting by a message", errOf(masked.OpenGroups(t.Context(), Filter{Where(p.Contains(p.Message, "secret"))})), Invalid)
}
