package web

import (
	"net/url"

	"github.com/ehs/ehs/internal/operator"
)

// GroupQuery returns the parameters that choose and order problems.
func GroupQuery(values url.Values) operator.GroupQuery {
	return operator.GroupQuery{
		State: values.Get("state"), Service: values.Get("service"), Team: values.Get("team"), Mark: values.Get("mark"),
		Sort: values.Get("sort"), Window: values.Get("window"),
	}
}

// AuditQuery returns the parameters that choose audit entries.
func AuditQuery(values url.Values, fold bool) operator.AuditQuery {
	return operator.AuditQuery{
		User: values.Get("user"), Action: values.Get("action"), Service: values.Get("service"), Message: values.Get("message"),
		From: values.Get("from"), To: values.Get("to"), Operation: values.Get("operation"), Fold: fold,
	}
}
