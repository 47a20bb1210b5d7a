package text

import (
	"fmt"
	"strings"
	"testing"
)

// Each trace takes a value and an address, which differ between errors, and a line number, which differs between builds.
var traces = map[string]string{
	"java": "java.lang.IllegalStateException: order %[1]d\n\tat shop.Billing.charge(Billing.java:%[3]d)\n" +
		"\tat shop.Listener.on(Listener.java:9)\n" +
		"Caused by: java.io.IOException: @%[2]x\n\tat shop.Client.call(Client.java:%[3]d)\n\t... 12 more\n",
	"go": "panic: order %[1]d\n\ngoroutine %[1]d [running]:\n" +
		"main.(*Billing).charge(0x%[2]x, {0x%[2]x, 0x3})\n\t/app/billing.go:%[3]d +0x1d\n" +
		"created by main.main in goroutine %[1]d\n\t/app/main.go:7 +0x%[3]x",
	"python": "Traceback (most recent call last):\n  File \"billing.py\", line %[3]d, in charge\n" +
		"    total = prices[sku]\nKeyError: %[1]d %[2]x",
	".net": "System.Exception: order %[1]d %[2]x\r\n   at Shop.Billing.Charge() in C:\\Billing.cs:line %[3]d\r\n",
	"ruby": "order %[1]d %[2]x\napp/billing.rb:%[3]d:in 'charge'\n",
}

func TestErrorsOfOneCauseShareTheirFrames(t *testing.T) {
	for language, format := range traces {
		one, other := fmt.Sprintf(format, 17, 0xc000a1, 40), fmt.Sprintf(format, 4711, 0xc0ffee, 40)
		shared, own := SplitTrace(one, nil)
		otherShared, _ := SplitTrace(other, []byte("used"))
		if string(shared) != string(otherShared) || !strings.Contains(string(shared), "40") {
			t.Errorf("%s: shared parts %q and %q", language, shared, otherShared)
		}
		if got := JoinTrace(string(shared), own); got != one {
			t.Errorf("%s: joined to %q", language, got)
		}
	}
}

func FuzzSplit(f *testing.F) {
	for _, seed := range []string{
		"", "\n", placeholder, "\tat a" + placeholder + "\n\tat b\n", "x\n\t.go:", "'\\", traces["java"], traces["go"],
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, trace string) {
		shared, own := SplitTrace(trace, nil)
		if got := JoinTrace(string(shared), own); got != trace {
			t.Errorf("%q came back as %q", trace, got)
		}
	})
}
