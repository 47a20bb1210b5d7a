package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/database"
)

const library = "github.com/ehs/ehs"

// folder is where commands run, with settings of their own.
type folder struct {
	dir string
	env []string
}

func (f folder) sh(t *testing.T, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	var complaints strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = f.dir, append(os.Environ(), f.env...), &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, output, &complaints)
	}
	return strings.TrimSpace(string(output))
}

// publish offers the working tree as a git repository in ehs/ and as a module zip. Users
// of the folder get a module cache of their own, which is filled from this machine's.
func publish(t *testing.T) folder {
	dir, source := t.TempDir(), folder{dir: ".."}
	repository, versions := filepath.Join(dir, "ehs"), filepath.Join(dir, "proxy", library, "@v")
	source.sh(t, fmt.Sprintf(`go mod tidy -diff # downloads all that a user's tidy needs
		mkdir -p %[1]q %[2]q
		git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C %[1]q
		cp go.mod %[2]q/%[3]s.mod
		echo '{"Version": "%[3]s"}' > %[2]q/%[3]s.info`, repository, versions, database.Release))
	archive, err := os.Create(filepath.Join(versions, database.Release+".zip"))
	ok(t, err)
	ok(t, zip.CreateFromDir(archive, module.Version{Path: library, Version: database.Release}, repository))
	ok(t, archive.Close())

	f := folder{dir, []string{
		"GOMODCACHE=" + filepath.Join(dir, "modules"), "GOFLAGS=-modcacherw -trimpath",
		"GOGC=400", "GOSUMDB=off", "GOWORK=off", "GOPRIVATE=none", "GONOPROXY=",
		"GIT_CONFIG_GLOBAL=" + filepath.Join(dir, "gitconfig"),
		fmt.Sprintf("GOPROXY=file://%s/proxy,file://%s/cache/download", dir, source.sh(t, "go env GOMODCACHE")),
	}}
	// With the tag, git and the zip give the same version, so the compiler's cache serves both.
	f.sh(t, `cd ehs; git init -q -b main; git add .; git -c user.name=test -c user.email=test@example.org commit -qm test
		git tag `+database.Release)
	return f
}

func TestTheLibraryIsInstalledInAnEmptyFolder(t *testing.T) {
	t.Parallel()
	published := publish(t)
	readme, err := os.ReadFile("../README.md")
	ok(t, err)
	wholeMain := regexp.MustCompile("(?s)```go\n(package main.*?)```").FindSubmatch(readme)[1]
	var shop folder
	for _, way := range []struct{ name, install string }{
		{"clone", "go mod edit -replace " + library + "=../ehs"},
		{
			"git-url", `git config --global "url.file://$PWD/../ehs.insteadOf" https://` + library + "; export GOPRIVATE=" + library +
				"; go get " + library + "@main",
		},
		{"module-zip", "go get " + library + "@" + database.Release},
	} {
		shop = folder{filepath.Join(published.dir, way.name), published.env}
		ok(t, os.Mkdir(shop.dir, 0o700))
		ok(t, os.WriteFile(filepath.Join(shop.dir, "main.go"), wholeMain, 0o600))
		t.Run("from a "+way.name, func(t *testing.T) {
			// Each way must fetch the library itself.
			for _, cached := range []string{library + "@" + database.Release, "cache/download/" + library} {
				ok(t, os.RemoveAll(filepath.Join(published.dir, "modules", cached)))
			}
			shop.sh(t, "go mod init example.org/shop; "+way.install+"; go mod tidy; go build -ldflags=-s")
			s := newSystem(t)
			in := s.serveMain(filepath.Join(shop.dir, "shop"), "")
			s.reportTemporary()
			s.awaitState(1, errorstate.TemporaryRetried)
			s.wantOrders("payload-s3cr3t")
			s.wantPage(in.url+"/errors?state=all", s.orders)
			s.stop(in)
		})
	}

	ok(t, os.CopyFS(shop.dir, os.DirFS("outside")))
	shop.sh(t, "go mod tidy; go build -ldflags=-s -o bin/ ./replaced ./mounted")
	t.Run("all four interfaces are replaced", func(t *testing.T) { testReplaced(newSystem(t), filepath.Join(shop.dir, "bin/replaced")) })
	t.Run("the handler is mounted", func(t *testing.T) { testMounted(newSystem(t), filepath.Join(shop.dir, "bin/mounted")) })

	t.Run("nothing needless is linked", func(t *testing.T) {
		heavy := regexp.MustCompile(`sqlite|/aws/|go-amqp|kfake|gorm\.io|labstack`)
		for packages, want := range map[string]string{".": "gorm.io labstack", library + "/consumer": ""} {
			linked := heavy.FindAllString(shop.sh(t, "go list -deps "+packages), -1)
			if got := strings.Join(slices.Compact(slices.Sorted(slices.Values(linked))), " "); got != want {
				t.Errorf("%s links %q, want %q", packages, got, want)
			}
		}
	})
}

// serveMain runs a user's program, whose routes are under the prefix.
func (s *system) serveMain(program, prefix string, settings ...string) instance {
	s.Helper()
	cmd := exec.Command(program)
	cmd.Env = s.command("", settings...).Env
	return s.start(cmd, prefix)
}

func (s *system) wantOrders(want string) {
	s.Helper()
	if got := s.kcat("", "-C", "-e", "-t", s.orders, "-f", "%s"); got != want {
		s.Errorf("resent %q, want %q", got, want)
	}
}

func (s *system) wantPage(url, text string) {
	s.Helper()
	if status, body := get(url); status != http.StatusOK || !strings.Contains(body, text) {
		s.Errorf("%s lacks %q: %d %.2000s", url, text, status, body)
	}
}
