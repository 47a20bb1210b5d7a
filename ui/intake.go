package ui

import (
	"github.com/ehs/ehs/internal/web"
)

func (v *visit) intake() error {
	status, err := v.Operator.IntakeStatus(v.ctx())
	return v.show("intake", "Intake", data{"Status": status}, err)
}

func (v *visit) acknowledgeLoss() error {
	return v.goTo("/intake", v.Operator.AcknowledgeLoss(v.ctx(), web.ID(v.c)))
}
