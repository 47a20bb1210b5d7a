package text

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestClean(t *testing.T) {
	if got := Clean("a\x00b\xffä"); got != "a\uFFFDb\uFFFDä" {
		t.Errorf("got %q", got)
	}
}

func TestCutsKeepRunesWholeAndStayInTheLimit(t *testing.T) {
	for _, middle := range []string{"€", "𝄞", "at frame\n"} {
		s := "top" + strings.Repeat(middle, 500) + "bottom"
		for limit := 100; limit < 120; limit++ {
			end, mid := Cut(s, limit), CutMiddle(s, limit)
			if len(end) > limit || !utf8.ValidString(end) || !strings.HasSuffix(end, "…") {
				t.Fatalf("Cut to %d: %q", limit, end)
			}
			if len(mid) > limit || !utf8.ValidString(mid) || !strings.HasPrefix(mid, "top") || !strings.HasSuffix(mid, "bottom") {
				t.Fatalf("CutMiddle to %d: %q", limit, mid)
			}
		}
	}
}
