package ui

import (
	"github.com/google/uuid"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
)

func (v *visit) preflight() error {
	preflight, err := v.Operator.Preflight(v.ctx(), web.ID(v.c))
	return v.show("preflight", "What a resend would do", data{"Preflight": preflight, "ID": web.ID(v.c)}, err)
}

func (v *visit) holds() error {
	holds, errHolds := v.Operator.Holds(v.ctx())
	facets, errFacets := v.Operator.Facets(v.ctx())
	return v.show("holds", "Holds and pauses", data{"Holds": holds, "Facets": facets}, errHolds, errFacets)
}

func (v *visit) pause() error {
	request, back := operator.PauseRequest{Reason: v.form.Get("reason"), For: v.form.Get("for")}, "/holds"
	if service := v.form.Get("service"); service != "" { // the choice "All services" has no value
		request.Service = &service
	}
	if v.form.Has("group") {
		id, err := uuid.Parse(v.form.Get("group"))
		if err != nil {
			return operator.Refuse(operator.Invalid, "The problem is not an id.")
		}
		request.GroupID, back = &id, "/groups/"+id.String()
	}
	if _, err := v.Operator.Pause(v.ctx(), request); err != nil {
		return err
	}
	return v.redirect(back)
}

func (v *visit) endPause() error {
	if err := v.Operator.EndPause(v.ctx(), web.ID(v.c)); err != nil {
		return err
	}
	return v.redirect("/holds")
}

func (v *visit) endHold() error {
	if err := v.Operator.EndHold(v.ctx(), web.ID(v.c)); err != nil {
		return err
	}
	return v.redirect("/groups/" + web.ID(v.c).String())
}
