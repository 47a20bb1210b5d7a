package ui

import (
	"cmp"
	"errors"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
)

func (v *visit) operations() error {
	page, err := v.Operator.Operations(v.ctx(), false, v.paging())
	return v.show("operations", "Operations", data{"Page": page}, err)
}

// prepare fixes the set of errors, for the operator to confirm.
func (v *visit) prepare() error {
	action, err := operator.ActionNamed(errorstate.Action(v.form.Get("action")))
	if err != nil {
		return err
	}
	filter, chosen := v.selection()
	if !chosen {
		return operator.Refuse(operator.Invalid, "Select some errors first.")
	}
	if action.ReachesCopies {
		filter.Del("state")
	}
	// The page that asks for confirmation says how many errors there are, so All is safe.
	op, err := v.Operator.Prepare(v.ctx(), operator.OperationRequest{Action: action.Name, Filter: filter, All: true})
	return v.goTo("/operations/"+op.ID.String(), err)
}

func (v *visit) operation() error {
	op, err := v.Operator.Operation(v.ctx(), web.ID(v.c))
	if err != nil {
		return err
	}
	action, _ := operator.ActionOf(op.Action) // an action from a newer release is shown without its notes
	d := data{"Operation": op, "Action": action}
	var errItems, errAudit error
	if !op.Partial {
		state := v.Query.Get("state")
		if state == "" && op.Failed == 0 {
			state = string(errorstate.ItemSkipped)
		}
		d["Page"], errItems = v.Operator.Items(v.ctx(), op.ID, state, v.paging())
	}
	d["Audit"], errAudit = v.Operator.Audit(v.ctx(), operator.AuditQuery{Operation: op.ID.String(), Fold: true}, operator.Paging{})
	undecided := op.State == errorstate.OperationUnconfirmed || op.State == errorstate.OperationProposed
	if undecided && action.Sends && !op.Partial {
		d["Preflight"], err = v.Operator.OperationPreflight(v.ctx(), op.ID)
	}
	var errPreview error
	if op.Action == errorstate.ActionEditAndResend && (undecided || v.Query.Has("preview")) && !v.fromScript() {
		errPreview = v.addPreview(op, d)
	}
	return v.show("operation", capital(verb(op.Action))+" "+plural(op.Total, "error"), d, err, errItems, errAudit, errPreview)
}

func (v *visit) addPreview(op operator.Operation, d data) error {
	preview, err := v.Operator.Preview(v.ctx(), op.ID)
	if refusal, refused := errors.AsType[*operator.Refusal](err); refused {
		d["NoPreview"] = v.Operator.Explain(refusal)
		return nil
	}
	d["Preview"], d["Steps"] = preview, repairRows(preview.Repair)
	return err
}

// verb returns an action as it stands in a sentence.
func verb(action errorstate.Action) string {
	return strings.ReplaceAll(string(action), "-", " ")
}

func (v *visit) control() error {
	terms := operator.Terms{Reason: v.form.Get("reason"), LeaveFailed: v.form.Has("leave-failed")}
	if v.form.Has("rate") {
		terms.Guarded, terms.IncludeOvertaken = new(!v.form.Has("unguarded")), new(v.form.Has("include-overtaken"))
	}
	var errRate, errTolerance error
	terms.Rate, errRate = v.number("rate")
	terms.Tolerance, errTolerance = v.number("tolerance")
	if err := cmp.Or(errRate, errTolerance); err != nil {
		return err
	}
	_, err := v.Operator.Control(v.ctx(), web.ID(v.c), v.c.Param("command"), terms)
	return v.goTo("/operations/"+web.ID(v.c).String(), err)
}
