package operator

import (
	"testing"
	"time"

	"github.com/google/uuid"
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
		"a typo": {Service: new("biling")}, "too long": {For: "31d"},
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
