package text

import (
	"strings"
	"testing"
)

func FuzzCauses(f *testing.F) {
	for _, seed := range []string{
		"", "a.B", "Error: x\nCaused by: ", "no class\nCaused by: a.B: c\n\tat d", strings.Repeat("a.B\nCaused by: ", 150), traces["java"],
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, trace string) {
		causes, outer := Causes(trace), strings.TrimSpace(trace)
		if len(causes) > maxCauses {
			t.Errorf("%d causes", len(causes))
		}
		for _, c := range causes {
			if !strings.HasSuffix(outer, c.Trace) || !strings.HasPrefix(c.Trace, c.Class) || !strings.Contains(c.Trace, c.Message) ||
				c.SimpleName() == "" {
				t.Fatalf("%+v is not within %q", c, outer)
			}
			outer = c.Trace[len(c.Class):]
		}
	})
}

func FuzzFingerprint(f *testing.F) {
	for _, seed := range []string{"order 4 not found", `can't parse 'O'1' or "a \" 2`, "«7", "cus_Nf3 a@b.c", "_", "1\\"} {
		f.Add(seed)
	}
	otherDigits := strings.NewReplacer("1", "2", "2", "3", "3", "4", "4", "5", "5", "6", "6", "7", "7", "8", "8", "9", "9", "1")
	f.Fuzz(func(t *testing.T, message string) {
		if other := otherDigits.Replace(message); Fingerprint(message, traces["go"]) != Fingerprint(other, traces["go"]) {
			t.Errorf("%q and %q fall into different groups", message, other)
		}
		if masked := mask(message); len(masked) > 2*4096 || strings.ContainsAny(masked, "0123456789@") {
			t.Errorf("%q is masked as %q", message, masked)
		}
	})
}
