package ui

import (
	"net/http"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
)

// audit shows an operation as one entry, until it is opened. A bad filter is shown beside its form.
func (v *visit) audit() error {
	page, err := v.Operator.Audit(v.ctx(), web.AuditQuery(v.Query, v.Query.Get("operation") == ""), v.paging())
	facets, errFacets := v.Operator.Facets(v.ctx())
	d := data{"Facets": facets}
	if operator.Is(err, operator.Invalid) {
		d["Alert"] = err.Error()
		return v.render(http.StatusBadRequest, "audit", "Audit trail", d)
	}
	d["Page"] = page
	return v.show("audit", "Audit trail", d, err, errFacets)
}
