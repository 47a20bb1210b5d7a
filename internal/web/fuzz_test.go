package web

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/persistence"
)

func FuzzRole(f *testing.F) {
	for _, seed := range []string{
		"shop", "shop_", "shop_@error_#view", "shop_%t_#retry", "shop_:t_@error_!delete", "shop_%t_!view",
		"shop_@_#view", "shop_eu_@error", "shopx", "shop_#view_@error",
	} {
		f.Add(seed)
	}
	grammar := regexp.MustCompile(`^shop(?:(?:_%[^_]+)?(?:_@([^_]+))?(?:_#([^_]+))?|(?:_:[^_]+)?(?:_@([^_]+))?(?:_!([^_]+))?)$`)
	f.Fuzz(func(t *testing.T, role string) {
		resource, operation, ok := Mapping{System: "shop"}.parseRole(role)
		want := grammar.FindStringSubmatch(role)
		if ok != (want != nil) || ok && (resource != want[1]+want[3] || operation != want[2]+want[4]) {
			t.Errorf("%q is %q, %q, %t; want %q", role, resource, operation, ok, want)
		}
	})
}

func FuzzClaims(f *testing.F) {
	for _, seed := range []string{
		`{"iss":"a","sub":"\u0000","userroles":["shop"]}`, `{"iss":1,"bproles":{"1":[["shop_#view"]]}}`,
		`{"a":{"b":[1e30,null,true]},"a.b":"ops"}`, `[]`, `null`,
	} {
		f.Add([]byte(seed))
	}
	rule := access.Rule{Claim: "a.b", Value: "ops", Grant: access.Grant{Permissions: access.Permissions()}}
	mapping := Mapping{System: "shop", Rules: []access.Rule{rule}}
	f.Fuzz(func(t *testing.T, payload []byte) {
		var c claims
		_ = json.Unmarshal(payload, &c)
		if got := claimedIssuer("e30." + base64.RawURLEncoding.EncodeToString(payload) + ".sig"); got != c.text("iss") {
			t.Errorf("%q claims the issuer %q", payload, got)
		}
		who := mapping.principal(c)
		entitled := slices.ContainsFunc(flatten(map[string]any(c)), regexp.MustCompile(`^(shop|ops$)`).MatchString)
		if who.Name != text.Name(who.Name) || who.Identity.Subject != text.Name(who.Identity.Subject) || len(who.Grants) > 0 && !entitled {
			t.Errorf("%q is %+v", payload, who)
		}
	})
}

func FuzzBasicUsers(f *testing.F) {
	for _, seed := range []string{"", "a:b, c : d:e", "\uFEFF# note\r\na:b", "a", "a:1,a:2", "a:{SHA}x", "a:$apr1$x$y"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entries string) {
		users, err := BasicUsers(access.Basic{Users: entries + "\nanna:s3cr3t"})
		if err != nil && strings.Contains(err.Error(), "s3cr3t") || err == nil && users["anna"] != "s3cr3t" {
			t.Errorf("%q gives %q, %v", entries, users, err)
		}
		for name, password := range users {
			if name == "" || password == "" || name[0] == '#' || !strings.Contains(entries+"s3cr3t", password) {
				t.Errorf("%q lets %q in with %q", entries, name, password)
			}
		}
	})
}

type fixedKey struct{ persistence.Unimplemented }

func (fixedKey) Document(context.Context, string) (persistence.Document, error) {
	return persistence.Document{Version: 1, Value: make([]byte, 32)}, nil
}

func FuzzCookie(f *testing.F) {
	for _, seed := range []string{"", "anna", "session=; session=AAAA", `session="`, "\x00<\xff"} {
		f.Add(seed, uint16(len(seed)))
	}
	jar := &cookies{store: fixedKey{}, public: &url.URL{}, now: time.Now}
	f.Fuzz(func(t *testing.T, s string, at uint16) {
		request := func(header string) *http.Request { return &http.Request{Header: http.Header{"Cookie": {header}}} }
		w := httptest.NewRecorder()
		if setCookie(jar, w, request(""), "session", []byte(s), time.Hour) != nil {
			return // too large
		}
		cookie, _ := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
		got, err := readCookie[[]byte](jar, request("session=junk; session="+cookie.Value), "session")
		if err != nil || string(got.Value) != s {
			t.Errorf("%q came back as %q, %v", s, got.Value, err)
		}
		altered, _ := base64.RawURLEncoding.DecodeString(cookie.Value)
		altered[int(at)%len(altered)] ^= 1
		for _, bad := range [][2]string{
			{"session", s}, {"session", "session=" + base64.RawURLEncoding.EncodeToString(altered)}, {"other", "other=" + cookie.Value},
		} {
			if _, err := readCookie[[]byte](jar, request(bad[1]), bad[0]); !errors.Is(err, access.ErrUnauthenticated) {
				t.Errorf("%q: %v", bad[1], err)
			}
		}
	})
}
