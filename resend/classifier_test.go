package resend_test

import (
	"testing"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/resend"
)

func TestClassifier(t *testing.T) {
	e := errorstate.Error{Failure: errorstate.Failure{
		Service: "billing", Code: "java.net.ConnectException", Message: "ConnectException: refused",
		StackTrace: "com.shop.BankDown: Try Later\n\tat a.B.c(B.java:1)\nCaused by: java.net.ConnectException: refused\n",
	}}
	for rule, matches := range map[resend.Classification]bool{
		{Exception: "bankdown"}: true, {Exception: "java.net.*"}: true, {Code: "*ConnectException", Service: "Billing"}: true,
		{Text: "try later"}: true,
		{Exception: "Bank"}: false, {Text: "B.java"}: false, {Text: "refused", Service: "mail"}: false, {Topic: "orders"}: false,
	} {
		want := map[bool]errorstate.Temporality{true: errorstate.TemporalityTemporary, false: errorstate.TemporalityPermanent}[matches]
		if got := (resend.Classifier{rule, {Temporality: errorstate.TemporalityPermanent}}).Classify(e); got != want {
			t.Errorf("%+v: got %s", rule, got)
		}
	}
}
