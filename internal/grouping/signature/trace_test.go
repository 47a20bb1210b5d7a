package signature

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func isOneProblem(a, b Signature) bool {
	return a.Site == b.Site && slices.Equal(a.Template, b.Template) && a.Callers.Agree(b.Callers) && b.Callers.Agree(a.Callers)
}

func TestCallersAgreeUnlessTheirWaysFork(t *testing.T) {
	via := func(callers string) Signature {
		frames := strings.ReplaceAll(callers, " ", "(S.java:1)\n\tat a.Shop.")
		return Of("status 503", "\tat a.Http.check(H.java:1)\n\tat a.Shop."+frames+"(S.java:1)")
	}
	for _, test := range []struct {
		one, other string
		same       bool
	}{
		{"charge main", "charge traced main", true}, {"charge loop main", "charge traced loop", true},
		{"post label ship main", "post ship main", false},
		{"charge main", "ship main", false}, {"charge traced main", "ship main", false}, {"post charge", "post ship", false},
	} {
		if isOneProblem(via(test.one), via(test.other)) != test.same {
			t.Errorf("%+v", test)
		}
	}
}

func TestCallersCountUnlessTheFunctionIsAtFault(t *testing.T) {
	const (
		jvm    = "\n\tat a.Shop.%s(S.java:1)"
		python = "Traceback (most recent call last):\n  File \"/a.py\", line 1, in %s\n    f()\n  File \"/a.py\", line 2, in due\n    "
	)
	for same, formats := range map[bool][]string{true: {
		"java.lang.NullPointerException\n\tat a.Order.due(O.java:1)" + jvm,
		"java.time.DateTimeException: bad\n\tat java.time.Month.of(M.java:1)\n\tat a.Order.due(O.java:1)" + jvm,
		"RangeError: bad\n    at Date.toISOString (<anonymous>)\n    at due (/a.js:1:1)\n    at %s (/a.js:2:1)",
		"panic: runtime error: index out of range\nmain.due()\n\t/a.go:1\nmain.%s()\n\t/a.go:2",
		"/a.rb:1:in `iso8601': bad (Date::Error)\n\tfrom /a.rb:1:in `due'\n\tfrom /a.rb:2:in `%s'",
		"org.postgresql.util.PSQLException: it violates a constraint\n\tat org.postgresql.A.b(A.java:1)\n\tat a.Order.book(O.java:1)" + jvm,
		python + "return int(s)\nValueError: bad",
	}, false: {
		"java.lang.IllegalStateException: bad\n\tat a.Order.positive(O.java:1)" + jvm,
		"java.lang.NullPointerException\n\tat java.util.Objects.requireNonNull(O.java:1)\n\tat a.Order.require(O.java:1)" + jvm,
		"java.lang.NullPointerException\n\tat a.StringUtils.shorten(O.java:1)" + jvm,
		"java.net.ConnectException: refused\n\tat java.net.Socket.connect(S.java:1)\n\tat a.Gateway.exchange(G.java:1)" + jvm,
		"AxiosError: status code 503\n    at settle (/node_modules/a.js:1:1)\n    at api (/a.js:1:1)\n    at %s (/a.js:2:1)",
		"panic: runtime error: index out of range\nmain.must[...]()\n\t/a.go:1\nmain.%s()\n\t/a.go:2",
		"TypeError: bad\n    at /a.js:1:1\n    at %s (/a.js:2:1)",
		"TypeError: fetch failed\n    at api (/a.js:1:1)\n    at %s (/a.js:2:1)",
		python + "raise ValueError(s)\nValueError: bad",
	}} {
		for _, format := range formats {
			from := func(caller string) Signature {
				trace := fmt.Sprintf(format, caller)
				return Of(strings.Split(trace, "\n")[0], trace)
			}
			if isOneProblem(from("charge"), from("ship")) != same {
				t.Errorf("%q: want one problem: %t", format, same)
			}
		}
	}
}

func TestAWrapperAndTheNumberOfItsErrorsSayNothing(t *testing.T) {
	const (
		failure   = "x.Failure: no stock\n\t\tat a.Shop.book(S.java:1)\n"
		future    = "java.util.concurrent.CompletionException: x.Failure: no stock\nCaused by: "
		composite = "reactor.core.Exceptions$CompositeException: Multiple exceptions\n\tSuppressed: java.lang.Exception: #block\n"
		goFailure = "no stock\n    main.book()\n    \t/a.go:1\n    main.main()\n    \t/a.go:2\n"
	)
	several := func(failure string, n int) Signature {
		return Of("Multiple exceptions", composite+strings.Repeat("\tSuppressed: "+failure, n))
	}
	alone := Of("no stock", failure)
	for form, pair := range map[string][2]Signature{
		"a future":    {alone, Of("x.Failure: no stock", future+failure)},
		"a composite": {alone, several(failure, 9)},
		"Go's multierr": {Of("no stock", strings.ReplaceAll(goFailure, "    ", "")),
			Of("no stock; no stock", "the following errors occurred:\n"+strings.Repeat(" -  "+goFailure, 9))},
	} {
		if !isOneProblem(pair[0], pair[1]) {
			t.Errorf("%s makes another problem", form)
		}
	}
	if isOneProblem(several(failure, 2), several("x.Other: no price\n", 2)) {
		t.Error("a composite hides its errors")
	}
}

func TestWhatACancellationInterruptedSaysNothing(t *testing.T) {
	of := func(cause string) Signature {
		return Of("late", "System.Threading.Tasks.TaskCanceledException: late\n ---> "+cause+"\n   at Shop.Bank.Pay()")
	}
	if !isOneProblem(of("System.IO.IOException: Unable to read"), of("System.Net.Http.HttpIOException: It ended")) {
		t.Error("it counts")
	}
}
