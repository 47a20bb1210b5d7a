package operator

import (
	"testing"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
)

func TestPauses(t *testing.T) {
	f := newFixture(t)
	ctx, team := t.Context(), f.asTeam("billing")
	e := f.add()
	f.add(ofService("mail"))
	pause := func(o Operator, r PauseRequest) error {
		r.Reason = "deploying"
		return errOf(o.Pause(ctx, r))
	}
	paused := func(o Operator) []string {
		holds, err := o.Holds(ctx)
		f.ok(err)
		return mapped(holds.Pauses, func(pause Pause) string { return pause.Service })
	}
	f.refused("all services, by a team", pause(team, PauseRequest{}), Forbidden)
	f.refused("no reason", errOf(f.admin.Pause(ctx, PauseRequest{})), Invalid)
	for what, r := range map[string]PauseRequest{
		"a blank service": {Service: new(" ")}, "a zero id": {GroupID: new(uuid.Nil)},
		"too long": {For: "31d"},
	} {
		f.refused(what, pause(f.admin, r), Invalid)
	}
	f.ok(pause(f.admin, PauseRequest{Service: new(" Mail "), For: "2h"}))
	f.ok(pause(team, PauseRequest{GroupID: &e.GroupID}))
	f.equal("paused", paused(f.admin), []string{"mail", "billing"})
	f.equal("as the team sees it", paused(team), []string{"billing"})
	f.now = f.now.Add(time.Hour)
	f.equal("an hour later", paused(f.admin), []string{"mail"})
	all, err := f.admin.Pause(ctx, PauseRequest{Reason: "maintenance"})
	f.ok(err)
	f.equal("a pause of all, as the team sees it", paused(team), []string{""})
	f.refused("its end, by the team", team.EndPause(ctx, all.ID), Forbidden)
	f.ok(f.admin.EndPause(ctx, all.ID))
	f.refused("its second end", f.admin.EndPause(ctx, all.ID), NotFound)
}

func TestAServiceWithoutErrorsCanBePausedTwice(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	long, err := f.admin.Pause(ctx, PauseRequest{Service: new("Billing"), Reason: "migration", For: "2d"})
	f.ok(err)
	short, err := f.asTeam("billing").Pause(ctx, PauseRequest{Service: new("BILLING"), Reason: "deploying"})
	f.ok(err)
	f.refused("another team's", errOf(f.asTeam("mail").Pause(ctx, PauseRequest{Service: new("billing"), Reason: "r"})), Forbidden)
	holds, err := f.admin.Holds(ctx)
	f.ok(err)
	f.equal("before any error", []any{len(holds.Pauses), holds.UnknownServices}, []any{2, []string{"Billing", "billing"}})
	e := f.add(inState(es.TemporaryRetryPending))
	f.ok(f.admin.EndPause(ctx, short.ID))
	holds, err = f.asTeam("billing").Holds(ctx)
	f.ok(err)
	f.equal("after one has ended", holds.Of(e.GroupID, "billing").Pauses, []Pause{long})
	f.equal("unknown", holds.UnknownServices, []string(nil))
}
