package ui

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/input"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/internal/web"
)

func (v *visit) show(page, title string, d data, errs ...error) error {
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	return v.render(http.StatusOK, page, title, d)
}

func (v *visit) paging() operator.Paging { return web.Paging(maps.Clone(v.Query)) }

func (v *visit) overview() error {
	o, window, d := v.Operator, v.Query.Get("window"), data{}
	var errOverview, errGroups error
	if o.Has(access.ViewGroups) {
		paging := v.paging()
		paging.Limit = cmp.Or(paging.Limit, "10") // a short list keeps the chart and the health checks in view
		d["Groups"], errGroups = o.Groups(v.ctx(), v.Query.Get("state"), v.Query.Get("service"), window, paging)
	}
	if o.Has(access.View) || len(d) == 0 {
		d["Overview"], errOverview = o.Overview(v.ctx(), window)
	}
	return v.show("overview", "Overview", d, errOverview, errGroups)
}

// list adds the errors that match the URL and the fixed conditions. A bad filter is shown beside its form.
func (v *visit) list(d data, fixed url.Values) (status int, err error) {
	filter := maps.Clone(v.Query)
	filter.Del("window")
	texts := web.Take(filter, "texts") != ""
	maps.Copy(filter, fixed)
	if !filter.Has("state") {
		filter.Set("state", "unresolved")
	}
	sort, paging := web.Take(filter, "sort"), web.Paging(filter)
	maps.DeleteFunc(filter, func(_ string, values []string) bool { return strings.Join(values, "") == "" })
	// Identifiers are indexed, while a search in the texts reads every error.
	if len(filter["q"]) == 1 && !texts && !filter.Has("identifier") && !filter.Has("payload") {
		exact := changed(filter, "q", "", "identifier", filter.Get("q"))
		if page, err := v.Operator.Errors(v.ctx(), exact, sort, paging); err == nil && len(page.Errors) > 0 {
			d["Filter"], d["Page"], d["Identified"] = exact, page, true
			return http.StatusOK, nil
		}
	}
	d["Filter"] = filter
	page, err := v.Operator.Errors(v.ctx(), filter, sort, paging)
	if operator.Is(err, operator.Invalid) {
		d["Alert"] = err.Error()
		return http.StatusBadRequest, nil
	}
	d["Page"] = page
	if page.Unsearched > 0 {
		d["Alert"] = "The schema registry fails, so " + plural(page.Unsearched, "message") +
			" could not be decoded for this search. Matches may be missing."
	}
	return http.StatusOK, err
}

func (v *visit) errorList() error {
	facets, errFacets := v.Operator.Facets(v.ctx())
	d := data{"Facets": facets}
	status, err := v.list(d, nil)
	if err := cmp.Or(err, errFacets); err != nil {
		return err
	}
	return v.render(status, "errors", "Errors", d)
}

