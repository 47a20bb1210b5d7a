// Package manual_test checks the manual: its code compiles, its links resolve,
// and each public package has a comment and an example.
package manual_test

import (
	"go/build"
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const root = "../../.."

var repository = os.DirFS(root)

func TestCodeBlocksAreExcerptsOfCompiledFiles(t *testing.T) {
	sources := map[string][]string{}
	languages := map[string]string{".go": "go", ".java": "java", ".py": "python"}
	// As the Makefile gives them to javac and mypy.
	for _, name := range slices.Concat(goFiles(t), glob(t, "e2e/jvm/src/ehs/*.java"), glob(t, "examples/consumer/*/*.java"),
		glob(t, "examples/consumer/python/*.py")) {
		language := languages[path.Ext(name)]
		sources[language] = append(sources[language], unindented(read(t, name)))
	}
	checked := 0
	for _, p := range pages(t) {
		for _, b := range p.blocks {
			// The install test builds the README's main.
			isReadmeMain := p.name == "README.md" && strings.HasPrefix(unindented(b.code), "\npackage main\n")
			if sources[b.language] == nil || isReadmeMain {
				continue
			}
			checked++
			excerpt := unindented(b.code)
			if !slices.ContainsFunc(sources[b.language], func(source string) bool { return strings.Contains(source, excerpt) }) {
				t.Errorf("%s:%d: no compiled %s file has these lines; copy them from an example:\n%s", p.name, b.line, b.language, b.code)
			}
		}
	}
	if checked == 0 {
		t.Error("found no block to check")
	}
}

func TestRelativeLinksResolve(t *testing.T) {
	checked := 0
	for _, p := range pages(t) {
		for i, line := range p.prose {
			for _, target := range links(line) {
				u, err := url.Parse(target)
				if err != nil {
					t.Errorf("%s:%d: %v", p.name, i+1, err)
					continue
				}
				if u.Scheme != "" || u.Host != "" {
					continue
				}
				checked++
				name := p.name
				if u.Path != "" {
					name = path.Join(path.Dir(p.name), u.Path)
				}
				if _, err := fs.Stat(repository, name); err != nil {
					t.Errorf("%s:%d: %s leads to no file of the repository", p.name, i+1, target)
				} else if u.Fragment != "" && (path.Ext(name) != ".md" || !parse(t, name).anchors()[u.Fragment]) {
					t.Errorf("%s:%d: %s has no heading for #%s", p.name, i+1, name, u.Fragment)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no link to check")
	}
}

func TestTheReadmesTableListsEachPage(t *testing.T) {
	var listed []string
	for _, line := range parse(t, "README.md").prose {
		if cells := strings.Split(line, "|"); len(cells) > 2 && cells[0] == "" {
			listed = append(listed, links(cells[1])...)
		}
	}
	for _, name := range glob(t, "docs/*.md") {
		if !slices.Contains(listed, name) {
			t.Errorf("README.md's table has no row for %s", name)
		}
	}
}

func TestPublicPackagesHaveACommentAndAnExample(t *testing.T) {
	private := regexp.MustCompile(`^(cmd|examples|e2e)/|(^|/)internal/`)
	commented, shown := map[string]bool{}, map[string]bool{}
	for _, name := range slices.DeleteFunc(goFiles(t), private.MatchString) {
		file, err := parser.ParseFile(token.NewFileSet(), name, read(t, name), parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		if dir := path.Dir(name); strings.HasSuffix(name, "_test.go") {
			shown[dir] = shown[dir] || len(doc.Examples(file)) > 0
		} else {
			commented[dir] = commented[dir] || strings.HasPrefix(file.Doc.Text(), "Package "+file.Name.Name+" ")
		}
	}
	if len(commented) == 0 {
		t.Error("found no package to check")
	}
	for dir := range commented {
		if !commented[dir] {
			t.Errorf("the package in %q has no comment that starts with Package and its name", dir)
		}
		if !shown[dir] {
			t.Errorf("the package in %q has no Example function", dir)
		}
	}
}

// page is a Markdown file. Its prose has an empty line for each line of a block, so that the numbers stay.
type page struct {
	name   string
	prose  []string
	blocks []block
}

type block struct {
	line           int
	language, code string
}

func pages(t *testing.T) (all []page) {
	t.Helper()
	for _, name := range append(glob(t, "docs/*.md"), "README.md", "CONTRIBUTING.md") {
		all = append(all, parse(t, name))
	}
	return all
}

var (
	opening     = regexp.MustCompile("^\\s*(`{3,}|~{3,})\\s*(\\w*)[^`]*$")
	codeSpan    = regexp.MustCompile("``.+?``|`[^`]+`")
	link        = regexp.MustCompile(`\]\(\s*<?([^)>\s]+)[^)]*\)|^\[[^\]^]+\]:\s*<?([^>\s]+)`)
	heading     = regexp.MustCompile(`^#{1,6} +(.*\S)`)
	namedAnchor = regexp.MustCompile(`^<a id="([^"]+)">`)
	punctuation = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
)

func parse(t *testing.T, name string) page {
	t.Helper()
	p, fence := page{name: name}, ""
	for i, line := range strings.Split(read(t, name), "\n") {
		prose := ""
		switch match, bare := opening.FindStringSubmatch(line), strings.TrimSpace(line); {
		case fence != "" && strings.HasPrefix(bare, fence) && strings.Trim(bare, fence) == "":
			fence = ""
		case fence != "":
			p.blocks[len(p.blocks)-1].code += line + "\n"
		case match != nil:
			fence, p.blocks = match[1], append(p.blocks, block{line: i + 1, language: strings.ToLower(match[2])})
		default:
			prose = line
		}
		p.prose = append(p.prose, prose)
	}
	if fence != "" {
		t.Fatalf("%s:%d: the block has no end", name, p.blocks[len(p.blocks)-1].line)
	}
	return p
}

// anchors names the headings as GitHub does, and adds the anchors that are written in HTML.
func (p page) anchors() map[string]bool {
	anchors := map[string]bool{}
	for _, line := range p.prose {
		if match := namedAnchor.FindStringSubmatch(line); match != nil {
			anchors[match[1]] = true
		}
		if match := heading.FindStringSubmatch(line); match != nil {
			slug := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
			anchor := slug
			for n := 1; anchors[anchor]; n++ {
				anchor = slug + "-" + strconv.Itoa(n)
			}
			anchors[anchor] = true
		}
	}
	return anchors
}

func links(line string) (targets []string) {
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
		targets = append(targets, match[1]+match[2])
	}
	return targets
}

// unindented puts a line break at both ends, so that only whole lines match.
func unindented(code string) string {
	lines := strings.Split(strings.TrimSpace(code), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return "\n" + strings.Join(lines, "\n") + "\n"
}

// goFiles returns the files that the go command compiles, in both modules.
func goFiles(t *testing.T) (names []string) {
	t.Helper()
	ignored := regexp.MustCompile(`^([._].+|testdata|node_modules)$`)
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && ignored.MatchString(entry.Name()):
			return fs.SkipDir
		case entry.IsDir() || path.Ext(name) != ".go":
			return nil
		}
		compiled, err := build.Default.MatchFile(path.Join(root, path.Dir(name)), entry.Name())
		if compiled {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	names, err := fs.Glob(repository, pattern)
	if len(names) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return names
}

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
