package ui

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
)

func (p *pages) fail(c echo.Context, status int, detail string) error {
	// The form is parsed only after the checks of sign-in and origin, so another site cannot fill in the one below.
	v := &visit{pages: p, c: c, form: c.Request().PostForm}
	v.Operator, _ = c.Get("operator").(operator.Operator)
	return v.notice(status, detail, data{})
}

// notice says why a request failed. It offers a form again, with all that was typed into it.
func (v *visit) notice(status int, detail string, d data) error {
	title := cmp.Or(map[int]string{
		http.StatusBadRequest: "That cannot be done as asked", http.StatusUnauthorized: "Please sign in",
		http.StatusForbidden: "Not allowed", http.StatusNotFound: "Not found",
		http.StatusConflict: "That cannot be done now", http.StatusBadGateway: "The tracker failed",
	}[status], http.StatusText(status))
	d["Detail"] = detail
	if v.c.Request().Method == http.MethodPost {
		d["Fields"], d["Again"] = typedFields(v.form), v.c.Request().URL.RequestURI()
		switch section := v.Section(); {
		case section == "holds" || section == "rules" || section == "intake" || section == "dead-letters":
			d["Back"] = "/" + section
		case v.c.Param("id") != "":
			d["Back"] = "/" + section + "/" + web.ID(v.c).String()
		}
	}
	return v.render(status, "notice", title, d)
}

// field is one value of a form. It has a label if it was typed.
type field struct{ Name, Value, Label string }

// typedFields returns all of a form's fields, or none if nothing was typed.
func typedFields(form url.Values) (fields []field) {
	labels := map[string]string{
		"reason": "Reason", "ticket": "Ticket", "notes": "Notes", "topic": "Topic", "service": "Service", "for": "For", "rate": "Rate",
		"tolerance": "Tolerance", "value": "Value", "header-key": "Header name", "header-value": "Header value",
		"limit": "Limit", "what": "Path, text or header", "to": "Value or new path",
	}
	for _, name := range slices.Sorted(maps.Keys(form)) {
		for _, value := range form[name] {
			fields = append(fields, field{name, value, labels[name]})
		}
	}
	if !slices.ContainsFunc(fields, func(f field) bool { return f.Label != "" && f.Value != "" }) {
		return nil
	}
	return fields
}
