package signature

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Each trace takes a function, and something that differs between runs or builds.
var traces = map[string]string{
	"a CGLIB proxy": "x.Failure: no\n\tat shop.Invoices$$EnhancerBySpringCGLIB$$%[2]x.%[1]s(<generated>)\n",
	"a JVM lambda, reflection and a JDK proxy": "x.Failure\n\tat app//shop.Billing.lambda$%[1]s$%[2]d(Billing.java:%[2]d)\n" +
		"\tat shop.Billing$$Lambda$%[2]d/0x%[2]x.run(Unknown Source)\n" +
		"\tat jdk.internal.reflect.GeneratedMethodAccessor%[2]d.invoke(Unknown Source)\n" +
		"\tat jdk.proxy2/jdk.proxy2.$Proxy%[2]d.on(Unknown Source)\n",
	"a JVM cause, and a library's own frames": "x.Failure: no\n\tat org.springframework.Step%[2]d.run(Step.java:1)\n" +
		"\tSuppressed: x.Other%[2]d: late\n\t\tat shop.Cleanup%[2]d.run(Cleanup.java:1)\n" +
		"Caused by: x.Cause: order %[2]d\n\tat shop.Billing.%[1]s(Billing.java:%[2]d)\n\t... %[2]d more\n",
	"JVM frames without at": "shop.Billing.%[1]s(Billing.java:%[2]d)\nshop.Listener.on(Listener.java:9)",
	"Go": "panic: order %[2]d\n\ngoroutine %[2]d [running]:\n" +
		"main.(*Billing).%[1]s.func%[2]d(0x%[2]x, {0x3?})\n\t/r/%[2]d/billing.go:%[2]d +0x1d\n" +
		"created by main.main in goroutine %[2]d\n\t/app/main.go:7 +0x1\n\ngoroutine 2 [sleep]:\nmain.idle%[2]d()\n\t/app/main.go:9\n",
	"Python": "Traceback (most recent call last):\n  File \"/r/%[2]d/main.py\", line 1, in main\n    run(%[2]d)\n" +
		"  File \"/r/%[2]d/billing.py\", line %[2]d, in run\n    %[1]s(order)\n    ^^^\nKeyError: %[2]d",
	"a Python group": "  + Exception Group Traceback (most recent call last):\n  | ExceptionGroup: failed (%[2]d sub-exceptions)\n" +
		"    | Traceback (most recent call last):\n    |   File \"/app/billing.py\", line %[2]d, in %[1]s\n    | KeyError: %[2]d\n",
	"Node.js": "TypeError: no\n    at async Billing.%[1]s (/r/%[2]d/main.%[2]x.js:%[2]d:3)\n    at Array.map (<anonymous>)\n" +
		"    at step%[2]d (/app/node_modules/x/index.js:1:1)\n",
	".NET":           "System.Exception: no\r\n   at Shop.Billing.<%[1]s>d__%[2]d.MoveNext() in C:\\Billing.cs:line %[2]d\r\n",
	".NET in German": "System.NullReferenceException: no\r\n   bei Shop.Prices.%[1]s(…) in C:\\src\\Prices.cs:Zeile %[2]d.",
	".NET in Japanese": "System.AggregateException: no ---> System.Exception: no\r\n" +
		"   場所 Shop.Prices.%[1]s(Int32 id) 場所 C:\\Prices.cs:行 %[2]d",
	"Ruby": "/r/%[2]d/billing.rb:%[2]d:in `block (%[2]d levels) in %[1]s': order %[2]d (KeyError)\n" +
		"\tfrom /gems/x.rb:1:in 'step%[2]d'\n",
}

func TestTheFramesDecideButNotWhatARuntimeGenerates(t *testing.T) {
	for form, format := range traces {
		of := func(function string, varying int) Signature {
			return Of("failed", fmt.Sprintf(format, function, varying))
		}
		one := of("charge", 17)
		if !one.Traced || one.Fingerprint() != of("charge", 0x7be1c04a).Fingerprint() {
			t.Errorf("%s: another run has another fingerprint", form)
		}
		if one.Site == of("refund", 17).Site {
			t.Errorf("%s: another function is the same site", form)
		}
	}
}

