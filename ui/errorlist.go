package ui

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
)

func (v *visit) errorList() error {
	facets, errFacets := v.Operator.Facets(v.ctx())
	d := data{"Facets": facets}
	status, err := v.list(d, nil)
	if err := cmp.Or(err, errFacets); err != nil {
		return err
	}
	return v.render(status, "errors", "Errors", d)
}

// list adds the errors that match the URL and the fixed conditions. A bad filter is shown beside its form.
func (v *visit) list(d data, fixed url.Values) (status int, _ error) {
	filter := maps.Clone(v.Query)
	maps.DeleteFunc(filter, func(name string, values []string) bool { return name == "window" || strings.Join(values, "") == "" })
	maps.Copy(filter, fixed)
	sort, paging := web.Take(filter, "sort"), web.Paging(filter)
	earlier := earlierMatches{filter["found"], web.Take(filter, "found-all") != ""}
	filter.Del("found")
	if web.Take(filter, "texts") == "" {
		filter = v.preferIdentifier(filter, d)
	}
	// A new search stays within the states that were shown, unless it asks for a history.
	states := cmp.Or(web.Take(filter, "within"), "unresolved")
	if slices.ContainsFunc(operator.Parameters(), func(p operator.Parameter) bool { return p.History && filter.Has(p.Name) }) {
		states = "all"
	}
	if !filter.Has("state") {
		filter.Set("state", states)
	}
	d["Filter"] = filter
	page, err := v.Operator.Errors(v.ctx(), filter, sort, paging)
	if err == nil {
		page, err = v.withEarlier(page, earlier, sort)
	}
	if operator.Is(err, operator.Invalid) {
		d["Alert"] = err.Error()
		return http.StatusBadRequest, nil
	}
	d["Page"] = page
	if page.CutShort {
		d["SearchOn"] = v.searchOn(page, earlier.all || paging.Cursor == "")
	}
	if page.Unsearched > 0 {
		d["Alert"] = plural(page.Unsearched, "message") + " could not be decoded for this search. Matches may be missing."
	}
	return http.StatusOK, err
}

// preferIdentifier takes the words in the search box as a key or an id, if an error in any state has that.
// Identifiers are indexed, while a search in the texts reads every error.
func (v *visit) preferIdentifier(filter url.Values, d data) url.Values {
	if len(filter["q"]) != 1 || filter.Has("identifier") {
		return filter
	}
	anywhere := url.Values{"identifier": filter["q"]}
	page, err := v.Operator.Errors(v.ctx(), anywhere, "", operator.Paging{Limit: "1"})
	d["Identified"], d["NotIdentified"] = page.Total, err == nil && page.Total == 0
	if err != nil || page.Total == 0 {
		return filter
	}
	return changed(filter, "q", "", "identifier", filter.Get("q"))
}

// earlierMatches are what a search had found when it ran out of time.
type earlierMatches struct {
	ids []string
	// all means that no page came before them.
	all bool
}

// withEarlier puts the earlier matches before those that the search found when it went on.
func (v *visit) withEarlier(page operator.ErrorPage, earlier earlierMatches, sort string) (_ operator.ErrorPage, err error) {
	if len(earlier.ids) > 0 {
		var before operator.ErrorPage
		all := operator.Paging{Limit: strconv.Itoa(len(earlier.ids))}
		before, err = v.Operator.Errors(v.ctx(), url.Values{"id": earlier.ids}, sort, all)
		page.Errors = slices.Concat(before.Errors, page.Errors)
		page.Total = max(page.Total, len(page.Errors))
	}
	if earlier.all && page.Next == "" {
		page.Total, page.TotalIsFloor = len(page.Errors), false
	}
	return page, err
}

// searchOn returns the query that continues a search and keeps its matches. Once those fill a page, it leads to the next page.
func (v *visit) searchOn(page operator.ErrorPage, fromStart bool) url.Values {
	query := v.Restart("cursor", page.Next)
	if len(page.Errors) >= operator.DefaultPage {
		return query
	}
	for _, e := range page.Errors {
		query.Add("found", e.ID.String())
	}
	if fromStart {
		query.Set("found-all", "true")
	}
	return query
}

// selection returns the filter for the errors that are ticked, and the URL's if all that match are chosen or none is.
func (v *visit) selection() (filter url.Values, chosen bool) {
	if v.form.Get("all") == "" && strings.TrimSpace(strings.Join(v.form["id"], "")) != "" {
		return url.Values{"id": v.form["id"]}, true
	}
	return v.Query, v.form.Get("all") != ""
}

func (v *visit) export() error {
	filter, _ := v.selection()
	return web.Export(v.c, v.Operator, changed(filter, "format", v.form.Get("format"), "sort", cmp.Or(v.form.Get("sort"), "-failedAt")))
}
