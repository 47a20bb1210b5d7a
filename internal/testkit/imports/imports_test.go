// Package imports_test holds the layout that docs/architecture.md describes.
package imports_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/ehs/ehs"

// layers lists every package, from the top down. One may import only those on later lines.
// A name with /... also stands for the packages below it that are not listed, which may import each other.
var layers = []string{
	"cmd/ehs/... examples/... internal/testkit/...",
	"ehstest failure/jms",
	".",
	"internal/app internal/jeapimport",
	"httpapi/... ui",
	"internal/web",
	"internal/operator",
	"internal/bulk internal/tasksync",
	"internal/resending internal/payload",
	"internal/intake consumer",
	"internal/deletion internal/metrics internal/broker/kafka internal/broker/artemis consumer/amazon",
	"internal/broker consumer/kafkaconfig consumer/pollerror internal/grouping",
	"failure/... persistence/... tasks/... resend httpapi/access httpapi/redact",
	"internal/database internal/identity internal/jobs internal/grouping/signature",
	"persistence internal/text",
	"errorstate",
}

// knowKafka are the Kafka adapter, what a business service imports, the wiring and test support.
var knowKafka = []string{
	"internal/broker/kafka", "consumer/...", ".", "internal/app", "cmd/ehs", "examples/...", "ehstest", "internal/testkit/...",
	"failure/jms",
}

type pkg struct {
	name          string
	imports, deps []string
}

func list(t *testing.T) (all []pkg) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`,
		module+"/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		line = strings.NewReplacer(module+"/", "./", module, "./.").Replace(line)
		parts := strings.Split(line, "|")
		all = append(all, pkg{strings.TrimPrefix(parts[0], "./"), strings.Fields(parts[1]), strings.Fields(parts[2])})
	}
	return all
}

func matches(pattern, name string) bool {
	tree, isTree := strings.CutSuffix(pattern, "/...")
	return name == tree || isTree && strings.HasPrefix(name, tree+"/")
}

// place returns a package's line in layers, and the entry that stands for it. An entry with its exact name comes first.
func place(t *testing.T, name string) (line int, entry string) {
	for i, layer := range layers {
		for _, pattern := range strings.Fields(layer) {
			if pattern == name || entry == "" && matches(pattern, name) {
				line, entry = i, pattern
			}
		}
	}
	if entry == "" {
		t.Errorf("%s is in no layer", name)
	}
	return line, entry
}

func TestImportsPointDownwards(t *testing.T) {
	for _, p := range list(t) {
		line, entry := place(t, p.name)
		for _, imported := range p.imports {
			name, ours := strings.CutPrefix(imported, "./")
			if !ours {
				continue
			}
			if otherLine, otherEntry := place(t, name); otherLine <= line && otherEntry != entry {
				t.Errorf("%s imports %s, which is not below it", p.name, name)
			}
		}
	}
}

func TestOnlyTheAdapterAndTheWiringKnowKafka(t *testing.T) {
	for _, p := range list(t) {
		knows := slices.Contains(p.deps, "github.com/IBM/sarama") || slices.Contains(p.deps, "./internal/broker/kafka")
		if knows && !slices.ContainsFunc(knowKafka, func(pattern string) bool { return matches(pattern, p.name) }) {
			t.Errorf("%s depends on sarama or the Kafka adapter: use package broker", p.name)
		}
	}
}

func TestInternalHasAtMost18Folders(t *testing.T) {
	folders := map[string]bool{}
	for _, p := range list(t) {
		if rest, inside := strings.CutPrefix(p.name, "internal/"); inside {
			folder, _, _ := strings.Cut(rest, "/")
			folders[folder] = true
		}
	}
	if len(folders) > 18 {
		t.Errorf("there are %d: put a helper into the package that uses it", len(folders))
	}
}

func TestUseCasesDoNotImportHTTP(t *testing.T) {
	for _, p := range list(t) {
		if (p.name == "internal/operator" || p.name == "internal/bulk") && slices.Contains(p.imports, "net/http") {
			t.Errorf("%s imports net/http: return an operator.Kind, which internal/web maps to a status", p.name)
		}
	}
}
