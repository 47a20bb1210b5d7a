package ui

import (
	"net/url"

	"github.com/ehs/ehs/internal/operator"
)

func (v *visit) deadLetters() error {
	page, err := v.Operator.DeadLetters(v.ctx(), true, v.paging())
	return v.show("deadletters", "Dead letters", data{"Page": page, "NoKafka": !v.Operator.HasKafka()}, err)
}

func (v *visit) deadLetter() error {
	load := v.Operator.DeadLetter
	if v.fromScript() { // a refresh keeps the content that the page has
		load = v.Operator.DeadLetterStatus
	}
	letter, err := load(v.ctx(), v.c.Param("id"))
	return v.show("deadletter", "Dead letter "+letter.ID, data{"Letter": letter}, err)
}

func (v *visit) reactivate() error {
	selection := operator.LetterSelection{
		IDs: v.form["id"], Topic: v.form.Get("topic"), Service: v.form.Get("service"), Again: v.form.Has("again"),
	}
	next := "/dead-letters"
	if len(selection.IDs) == 1 { // its page leads on to its error
		next += "/" + url.PathEscape(selection.IDs[0])
	}
	return v.goTo(next, v.Operator.Reactivate(v.ctx(), selection))
}

func (v *visit) dismiss() error {
	return v.goTo("/dead-letters", v.Operator.Dismiss(v.ctx(), operator.LetterSelection{IDs: v.form["id"]}))
}
