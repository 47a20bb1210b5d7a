package ui

import (
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
)

func (v *visit) rules() error {
	list, err := v.Operator.Rules(v.ctx())
	return v.show("rules", "Rules", data{"Rules": list.Rules}, err)
}

func (v *visit) createRule() (err error) {
	request := operator.RuleRequest{Action: v.form.Get("action"), Reason: v.form.Get("reason"), For: v.form.Get("for")}
	request.Limit, err = v.number("limit")
	if err == nil {
		_, err = v.Operator.CreateRule(v.ctx(), web.ID(v.c), request)
	}
	return v.goTo("/groups/"+web.ID(v.c).String(), err)
}

func (v *visit) endRule() error {
	return v.goTo("/rules", v.Operator.EndRule(v.ctx(), web.ID(v.c)))
}