func TestTheDepthOfARecursionSaysNothing(t *testing.T) {
	const walk, visit, main = "\tat a.Tree.walk(T.java:1)\n", "\tat a.Tree.visit(T.java:2)\n", "\tat a.Main.main(M.java:3)\n"
	if Of("no", walk+visit+main).Site != Of("no", strings.Repeat(walk+visit, 30)+main).Site {
		t.Error("the depth counts")
	}
	overflow := strings.Repeat(walk+visit, 500)
	if Of("", "\tat a.Node.name(N.java:4)\n"+overflow).Site != Of("", visit+overflow).Site {
		t.Error("the call at which the stack overflowed counts")
	}
}

func TestTheCauseCounts(t *testing.T) {
	of := func(cause string) string {
		return Of("cannot save", "x.Failure: cannot save\n\tat a.B.c(B.java:1)\nCaused by: "+cause+"\n\tat a.B.d(B.java:2)\n").Fingerprint()
	}
	all := []string{
		of("x.Http: status 401 for 17"), of("x.Http: status 503"), of("x.Io: No space left"), of("x.Io: Too many open files"),
		of("x.Sql: No space left"), Of("Validation failed:\nprice must be positive", "").Fingerprint(),
		Of("Validation failed:\nname is too long", "").Fingerprint(),
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(all)))
	if len(distinct) != len(all) || all[0] != of("x.Http: status 401 for 9") {
		t.Errorf("fingerprints: %s", all)
	}
}

func TestTitles(t *testing.T) {
	for _, test := range [][2]string{
		{"card declined for order-20009", "card declined for <*>"},
		{`can't parse 'O'Brien' or "a \" b" as a date`, "can't parse <*> or <*> as a date"},
		{"dial tcp 10.0.3.7:5432: connection refused.", "dial tcp <*>: connection refused."},
		{"no user anna@example.org with ids [1, 2, 3]", "no user <*> with ids <*>"},
		{"NullPointerException in IOUtils for cus_NffrFeUfNVx", "NullPointerException in IOUtils for <*>"},
		{"Größe «XL» fehlt, PAYMENT_DECLINED", "Größe <*> fehlt, PAYMENT_DECLINED"},
		{"customer Ottilie Quill is blocked since Mon Jan 2 2026", "customer <*> is blocked since <*>"},
		{"Request failed with status code 503 after 30 ms", "Request failed with status code 503 after <*>"},
		{"postal code 3000 returned 500 rows", "postal code <*> returned <*> rows"},
		{"GET https://x.example/a?b=1 gave 404 Not Found", "GET <*> gave 404 Not Found"},
		{"bad currency: $", "bad currency: <*>"}, {"bad currency: €", "bad currency: <*>"}, {"no stop ZÃ¼rich here", "no stop <*> here"},
		{"no answer from ab:fc:12:00:9e:01", "no answer from <*>"},
		{"'utf-8' codec can't decode byte 0xfc in position 3: invalid start byte", "<*> codec can't decode byte"},
		{`(1213, 'Deadlock found on row 7')`, "Deadlock found on row <*>"}, {`{'zip': ['This is not valid']}`, "zip: This is not valid"},
		{`Error("invalid length 3", line: 1, column: 9)`, "Error: invalid length <*>"},
		{`KeyError: 'House of Quill'`, "KeyError: <*>"}, {`{"firm": "House of Quill"}`, "<*>"}, {`(7, 'Ottilie von Quill')`, "<*>"},
		{"No enum constant shop.Parcel.Size.huge", "No enum constant shop.Parcel.Size.<*>"},
		{`400 Bad Request: "{"error": "no stock", "id": "a7"}"`, `400 Bad Request: {"error":"no stock"}`},
		{"訂單123不存在", "訂單<*>不存在"},
		{`null value in column "phone"… Detail: Failing row contains (3, North Depot, Bern, null)`, `null value in column "phone"…`},
		{`{"id": 7, "status": 422, "errors": [{"field": "zip", "message": "is blank"}], "name": "Quill"}`,
			`{"status":422,"field":"zip","message":"is blank"}`},
		{`"items[4].sku" is required. "items[7].sku" is required`, `"items[].sku" is required`},
	} {
		if got := Title(test[0]); got != test[1] {
			t.Errorf("%s:\n got %s\nwant %s", test[0], got, test[1])
		}
	}
}

