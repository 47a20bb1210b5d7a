package operator

import (
	"strings"
	"testing"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	p "github.com/ehs/ehs/persistence"
)

func newTeamFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.backend.Teams = Teams{Names: []string{"Pay", "idle", "care"}, Of: func(service string) string {
		return map[string]string{"billing": "Pay", "tax": "Pay", "mail": "care"}[strings.ToLower(service)]
	}}
	f.add()
	f.add(ofService("tax"), inState(es.TemporaryRetryPending))
	f.add(ofService("mail"))
	f.add(ofService("stock"))
	return f
}

func TestATeamsProblemsCountsAndChartAgree(t *testing.T) {
	f := newTeamFixture(t)
	for _, c := range []struct {
		who            Operator
		team, want     string
		open, retrying int64
	}{
		{f.admin, " pAY ", "billing/Pay tax/Pay", 1, 1},
		{f.admin, "care", "mail/care", 1, 0},
		{f.admin, "idle", "", 0, 0},
		{f.admin, " ", "billing/Pay mail/care stock/ tax/Pay", 3, 1},
		{f.asTeam("tax"), "pay", "tax/Pay", 0, 1},
		{f.asTeam("tax"), "care", "", 0, 0},
	} {
		page, err := c.who.Groups(t.Context(), GroupQuery{Team: c.team, Sort: "service"}, Paging{})
		f.ok(err)
		owners := mapped(page.Groups, func(g Group) string { return g.Service + "/" + g.Team })
		f.equal(c.team+": problems", strings.Join(owners, " "), c.want)
		v, err := c.who.Overview(t.Context(), "", c.team)
		f.ok(err)
		f.equal(c.team+": counts", []int64{v.Open, v.Retrying}, []int64{c.open, c.retrying})
		f.equal(c.team+": the chart", v.Failures.Counts[steps-1], c.open+c.retrying)
		if v.Team != nil {
			f.equal(c.team+": services", v.Team.Services, mapped(page.Groups, func(g Group) string { return g.Service }))
		}
	}
	page, err := f.admin.Groups(t.Context(), GroupQuery{Team: "pay", Service: "mail"}, Paging{})
	f.ok(err)
	f.equal("another team's service", page.Total, 0)
}

func TestATeamsOverviewHasOnlyItsPausesAndOperations(t *testing.T) {
	f := newTeamFixture(t)
	for _, service := range []*string{new("billing"), new("mail"), nil} {
		f.ok(errOf(f.admin.Pause(t.Context(), PauseRequest{Service: service, Reason: "a move"})))
	}
	for _, service := range []string{"billing", "mail"} {
		op := f.draft(f.admin, es.ActionClose, "service="+service)
		stored, err := f.backend.loadOperation(t.Context(), op.ID)
		f.ok(err)
		stored.State, stored.ByService = es.OperationPaused, map[string]int{service: 1}
		f.ok(errOf(f.backend.Store.SaveOperation(t.Context(), p.OperationChange{Operation: stored})))
	}
	v, err := f.admin.Overview(t.Context(), "", "care")
	f.ok(err)
	f.equal("pauses", mapped(v.Holds.Pauses, func(pause Pause) string { return pause.Service }), []string{"mail", ""})
	f.equal("operations", mapped(v.Operations, func(op Operation) string { return op.Description }), []string{"service mail"})
}

func TestAnUnknownTeamIsRefusedWithThoseToChooseFrom(t *testing.T) {
	f := newTeamFixture(t)
	_, err := f.admin.Overview(t.Context(), "", "pya")
	f.refused("the overview", err, Invalid)
	f.says("the overview", err, `"pya" is no team. There are: care, idle, Pay.`)
	f.says("problems", errOf(f.asTeam("tax").Groups(t.Context(), GroupQuery{Team: "pya"}, Paging{})), "There are: Pay.")
	f.refused("without the permission", errOf(f.asAllBut(access.View).Overview(t.Context(), "", "pya")), Forbidden)
	f.backend.Teams = Teams{}
	f.says("without teams", errOf(f.admin.Overview(t.Context(), "", "pay")), "EHS_SERVICES")
}
