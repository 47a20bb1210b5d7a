// Package baseline checks that what was released still holds. testdata/api.txt lists it, one fact to a line:
// what the released manuals show, and the hashes of the released migrations. See docs/compatibility.md.
package baseline

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ehs/ehs/ehstest"
)

const root, baseline = "../../..", "testdata/api.txt"

var release = flag.Bool("release", false, "add what the manual now shows, and the new migrations, to the baseline")

func TestWhatWasReleasedStillHolds(t *testing.T) {
	released := strings.FieldsFunc(read(t, baseline), func(r rune) bool { return r == '\n' })
	in := ehstest.Start(t)
	exported := goFacts(t)
	others := slices.Concat(routeFacts(t, in), exportFacts(t, in), migrationFacts(t), settingFacts(t), metricFacts(t))

	for _, fact := range without(released, slices.Concat(exported, others)) {
		advice := "restore it, or, if users gain by the change, delete the line from " + baseline +
			" and add the upgrade step to CHANGELOG.md"
		if strings.HasPrefix(fact, "migration ") {
			advice = "restore it, and change the schema in a new migration"
		}
		t.Errorf("this was released and has changed or gone; %s:\n%s", advice, fact)
	}
	if *release && !t.Failed() {
		facts := slices.Concat(released, documented(exported, manual(t, os.DirFS(root))), others)
		slices.Sort(facts)
		ok(t, os.WriteFile(baseline, []byte(strings.Join(slices.Compact(facts), "\n")+"\n"), 0o644))
	}
}

// without returns the facts, sorted and each once, that are not among the others.
func without(facts, others []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(facts))), func(fact string) bool {
		return slices.Contains(others, fact)
	})
}

func migrationFacts(t *testing.T) (facts []string) {
	files, err := fs.Glob(os.DirFS(root), "persistence/*/migrations/*.sql")
	ok(t, err)
	for _, file := range files {
		facts = append(facts, fmt.Sprintf("migration %s %x", file, sha256.Sum256([]byte(read(t, filepath.Join(root, file))))))
	}
	return facts
}

// settingFacts reads the manual, which a test of its own checks against the code.
func settingFacts(t *testing.T) (facts []string) {
	firstCells := regexp.MustCompile(`(?m)^\| [^|]*`).FindAllString(read(t, root+"/docs/settings.md"), -1)
	for _, name := range regexp.MustCompile(`EHS_\w+`).FindAllString(strings.Join(firstCells, " "), -1) {
		facts = append(facts, "setting "+name)
	}
	return facts
}

// metricFacts reads the source, since a scrape lacks the metrics that have counted nothing.
func metricFacts(t *testing.T) (facts []string) {
	files, err := filepath.Glob(root + "/internal/metrics/*.go")
	ok(t, err)
	nameHelpLabels := regexp.MustCompile(`"(eh_\w+)",\s+(?:Help:\s+)?"[^"]*"(?:,\s+\[\]string)?((?:[{,\s]+"\w+")*)`)
	for _, file := range files {
		for _, m := range nameHelpLabels.FindAllStringSubmatch(read(t, file), -1) {
			facts = append(facts, fmt.Sprint("metric ", m[1], " ", regexp.MustCompile(`\w+`).FindAllString(m[2], -1)))
		}
	}
	return facts
}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	ok(t, err)
	return string(content)
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
