package ui

import (
	"github.com/google/uuid"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
)

func (v *visit) holds() error {
	holds, errHolds := v.Operator.Holds(v.ctx())
	facets, errFacets := v.Operator.Facets(v.ctx())
	return v.show("holds", "Holds and pauses", data{"Holds": holds, "Facets": facets}, errHolds, errFacets)
}

func (v *visit) pause() error {
	request, back := operator.PauseRequest{Reason: v.form.Get("reason"), For: v.form.Get("for")}, "/holds"
	if service := v.form.Get("service"); service != "" { // an empty field stands for all services
		request.Service = &service
	}
	if v.form.Has("group") {
		id, err := uuid.Parse(v.form.Get("group"))
		if err != nil {
			return operator.Refuse(operator.Invalid, "The problem is not an id.")
		}
		request.GroupID, back = &id, "/groups/"+id.String()
	}
	_, err := v.Operator.Pause(v.ctx(), request)
	return v.goTo(back, err)
}

func (v *visit) endPause() error { return v.goTo("/holds", v.Operator.EndPause(v.ctx(), web.ID(v.c))) }

func (v *visit) endHold() error {
	return v.goTo("/groups/"+web.ID(v.c).String(), v.Operator.EndHold(v.ctx(), web.ID(v.c)))
}
