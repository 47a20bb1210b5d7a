package text

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func storable(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

func FuzzText(f *testing.F) {
	for _, seed := range []string{
		"", "a\x00b\xff", strings.Repeat("é", 200), strings.Repeat("😀\n", 300), strings.Repeat("\x80", 2000), "\n \ntitle\nrest",
	} {
		f.Add(seed, uint8(len(seed)%251))
	}
	marker := regexp.MustCompile(`\n\[\d+ bytes left out]\n`)
	f.Fuzz(func(t *testing.T, raw string, extra uint8) {
		s, limit := Clean(raw), 64+int(extra)
		if !storable(s) || storable(raw) && s != raw {
			t.Errorf("Clean(%q) = %q", raw, s)
		}
		if name := Name(raw); !storable(name) || len(name) > MaxName || Name(name) != name {
			t.Errorf("Name(%q) = %q", raw, name)
		}
		if title := Title(s); !storable(title) || len(title) > 300 || strings.Contains(title, "\n") {
			t.Errorf("Title(%q) = %q", s, title)
		}
		if cut := Cut(s, limit); !storable(cut) || len(cut) > limit || !strings.HasPrefix(s, strings.TrimSuffix(cut, "…")) {
			t.Errorf("Cut(%q, %d) = %q", s, limit, cut)
		}
		cut := CutMiddle(s, limit)
		if !storable(cut) || len(cut) > limit || len(CutMiddle(raw, limit)) > limit || (cut == s) != (len(s) <= limit) {
			t.Fatalf("CutMiddle(%q, %d) = %q", s, limit, cut)
		}
		if ends := marker.Split(cut, -1); cut != s && !strings.Contains(s, "left out") {
			leftOut := fmt.Sprintf("[%d ", len(s)-len(ends[0])-len(ends[1]))
			if !strings.HasPrefix(s, ends[0]) || !strings.HasSuffix(s, ends[1]) || !strings.Contains(cut, leftOut) {
				t.Errorf("CutMiddle(%q, %d) = %q, which does not add up", s, limit, cut)
			}
		}
	})
}