func TestCodesKeepFaultsApart(t *testing.T) {
	for _, format := range []string{
		"[%d] during [GET] to [http://a/b]", "Response{protocol=h2, code=%d, url=http://a}", "server replied HTTP/1.1 %d",
		"GET http://a/b/7: %d", "Request failed: %d", "Request failed (%d)", "HTTPError: %d", "ApiException: (%d)", "status code of %d",
		"{ status: %d, id: 7 }", "map[code:%d id:7]", "Fehlercode %d", "error code 100%d", "E1%d: refused", "[WinError 10%d]", "SMTP %d",
		"exited with %d", "psp_status=%d",
	} {
		if Of(fmt.Sprintf(format, 400), "").Fingerprint() == Of(fmt.Sprintf(format, 503), "").Fingerprint() {
			t.Errorf("%s has no code", format)
		}
	}
	for _, format := range []string{"order %d not found", "KeyError: %d", "owes %d CHF", "postal code %d", "returned %d rows"} {
		if Of(fmt.Sprintf(format, 404), "").Fingerprint() != Of(fmt.Sprintf(format, 17), "").Fingerprint() {
			t.Errorf("%s has a code", format)
		}
	}
}

func TestPlacesThatLookAlike(t *testing.T) {
	site := func(frame string) uint64 { return Of("no", "Error: no\n"+frame+"\n").Site }
	for same, pairs := range map[bool][][2]string{false: {
		{"  at /a/order.service.js:1:1", "  at /a/order.repository.js:1:1"}, {"  at /orders/index.js:1:1", "  at /mail/index.js:1:1"},
		{"a.(*Service).Handle.func1()\n\t/a.go:1", "b.(*Sender).Handle.func1()\n\t/a.go:1"},
		{"   at A.Handle(Placed e)", "   at A.Handle(Paid e)"}, {"   at A.<Step1>d__3.MoveNext()", "   at A.<Step2>d__3.MoveNext()"},
		{"\tat a.B$Step1.run(B.java:1)", "\tat a.B$Step2.run(B.java:1)"}, {"   at async Task<int> A.B()", "   at async Task<int> A.C()"},
		{"/a.rb:4:in `fetch'\n\tfrom /a.rb:4:in `book'", "/a.rb:9:in `fetch'\n\tfrom /a.rb:9:in `ship'"},
		{"   a következő helyen: A.B()", "   a következő helyen: A.C()"},
	}, true: {
		{"\tat Script1.run(Script1.groovy:1)", "\tat Script2.run(Script2.groovy:1)"},
		{"\tat a.Rule_Discount1234567.run(R.java:1)", "\tat a.Rule_Discount7654321.run(R.java:1)"},
		{"\tat a.Order_Accessor_5x2k1a.get(Unknown Source)", "\tat a.Order_Accessor_k9z7b.get(Unknown Source)"},
		{"  at Object.book [as placed] (/a/b.js:1:1)", "  at book (/a/b.js:2:1)"},
		{"  File \"/a.py\", line 1, in f\n    x = int(s)\n        ^^^^^^",
			"  File \"/a.py\", line 1, in f\n    y = 1 + int(s)\n            ^^^^^^"},
		{"/a.rb:4:in `fetch'\n\tfrom /a.rb:4:in `book'",
			"Traceback (most recent call last):\n\t1: from /a.rb:4:in `book'\n/a.rb:4:in `fetch'"},
		{"  at f (/a/chunk-QWZXKLMN.js:1:1)", "  at f (/a/chunk-ABCDEFGH.js:1:1)"},
		{"  at A.B () [0x00000] in <7be1c04a>:0", "  at A.B () [0x00012] in <d93f52e8>:0"},
	}} {
		for _, pair := range pairs {
			if (site(pair[0]) == site(pair[1])) != same {
				t.Errorf("%q: want the same site: %t", pair, same)
			}
		}
	}
}

