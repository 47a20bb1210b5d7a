package cli

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/httpapi/access"
)

func fileWith(t *testing.T, content string) string {
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestSignInByPassword(t *testing.T) {
	s := startShop(t, 1, ehs.WithBasicAuth(access.Basic{Users: "anna:sesame-1234"}))
	s.exits(exitFailed, "errors").says("EHS_USER")
	s.env["EHS_USER"] = "anna"
	s.exits(exitUsage, "errors").says("EHS_PASSWORD")
	s.env["EHS_PASSWORD_FILE"] = fileWith(t, "sesame-1234\n")
	s.exits(0, "errors")
	s.env["EHS_TOKEN"] = "other"
	s.exits(exitUsage, "errors").says("not both")
}

func TestSignInByTokenOverTLS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer abc" || r.URL.Path != "/ehs/api/v1/errors" {
			http.Redirect(w, r, "/login?state=1", http.StatusFound)
			return
		}
		_, _ = io.WriteString(w, `{"errors": [{"code": "DECLINED"}]}`)
	}))
	defer server.Close()
	s := shellAt(t, server.URL+"/ehs")
	s.exits(exitFailed, "errors").says("certificate")
	s.env["EHS_CA_FILE"] = fileWith(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	s.exits(exitFailed, "errors").says("redirects to /login;")
	s.env["EHS_TOKEN_FILE"] = fileWith(t, "abc\n")
	s.exits(0, "errors").says("DECLINED")
}

func TestSecretsOnTheCommandLineAreRefusedAndNotRepeated(t *testing.T) {
	const address = "http://anna:s3cr3t@127.0.0.1:1"
	for _, arg := range []string{"--url=" + address, "--url=" + address + "x", address, "--password=s3cr3t", "--token=s3cr3t"} {
		if said := shellAt(t, "").exits(exitUsage, "errors", arg).stderr; strings.Contains(said, "s3cr3t") {
			t.Errorf("%s: %s", arg, said)
		}
	}
}

func TestHelpNeedsNoService(t *testing.T) {
	for name := range commands() {
		shellAt(t, "").exits(0, name, "--help").says("Usage: ehs "+name, "--url", "EHS_TOKEN")
		shellAt(t, "").exits(exitUsage, name).says("set EHS_URL")
	}
}
