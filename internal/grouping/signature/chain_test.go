package signature

import (
	"fmt"
	"testing"
)

func TestACallersWrapperSaysNothingIfTheFunctionIsAtFault(t *testing.T) {
	const (
		jvm    = "java.lang.ArithmeticException: by zero\n\tat a.Fees.quote(F.java:1)\n"
		dotnet = "System.OverflowException: by zero\n   at A.Fees.Quote()\n"
		ruby   = "/a.rb:1:in `/': by zero (ZeroDivisionError)\n\tfrom /a.rb:1:in `quote'\n"
		python = "Traceback (most recent call last):\n  File \"/a.py\", line 1, in quote\n    a / b\nZeroDivisionError: by zero\n"
		cause  = "\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n"
		guard  = "x.Invalid: by zero\n\tat a.Fees.require(F.java:1)\n"
	)
	for same, pairs := range map[bool][][2]string{true: {
		{jvm, "x.Failure: no price\n\tat a.Shop.amend(S.java:1)\nCaused by: " + jvm},
		{dotnet, "A.Failure: no price\n ---> " + dotnet + "   --- End of inner exception stack trace ---\n   at A.Shop.Amend()"},
		{ruby, "/a.rb:9:in `rescue in amend': no price (Shop::Failure)\n" + ruby},
		{python, python + cause + "  File \"/a.py\", line 9, in amend\n    raise Failure() from e\nshop.Failure: no price"},
	}, false: {
		{jvm, "java.lang.NullPointerException: no price\n\tat a.Shop.amend(S.java:1)\nCaused by: " + jvm},
		{jvm, "x.Failure: no price\n\tat a.Fees.quote(F.java:2)\nCaused by: " + jvm},
		{guard, "x.Failure: no price\n\tat a.Shop.amend(S.java:1)\nCaused by: " + guard},
	}} {
		for _, pair := range pairs {
			if isOneProblem(Of("by zero", pair[0]), Of("no price", pair[1])) != same {
				t.Errorf("%q: want one problem: %t", pair[1], same)
			}
		}
	}
}

func TestAnAggregateOfLikeErrorsIsOneOfThem(t *testing.T) {
	const failure = "A.Failure: no stock for %s\n   at A.Shop.Book()\n"
	of := func(second string) Signature {
		return Of("Errors occurred. (…)", "System.AggregateException: Errors occurred. (…)\n ---> "+fmt.Sprintf(failure, "7")+
			" ---> (Inner Exception #1) "+second)
	}
	alone := Of("no stock for 7", fmt.Sprintf(failure, "7"))
	if !isOneProblem(alone, of(fmt.Sprintf(failure, "Thun"))) || isOneProblem(alone, of("A.Failure: timed out\n   at A.Shop.Book()")) {
		t.Error("only like errors are one")
	}
}

func TestWhatTellsRootCausesApart(t *testing.T) {
	const wrapper = "Error: not placed\n    at place (/a.js:1:1) {\n  [cause]: "
	for form, causes := range map[string][2]string{
		"a name that is no class": {"error: value out of range", "error: duplicate key"},
		"a later line":            {"ValidationError: 1 error\nzip\n  Field required", "ValidationError: 1 error\nage\n  Field required"},
	} {
		if isOneProblem(Of("not placed", wrapper+causes[0]), Of("not placed", wrapper+causes[1])) {
			t.Errorf("%s hides the cause", form)
		}
	}
}

func TestWordingsThatDependOnTheData(t *testing.T) {
	of := func(class, message string) Signature {
		return Of(message, class+": "+message+"\n    at consume (/a.js:1:1)")
	}
	cut := of("SyntaxError", "Unexpected end of JSON input")
	if !isOneProblem(cut, of("SyntaxError", "Unterminated string in JSON at position 7")) {
		t.Error("the place of the damage counts")
	}
	if isOneProblem(cut, of("SyntaxError", `Unexpected token '<', "<html>" is not valid JSON`)) {
		t.Error("a web page is taken for damaged JSON")
	}
	if !isOneProblem(of("TypeError", "Cannot read properties of null"), of("TypeError", "Cannot read properties of undefined")) {
		t.Error("null is not undefined")
	}
}
