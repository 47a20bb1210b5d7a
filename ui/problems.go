package ui

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
)

func (v *visit) overview() error {
	o, d := v.Operator, data{}
	var errOverview, errGroups, errFacets error
	if o.Has(access.ViewGroups) {
		paging := v.paging()
		paging.Limit = cmp.Or(paging.Limit, "10") // a short list keeps the chart and the health checks in view
		d["Page"], errGroups = o.Groups(v.ctx(), web.GroupQuery(v.Query), paging)
	}
	if o.Has(access.View) || len(d) == 0 {
		var overview operator.Overview
		overview, errOverview = o.Overview(v.ctx(), v.Query.Get("window"), v.Query.Get("team"))
		d["Overview"], d["Scope"] = overview, scopeOf(overview.Team)
		if overview.Team != nil {
			d["Facets"] = operator.Facets{Services: overview.Team.Services}
		} else {
			d["Facets"], errFacets = o.Facets(v.ctx())
		}
	}
	title, teams := "Overview", o.TeamNames()
	d["Teams"], d["Team"] = teams, ""
	if i := slices.IndexFunc(teams, func(team string) bool { return strings.EqualFold(team, operator.Trim(v.Query.Get("team"))) }); i >= 0 {
		title, d["Team"] = "Overview of "+teams[i], teams[i]
	}
	return v.show("overview", title, d, errOverview, errGroups, errFacets)
}

// scopeOf returns the filter for the errors that an overview counts, or nil if no filter can say that there are none.
func scopeOf(team *operator.Team) *url.Values {
	switch {
	case team == nil:
		return &url.Values{}
	case len(team.Services) == 0:
		return nil
	}
	return &url.Values{"service": team.Services}
}

func (v *visit) group() error {
	group, err := v.Operator.Group(v.ctx(), web.ID(v.c), v.Query.Get("window"))
	if err == nil && group.ID != web.ID(v.c) { // it was merged
		return v.redirect("/groups/" + group.ID.String())
	}
	d := data{"Group": group}
	if err == nil && v.Operator.May(access.View, group.Service) {
		var holds operator.Holds
		holds, err = v.Operator.Holds(v.ctx())
		if err == nil {
			d["Holds"] = holds.Of(group.ID, group.Service)
			_, err = v.list(d, url.Values{"group": {group.ID.String()}})
		}
	}
	return v.show("group", cmp.Or(group.Title, group.Code, "Problem"), d, err)
}

// editGroup saves only the fields that were changed, so that it cannot undo a colleague's change to the other.
func (v *visit) editGroup() error {
	ifChanged := func(name string) *string {
		if !v.form.Has(name) || v.form.Has("was-"+name) && unixLines(v.form.Get(name)) == unixLines(v.form.Get("was-"+name)) {
			return nil
		}
		return new(v.form.Get(name))
	}
	id, edit := web.ID(v.c), operator.GroupEdit{Ticket: ifChanged("ticket"), Notes: ifChanged("notes")}
	if version, err := strconv.ParseInt(v.form.Get("version"), 10, 64); err == nil {
		edit.Version = &version
	}
	err := v.Operator.EditGroup(v.ctx(), id, edit)
	if operator.Is(err, operator.Conflict) {
		if saved, errLoad := v.Operator.EditedGroup(v.ctx(), id); errLoad == nil {
			return v.notice(http.StatusConflict, err.Error(), data{"Saved": saved})
		}
	}
	return v.goTo("/groups/"+id.String(), err)
}

func (v *visit) createTicket() error {
	return v.goTo("/groups/"+web.ID(v.c).String(), v.Operator.CreateTicket(v.ctx(), web.ID(v.c)))
}

// chooseGroups lists the problems that can be merged into this one.
func (v *visit) chooseGroups() error {
	group, err := v.Operator.Group(v.ctx(), web.ID(v.c), "")
	if err != nil {
		return err
	}
	query := web.GroupQuery(v.Query)
	query.Service = group.Service
	page, err := v.Operator.Groups(v.ctx(), query, v.paging())
	page.Groups = slices.DeleteFunc(page.Groups, func(g operator.Group) bool { return g.ID == group.ID || g.Service != group.Service })
	return v.show("merge", "Merge problems", data{"Group": group, "Page": page}, err)
}

func (v *visit) merge() error {
	var request operator.MergeRequest
	for _, typed := range v.form["id"] {
		id, _ := uuid.Parse(typed) // one that is no id is not found
		request.Groups = append(request.Groups, id)
	}
	return v.goTo("/groups/"+web.ID(v.c).String(), v.Operator.Merge(v.ctx(), web.ID(v.c), request))
}

func (v *visit) unmerge() error {
	return v.goTo("/groups/"+web.ID(v.c).String(), v.Operator.Unmerge(v.ctx(), web.ID(v.c)))
}
