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
