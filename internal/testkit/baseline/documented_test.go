package baseline

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	goFact      = regexp.MustCompile(`^go ([\w/]+\.\w+)(?:\.(\w+))? (.*)`) // a name, its member, and the description
	libraryType = regexp.MustCompile(`\behs[\w/]*\.\w+`)
)

// manual returns the pages for users, and the example programs that they link to.
func manual(t *testing.T, repository fs.FS) (texts []string) {
	pages, err := fs.Glob(repository, "docs/*.md")
	ok(t, err)
	forContributors := []string{"docs/architecture.md", "docs/compatibility.md", "docs/faults.md"}
	linkToExample := regexp.MustCompile(`\]\((?:\.\./)?((?:examples|e2e/outside|ehstest)/[\w/.]+)\)`)
	readText := func(name string) string {
		content, err := fs.ReadFile(repository, name)
		ok(t, err)
		return string(content)
	}
	for _, name := range without(append(pages, "README.md"), forContributors) {
		page := readText(name)
		texts = append(texts, page)
		for _, link := range linkToExample.FindAllStringSubmatch(page, -1) {
			ok(t, fs.WalkDir(repository, link[1], func(file string, _ fs.DirEntry, err error) error {
				if path.Ext(file) == ".go" {
					texts = append(texts, readText(file))
				}
				return err
			}))
		}
	}
	return texts
}

// documented returns the Go facts that a reader of the texts can rely on: the names that they show, the options,
// and the types that those use. It includes a type's fields. It includes a method if the texts show it, or users implement it.
func documented(facts, texts []string) []string {
	shown := func(pattern string) bool { return slices.ContainsFunc(texts, regexp.MustCompile(pattern).MatchString) }
	names, implemented := map[string]bool{}, map[string]bool{}
	for _, fact := range facts {
		match := goFact.FindStringSubmatch(fact)
		name, member, description := match[1], match[2], match[3]
		if member == "" {
			names[name] = strings.HasPrefix(name, "ehs.With") || slices.ContainsFunc(texts, showsName(name))
			implemented[name] = strings.HasPrefix(description, "interface of exactly")
		}
	}
	kept := map[string]bool{}
	for before := -1; len(kept) > before; {
		before = len(kept)
		for _, fact := range facts {
			match := goFact.FindStringSubmatch(fact)
			name, member, description := match[1], match[2], match[3]
			if !names[name] || kept[fact] {
				continue
			}
			isMethod := strings.HasPrefix(strings.TrimPrefix(description, "pointer "), "method ")
			if isMethod && !implemented[name] && !shown("[.`]"+member+`\b`) {
				continue
			}
			kept[fact] = true
			for _, used := range libraryType.FindAllString(description, -1) {
				names[used] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(facts), func(fact string) bool { return !kept[fact] })
}

// showsName matches a text that has "pollerror.Retry", or that has "`Retry`" and uses that package elsewhere.
func showsName(name string) func(text string) bool {
	pkg, bare, _ := strings.Cut(path.Base(name), ".")
	qualified := regexp.MustCompile(`\b` + pkg + `\.` + bare + `\b`)
	inCode := regexp.MustCompile("`" + bare + `\b`)
	usesPackage := regexp.MustCompile(`\b` + pkg + `\.[A-Z]`)
	return func(text string) bool {
		return qualified.MatchString(text) || inCode.MatchString(text) && usesPackage.MatchString(text)
	}
}

func TestOnlyWhatTheManualShowsIsRecorded(t *testing.T) {
	repository := fstest.MapFS{
		"README.md":            {Data: []byte("Call `a.Open`, then `Close`. `Other` works too. See [this](examples/x).")},
		"docs/architecture.md": {Data: []byte("`a.Inner`")},
		"examples/x/main.go":   {Data: []byte("b.Linked()")},
	}
	want := []string{
		"go ehs.WithAnything func() ()",
		"go ehs/a.Open func(ehs/a.Hook) (*ehs/a.File)",
		"go ehs/a.File struct",
		"go ehs/a.File.Name string",
		"go ehs/a.File.Close pointer method func() ()",
		"go ehs/a.Hook interface of exactly Call",
		"go ehs/a.Hook.Call method func() ()",
		"go ehs/a.Other func() ()",
		"go ehs/b.Linked func() ()",
	}
	notShown := []string{
		"go ehs/a.File.Flush pointer method func() (ehs/a.Inner)",
		"go ehs/a.Inner struct",
		"go ehs/a.Inner.Name string",
		"go ehs/b.Other func() ()",
	}
	if got := documented(slices.Concat(want, notShown), manual(t, repository)); !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
