package web

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

func FuzzCSVCell(f *testing.F) {
	for _, seed := range []string{"", "a=1", "=1+1", "\t\r@x", " ＝1", "'-1", "failed;=6*7", "a\t+1", "a\n -1", `a;"=1";`, `"-1"`} {
		f.Add(seed)
	}
	formula := regexp.MustCompile(`(^\s*|[;\t\r\n][\s"]*)[-=+@＝＋－＠]`)
	withoutApostrophes := strings.NewReplacer("'", "").Replace
	f.Fuzz(func(t *testing.T, cell string) {
		if got := csvCell(cell); formula.MatchString(got) || withoutApostrophes(got) != withoutApostrophes(cell) {
			t.Errorf("%q is exported as %q", cell, got)
		}
		var read []string
		document, _ := json.Marshal([]string{cell})
		got := csvCell(jsonCell(document))
		if formula.MatchString(got) || json.Unmarshal([]byte(got), &read) != nil || read[0] != string([]rune(cell)) {
			t.Errorf("%s is exported as %s", document, got)
		}
	})
}

func TestACSVCellWithoutAFormulaStaysAsItIs(t *testing.T) {
	for _, cell := range []string{"a=1; b=-2", "at x\n\tat y", `"-1"`, "a, =1", "Zürich;Bern"} {
		if got := csvCell(cell); got != cell {
			t.Errorf("%q is exported as %q", cell, got)
		}
	}
}
