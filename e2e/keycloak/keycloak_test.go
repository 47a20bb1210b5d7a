// Package keycloak tests signing in against real Keycloak. It starts too slowly for CI, so "make keycloak" runs it.
package keycloak

import (
	"html"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/oauth2/clientcredentials"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/jobs"
)

// secret is that of every user and client in the realm.
const secret = "made-up"

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs Keycloak with the realm in testdata, and returns that realm's issuer.
func start(t *testing.T) string {
	home := t.TempDir()
	unpack := exec.Command("tar", "xzf", "keycloak-quarkus-dist.tar.gz", "--strip-components=1", "-C", home)
	if output, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("run this test with make keycloak: %v\n%s", err, output)
	}
	ok(t, os.CopyFS(filepath.Join(home, "data", "import"), os.DirFS("testdata")))
	addrs, err := servers.FreeAddrs(1)
	ok(t, err)
	host, port, _ := net.SplitHostPort(addrs[0])
	kc := func(args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(home, "bin", "kc.sh"), args...)
		cmd.Env = append(os.Environ(), "JAVA_OPTS_KC_HEAP=-Xms64m -Xmx512m", "JAVA_OPTS_APPEND=-XX:TieredStopAtLevel=1")
		return cmd
	}
	// The build is a step of its own, so that the start is one JVM.
	if output, err := kc("build", "--db=dev-file").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	issuer := "http://" + addrs[0] + "/realms/shop"
	cmd := kc("start", "--optimized", "--import-realm", "--cache=local", "--hostname-strict=false",
		"--http-enabled=true", "--http-host="+host, "--http-port="+port)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // the script's JVM would outlive it
	keycloak, err := servers.Start(cmd, filepath.Join(home, "log"), func() error { return nil })
	ok(t, err)
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		keycloak.Stop(syscall.SIGKILL)
	})
	for { // on a busy machine, it takes longer than Start would wait
		if status, _ := fetch(t, http.DefaultClient, issuer, nil); status == http.StatusOK {
			return issuer
		}
		if keycloak.Exited() || !jobs.Sleep(t.Context(), 200*time.Millisecond) {
			t.Fatal(keycloak.Output())
		}
	}
}

// fetch gets a page, or posts a form. A status of 0 comes with the error's text.
func fetch(t *testing.T, client *http.Client, address string, form url.Values) (status int, body string) {
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form.Encode()))
	ok(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	ok(t, err)
	return response.StatusCode, string(content)
}

func TestSigningIn(t *testing.T) {
	issuer, view := start(t), []access.Permission{access.View}
	in := ehstest.Start(t, ehs.WithOIDC(access.OIDC{Issuer: issuer, ClientID: "ehs", ClientSecret: secret}), ehs.WithAccessRules(
		access.Rule{Claim: "realm_access.roles", Value: "ops", Grant: access.Grant{Permissions: view}},
		access.Rule{Claim: "groups", Value: "billing-team", Grant: access.Grant{Permissions: view, Services: []string{"billing"}}},
	))
	for user, want := range map[string]struct {
		status int
		me     string
	}{
		"anna": {http.StatusOK, `"grants":[{"permissions":["view"]}]`},
		"ben":  {http.StatusOK, `"grants":[{"permissions":["view"],"services":["billing"]}]`},
		"cleo": {http.StatusForbidden, `"name":"cleo"`},
	} {
		jar, _ := cookiejar.New(nil)
		browser := &http.Client{Jar: jar}
		_, page := fetch(t, browser, in.URL()+"/errors", nil)
		action := regexp.MustCompile(`action="([^"]+)"`).FindStringSubmatch(page)
		if action == nil {
			t.Fatalf("no form to sign in: %s", page)
		}
		status, page := fetch(t, browser, html.UnescapeString(action[1]), url.Values{"username": {user}, "password": {secret}})
		if _, me := fetch(t, browser, in.URL()+"/api/v1/me", nil); status != want.status || !strings.Contains(me, want.me) {
			t.Errorf("%s is %s, and got %d %s", user, me, status, page)
		}
	}
	for client, want := range map[string]int{"ehs": http.StatusOK, "other": http.StatusUnauthorized} {
		script := clientcredentials.Config{ClientID: client, ClientSecret: secret, TokenURL: issuer + "/protocol/openid-connect/token"}
		if status, body := fetch(t, script.Client(t.Context()), in.URL()+"/api/v1/errors", nil); status != want {
			t.Errorf("the client %s got %d %s", client, status, body)
		}
	}
}
