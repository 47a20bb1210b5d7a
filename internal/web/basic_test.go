package web_test

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/web"
)

func basic(credentials string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
}

func TestBasicFollowsARotatedFile(t *testing.T) {
	hash := func(password string) string {
		hashed, _ := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		return strings.Replace(string(hashed), "$2a$", "$2y$", 1) // as htpasswd writes it
	}
	file := filepath.Join(t.TempDir(), "users")
	write := func(content string) {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	old := hash("old")
	write("\uFEFF# operators\r\nanna:pl,a:in\r\n\r\nbob:" + old + "\n")
	in := ehstest.Start(t,
		ehs.WithBasicAuth(access.Basic{UsersFile: file}), ehs.WithAccessRules(rule("sub", "anna", access.View, "billing")))
	check := func(cases map[string]string) {
		t.Helper()
		for credentials, want := range cases {
			if got := me(t, http.DefaultClient, in.URL(), basic(credentials)); got != want {
				t.Errorf("%s: got %s, want %s", credentials, got, want)
			}
		}
	}
	const refused = `401 Basic realm="ehs", charset="UTF-8"`
	check(map[string]string{
		"anna:pl,a:in": "{anna [{[view] [billing]}]}", "bob:old": "{bob []}",
		"anna:": refused, "anna:old": refused, "bob:wrong": refused, "bob:" + old: refused, "carl:": refused, ":": refused,
	})
	write("bob:" + hash("new"))
	check(map[string]string{"bob:new": "{bob []}", "bob:old": refused, "anna:pl,a:in": refused})
}

func TestBasicWithoutRulesAllowsEverything(t *testing.T) {
	b := web.NewBasic(access.Basic{Users: "anna:one, bob:two"}, web.Mapping{}, nil, nil, time.Now)
	p, err := b.Authenticate(&http.Request{Header: http.Header{"Authorization": {basic("bob:two")}}})
	if err != nil || p.Name != "bob" || !p.May(access.Erase, "any") {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestBasicRefusesEntriesThatCannotWork(t *testing.T) {
	for _, users := range []string{
		"", "anna", "anna:", "anna:s3cr3t,more", "anna:{SHA}s3cr3t", "anna:$apr1$salt$s3cr3t", "anna:s3cr3t,anna:other",
	} {
		if _, err := web.BasicUsers(access.Basic{Users: users}); err == nil || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%q: %v", users, err)
		}
	}
}
