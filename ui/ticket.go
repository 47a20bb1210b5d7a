package ui

import (
	"github.com/ehs/ehs/internal/web"
)

func (v *visit) createTicket() error {
	if err := v.Operator.CreateTicket(v.ctx(), web.ID(v.c)); err != nil {
		return err
	}
	return v.redirect("/groups/" + web.ID(v.c).String())
}