func (v *visit) group() error {
	group, err := v.Operator.Group(v.ctx(), web.ID(v.c), v.Query.Get("window"))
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

func (v *visit) editGroup() error {
	edit := operator.GroupEdit{Ticket: new(v.form.Get("ticket")), Notes: new(v.form.Get("notes"))}
	if version, err := strconv.ParseInt(v.form.Get("version"), 10, 64); err == nil {
		edit.Version = &version
	}
	if err := v.Operator.EditGroup(v.ctx(), web.ID(v.c), edit); err != nil {
		return err
	}
	return v.redirect("/groups/" + web.ID(v.c).String())
}

func (v *visit) error() error {
	e, err := v.Operator.Error(v.ctx(), web.ID(v.c))
	d := data{"Error": e}
	if err == nil && !e.Incomplete {
		var view messageView
		view.Message, err = v.Operator.Message(v.ctx(), e.ID)
		d["Message"] = view
	}
	return v.show("error", cmp.Or(text.Title(e.Message), e.Code, "Error"), d, err)
}

func (v *visit) act() error {
	effect, err := v.Operator.Act(v.ctx(), errorstate.Action(v.c.Param("action")), web.ID(v.c), v.form.Get("reason"))
	if err != nil {
		return err
	}
	return v.redirect("/errors/" + effect.ErrorID.String())
}

func (v *visit) operations() error {
	page, err := v.Operator.Operations(v.ctx(), v.paging())
	isDraft := func(op operator.Operation) bool { return op.State == errorstate.OperationUnconfirmed }
	page.Operations = slices.DeleteFunc(page.Operations, isDraft)
	return v.show("operations", "Operations", data{"Page": page}, err)
}

// prepare fixes the set of errors, for the operator to confirm: those ticked, or all that match the URL.
func (v *visit) prepare() error {
	action, err := operator.ActionNamed(errorstate.Action(v.form.Get("action")))
	if err != nil {
		return err
	}
	// The page that asks for confirmation says how many errors there are, so All is safe.
	request := operator.OperationRequest{Action: action.Name, Filter: v.Query, All: true}
	switch {
	case v.form.Get("all") == "" && strings.TrimSpace(strings.Join(v.form["id"], "")) == "":
		return operator.Refuse(operator.Invalid, "Select some errors first.")
	case v.form.Get("all") == "":
		request.Filter = url.Values{"id": v.form["id"]}
	case action.ReachesCopies:
		request.Filter.Del("state")
	}
	op, err := v.Operator.Prepare(v.ctx(), request)
	if err != nil {
		return err
	}
	return v.redirect("/operations/" + op.ID.String())
}

func (v *visit) operation() error {
	op, err := v.Operator.Operation(v.ctx(), web.ID(v.c))
	state := v.Query.Get("state")
	if state == "" && op.Failed == 0 {
		state = string(errorstate.ItemSkipped)
	}
	items, errItems := v.Operator.Items(v.ctx(), op.ID, state, v.paging())
	action, _ := operator.ActionNamed(op.Action) // an action from a newer release is shown without its notes
	d := data{"Operation": op, "Action": action, "Items": items}
	if op.State == errorstate.OperationUnconfirmed && action.Sends {
		d["Preflight"], err = v.Operator.OperationPreflight(v.ctx(), op.ID)
	}
	return v.show("operation", capital(op.Action)+" "+plural(op.Total, "error"), d, err, errItems)
}

func (v *visit) control() error {
	terms := operator.Terms{Reason: v.form.Get("reason")}
	terms.LeaveFailed = v.form.Has("leave-failed")
	if v.form.Has("rate") {
		terms.Guarded = new(!v.form.Has("unguarded"))
		rate, err := input.Count(cmp.Or(strings.TrimSpace(v.form.Get("rate")), "0"))
		if err != nil {
			return operator.Refuse(operator.Invalid, "The rate: %s.", text.Name(err.Error()))
		}
		terms.Rate = &rate
	}
	op, err := v.Operator.Control(v.ctx(), web.ID(v.c), v.c.Param("command"), terms)
	if err != nil {
		return err
	}
	return v.redirect("/operations/" + op.ID.String())
}

func (v *visit) deadLetters() error {
	page, err := v.Operator.DeadLetters(v.ctx(), v.paging())
	return v.show("deadletters", "Dead letters", data{"Page": page}, err)
}

func (v *visit) deadLetter() error {
	letter, err := v.Operator.DeadLetter(v.ctx(), v.c.Param("id"))
	return v.show("deadletter", "Dead letter "+letter.ID, data{"Letter": letter}, err)
}

func (v *visit) reactivate() error {
	selection := operator.LetterSelection{IDs: v.form["id"], Topic: v.form.Get("topic"), Service: v.form.Get("service")}
	if err := v.Operator.Reactivate(v.ctx(), selection); err != nil {
		return err
	}
	return v.redirect("/dead-letters")
}

func (v *visit) dismiss() error {
	if err := v.Operator.Dismiss(v.ctx(), operator.LetterSelection{IDs: v.form["id"]}); err != nil {
		return err
	}
	return v.redirect("/dead-letters")
}

func (v *visit) audit() error {
	page, err := v.Operator.Audit(v.ctx(), v.paging())
	return v.show("audit", "Audit trail", data{"Page": page}, err)
}
