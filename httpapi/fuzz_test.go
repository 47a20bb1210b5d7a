package httpapi

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzCSVCell(f *testing.F) {
	for _, seed := range []string{"", "a=1", "=1+1", "\t\r@x", " ＝1", "'-1"} {
		f.Add(seed)
	}
	formula := regexp.MustCompile(`^\s*[-=+@＝＋－＠]`)
	f.Fuzz(func(t *testing.T, cell string) {
		if got := escapeFormula(cell); formula.MatchString(got) || got != cell && strings.TrimPrefix(got, "'") != cell {
			t.Errorf("%q is exported as %q", cell, got)
		}
	})
}