// Each of these once took time that doubled with every repeat, so that this test would not end.
func TestNestedQuotesAndBracketsAreReadInOnePass(t *testing.T) {
	for _, part := range []string{`"['`, `{"tags": "['a', 'b"}, `, `'['["`, `("{`} {
		if got := Title("rejected: [" + strings.Repeat(part, 1000)); !strings.HasPrefix(got, "rejected: ") {
			t.Errorf("%s: %s", part, got)
		}
	}
}

func TestWidenTitle(t *testing.T) {
	for _, test := range [][3]string{
		{"no rate for Thun in <*>", "no rate for Den Haag in <*>", "no rate for <*> in <*>"},
		{"card declined for order-20009", "card declined for <*>", "card declined for <*>"},
		{"the bank is down", "no such customer", "the bank is down"},
		{"", "new", "new"},
	} {
		if got := WidenTitle(test[0], test[1]); got != test[2] {
			t.Errorf("%q with %q is %q", test[0], test[1], got)
		}
	}
}

func FuzzSignature(f *testing.F) {
	for _, seed := range []string{
		"", "order 4 not found", `can't parse 'O'1' or "a \" 2`, "«7", "1\\", `{"error":{"code":[`, "#<",
		"a=b,c\n\nd", "((((((((((x", "x: 404",
	} {
		f.Add(seed, "no answer from branch Thun")
	}
	for _, trace := range traces {
		f.Add(trace, trace[len(trace)/2:])
	}
	f.Fuzz(checkSignatures)
}

// Random bytes seldom make the brackets, quotes and frames that the parsers look for.
func TestJumbledPartsOfMessagesAndTraces(t *testing.T) {
	parts := strings.Split(`at |at a.B.c(|File "|", in |:in '|Caused by: | ---> |x.Error: |Traceback (`+
		`|goroutine |main.f(|.go:1|Suppressed: |(|)|[|]|{|}|#<|#|<*>|"|'|„|»|\|/|:|=|,|.|$$|€|://`+
		`|"error":|"path":[|status |code|404|7|user |Ada|ada|not |May| | |\n|\n\t|é|訂|-`, "|")
	random := rand.New(rand.NewPCG(1, 2))
	jumble := func() (s string) {
		for range random.IntN(14) {
			s += parts[random.IntN(len(parts))]
		}
		return strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(s)
	}
	for range 20_000 {
		start := jumble()
		checkSignatures(t, start+jumble(), start+jumble())
	}
}

func checkSignatures(t *testing.T, one, other string) {
	a, b := Of(one, other), Of(other, one)
	if len(a.Template) > maxTokens || len(a.Title) > 300 || !a.Template.Matches(a.Template) {
		t.Fatalf("%q has the template %x and the title %q", one, a.Template, a.Title)
	}
	learned, covered := a.Learn([]Template{b.Template})
	if !learned.Matches(a.Template) || len(covered) > 0 && !learned.Matches(b.Template) {
		t.Fatalf("%x does not match %q and %q, which it was learned from", learned, one, other)
	}
	var stored Template
	text, _ := a.Template.MarshalText()
	if err := stored.UnmarshalText(text); err != nil || !slices.Equal(stored, a.Template) {
		t.Fatalf("%x came back as %x: %v", a.Template, stored, err)
	}
	if title := WidenTitle(a.Title, b.Title); len(title) > 300 {
		t.Fatalf("widened to %q", title)
	}
}
