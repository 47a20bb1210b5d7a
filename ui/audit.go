package ui

import (
	"net/http"
	"strings"
	"time"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
)

// audit shows an operation as one entry, until it is opened. A bad filter is shown beside its form.
func (v *visit) audit() error {
	fold := v.Query.Get("operation") == "" && !v.Query.Has("unfolded")
	page, err := v.Operator.Audit(v.ctx(), web.AuditQuery(v.Query, fold), v.paging())
	facets, errFacets := v.Operator.Facets(v.ctx())
	d := data{"Facets": facets}
	if operator.Is(err, operator.Invalid) {
		d["Alert"] = err.Error()
		return v.render(http.StatusBadRequest, "audit", "Audit trail", d)
	}
	d["Page"] = page
	return v.show("audit", "Audit trail", d, err, errFacets)
}

// auditRow stands for entries in a row that differ only in their time. It has the latest.
type auditRow struct {
	operator.AuditEntry
	Times int
}

// auditRows keeps repeated looks at one message from pushing actions out of sight.
func auditRows(entries []operator.AuditEntry) (rows []auditRow) {
	for _, e := range entries {
		if n := len(rows); n > 0 {
			repeated, last := e, &rows[n-1]
			repeated.ID, repeated.At = last.ID, last.At
			if repeated == last.AuditEntry && last.At.Sub(e.At) < 10*time.Minute {
				last.Times++
				continue
			}
		}
		rows = append(rows, auditRow{e, 1})
	}
	return rows
}

// Letter returns the id of the dead letter that the entry is about, if any.
func (r auditRow) Letter() string {
	if strings.HasSuffix(string(r.Action), "dead-letter") && !strings.Contains(r.Detail, " ") {
		return r.Detail
	}
	return ""
}
