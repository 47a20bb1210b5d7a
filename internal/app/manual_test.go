package app

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const manual = "../../docs/settings.md"

var update = flag.Bool("update", false, "rewrite the tables in docs/settings.md")

// generated finds a section's table in the manual. The prose around the tables is edited in the page itself.
var generated = regexp.MustCompile(`(?s)<!-- generated: (\S+) -->\n.*?<!-- end -->`)

func TestTheManualIsUpToDate(t *testing.T) {
	page := readFile(t, manual)
	sections := map[string][]setting{}
	for _, s := range new(Config).settings() {
		if !s.goOnly {
			sections[s.section] = append(sections[s.section], s)
		}
	}
	want := generated.ReplaceAllStringFunc(page, func(old string) string {
		name := generated.FindStringSubmatch(old)[1]
		settings := sections[name]
		if len(settings) == 0 {
			t.Fatalf("the section %s has no settings, or stands twice in the manual", name)
		}
		delete(sections, name)
		return fmt.Sprintf("<!-- generated: %s -->\n%s\n<!-- end -->", name, table(settings))
	})
	for name := range sections {
		t.Errorf("the manual has no table for the section %[1]s: add the lines <!-- generated: %[1]s --> and <!-- end -->", name)
	}
	if *update {
		if err := os.WriteFile(manual, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if page != want {
		t.Error("docs/settings.md is stale: run go generate ./internal/app")
	}
}

// table names the option in a column, or below the table if all settings share it.
func table(settings []setting) string {
	shared := settings[0].option
	optionsDiffer := slices.ContainsFunc(settings, func(s setting) bool { return s.option != shared })
	var out strings.Builder
	row := func(option string, cells ...string) {
		if optionsDiffer {
			cells = append(cells, option)
		}
		fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | "))
	}
	row("In Go", "Variable", "Default", "Meaning")
	row("-", "-", "-", "-")
	for _, s := range settings {
		variables := code("EHS_" + s.name)
		if s.file != nil {
			variables += ", " + code("EHS_"+s.name+"_FILE")
		}
		row(strings.ReplaceAll(code(s.option), ", ", "`, `"), variables, cmp.Or(code(s.def), s.defText, "none"), s.help)
	}
	if !optionsDiffer {
		fmt.Fprintf(&out, "\nIn Go, use `ehs.%s`.\n", shared)
	}
	return out.String()
}

func code(s string) string {
	if s == "" {
		return ""
	}
	return "`" + s + "`"
}

func TestEachDeclarationIsComplete(t *testing.T) {
	options := readFile(t, "../../options.go")
	all := NewConfig(Set(func(c *Config) { c.OtherCluster("far") })).settings()
	named := func(name string) int { return slices.IndexFunc(all, func(s setting) bool { return s.name == name }) }
	for i, s := range all {
		check := func(ok bool, mistake string) {
			if !ok {
				t.Errorf("%s: %s", s.name, mistake)
			}
		}
		check(named(s.name) == i, "it is declared twice")
		check(s.goOnly || s.help != "" && s.option != "", "it needs a description and an option")
		check(s.def == "" || s.defText == "", "give def or defText, not both")
		check(s.def == "" || s.parse(s.def) == nil, "its parser refuses its default")
		check(s.replacedBy == "" || named(s.replacedBy) >= 0, "replacedBy names no setting")
		for _, server := range s.sentTo {
			check(named(server) >= 0, "sentTo names no setting")
		}
		for option := range strings.SplitSeq(s.option, ", ") {
			check(s.goOnly || strings.Contains(options, "func "+option+"("), "package ehs has no "+option)
		}
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
