package ui

import (
	"cmp"
	"errors"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/internal/web"
)

func (v *visit) error() error {
	e, err := v.Operator.Error(v.ctx(), web.ID(v.c))
	d := data{"Error": e}
	// A look at the message is audited, so a refresh keeps the one that the page has.
	if err == nil && !e.Incomplete && !v.fromScript() {
		var view messageView
		view.Message, err = v.Operator.Message(v.ctx(), e.ID)
		d["Message"] = view
	}
	if err == nil && e.OvertakenBy > 0 && !v.fromScript() {
		var newer operator.Newer
		newer, err = v.Operator.Newer(v.ctx(), e.ID)
		if refusal, refused := errors.AsType[*operator.Refusal](err); refused {
			d["NoNewer"], err = v.Operator.Explain(refusal), nil
		} else {
			d["Newer"], d["NewerPanes"] = newer, messageView{newer.Message}.Panes()
		}
	}
	return v.show("error", cmp.Or(text.Title(e.Message), e.Code, "Error"), d, err)
}

func (v *visit) act() error {
	effect, err := v.Operator.Act(v.ctx(), errorstate.Action(v.c.Param("action")), web.ID(v.c), v.form.Get("reason"))
	return v.goTo("/errors/"+effect.ErrorID.String(), err)
}

func (v *visit) preflight() error {
	preflight, err := v.Operator.Preflight(v.ctx(), web.ID(v.c))
	return v.show("preflight", "What a resend would do", data{"Preflight": preflight, "ID": web.ID(v.c)}, err)
}
