package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/testkit/issuertest"
	"github.com/ehs/ehs/persistence/sqlite"
)

type claims = issuertest.Claims

func rule(claim, value string, permission access.Permission, services ...string) access.Rule {
	return access.Rule{Claim: claim, Value: value, Grant: access.Grant{Permissions: []access.Permission{permission}, Services: services}}
}

// me returns the principal as text, or the refusal's status and challenge.
func me(t *testing.T, client *http.Client, base, authorization string) string {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, base+"/api/v1/me", nil)
	request.Header.Set("Authorization", authorization)
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	var p access.Principal
	if response.StatusCode != http.StatusOK || json.NewDecoder(response.Body).Decode(&p) != nil {
		return fmt.Sprint(response.StatusCode, " ", response.Header.Get("WWW-Authenticate"))
	}
	return fmt.Sprintf("{%s %v}", p.Name, p.Grants)
}

func TestBearerTokens(t *testing.T) {
	issuer, other := issuertest.Start(t), issuertest.Start(t)
	config := access.OIDC{Issuer: issuer.URL, ClientID: issuertest.ClientID, Audiences: []string{"api://ehs"}}
	in := ehstest.Start(t, ehs.WithOIDC(config), ehs.WithAccessRules(
		rule("realm_access.roles", "ops", access.View), rule("resource_access.ehs.roles", "resender", access.Resend, "billing"),
		rule("roles", "Errors.Close", access.Close), rule("groups", "6f1c", access.Erase, "payroll"),
	))
	roles := func(names ...string) claims { return claims{"roles": names} }
	const refused = "401 Bearer"
	for name, c := range map[string]struct{ token, want string }{
		"Keycloak": {issuer.Token(claims{
			"aud": "account", "azp": "ehs", "preferred_username": "anna",
			"realm_access": roles("offline_access", "ops"), "resource_access": claims{"ehs": roles("resender")},
		}), "{anna [{[view] []} {[resend] [billing]}]}"},
		"another client's role": {issuer.Token(claims{"resource_access": claims{"shop": roles("resender", "ops")}}), "{subject []}"},
		"Entra": {
			issuer.Token(claims{"aud": "api://ehs", "azp": "script", "upn": "bob@example.org", "groups": []string{"0000", "6f1c"}},
				roles("Errors.Close")),
			"{bob@example.org [{[close] []} {[erase] [payroll]}]}",
		},
		"jEAP": {
			issuer.Token(claims{"aud": []string{"shop", "ehs"}, "ext_id": "4711", "userroles": []string{"test_@error_#view"}}),
			"{4711 [{[view] []}]}",
		},
		"within the skew":     {issuer.Token(claims{"exp": time.Now().Unix() - 1}), "{subject []}"},
		"expired":             {issuer.Token(claims{"exp": time.Now().Unix() - 60}), refused},
		"without an expiry":   {issuer.Token(claims{"exp": nil}), refused},
		"not yet valid":       {issuer.Token(claims{"nbf": time.Now().Unix() + 1800}), refused},
		"wrong audience":      {issuer.Token(claims{"aud": "account", "azp": "shop"}), refused},
		"without an audience": {issuer.Token(claims{"aud": nil}), refused},
		"wrong issuer":        {issuer.Token(claims{"iss": other.URL}), refused},
		"wrong key":           {other.Token(claims{"iss": issuer.URL}), refused},
		"no JWT":              {"a.b.\xff", refused},
		"empty":               {"", refused},
	} {
		if got := me(t, http.DefaultClient, in.URL(), "bearer "+c.token); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// instance runs a service without Kafka until the test ends, and returns its address.
func instance(t *testing.T, options ...ehs.Option) *url.URL {
	t.Helper()
	service, err := ehs.New(append(options, ehs.WithSystem("shop"), ehs.WithKafka(ehs.Kafka{Brokers: []string{"127.0.0.1:1"}}),
		ehs.WithDatabaseDriver("sqlite", sqlite.Open), ehs.WithLogger(zap.NewNop()), ehs.WithoutHTTPServer())...)
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		if err := service.Run(t.Context()); err != nil {
			t.Error(err)
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		response := httptest.NewRecorder()
		service.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/readyz", nil))
		if response.Code == http.StatusOK {
			break
		} else if !jobs.Sleep(ctx, 5*time.Millisecond) {
			t.Fatal(response.Body)
		}
	}
	server := httptest.NewServer(service.Handler())
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL)
	return address
}

func TestASignInCrossesInstancesBehindAProxy(t *testing.T) {
	issuer := issuertest.Start(t)
	issuer.Identity = claims{"preferred_username": "anna"}
	issuer.Access = claims{"aud": "account", "realm_access": claims{"roles": []string{"ops"}}}
	for name, stripped := range map[string]string{"stripped": "/ops/ehs", "not stripped": ""} {
		t.Run(name, func(t *testing.T) {
			var target atomic.Pointer[url.URL]
			forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target.Load()) }}
			proxy := httptest.NewServer(http.StripPrefix(stripped, forward))
			defer proxy.Close()
			var ahead atomic.Int64
			public := proxy.URL + "/ops/ehs"
			options := []ehs.Option{
				ehs.WithDatabase(ehs.Database{URL: "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")}),
				ehs.WithHTTP(ehs.HTTP{PublicURL: public}),
				ehs.WithOIDC(access.OIDC{Issuer: issuer.URL, ClientID: issuertest.ClientID}),
				ehs.WithAccessRules(rule("realm_access.roles", "ops", access.View)),
				ehs.WithClock(func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }),
			}
			first, second := instance(t, options...), instance(t, options...)
			jar, _ := cookiejar.New(nil)
			browser := &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
			visit := func(on *url.URL, method, address string, want int) (location string) {
				t.Helper()
				target.Store(on)
				request, _ := http.NewRequestWithContext(t.Context(), method, address, nil)
				request.Header.Set("Origin", proxy.URL)
				response, err := browser.Do(request)
				if err != nil {
					t.Fatal(err)
				}
				_ = response.Body.Close()
				if response.StatusCode != want {
					t.Fatalf("%s %.200s: got %d, want %d", method, address, response.StatusCode, want)
				}
				for _, cookie := range response.Cookies() {
					if !cookie.HttpOnly || cookie.Path != "/ops/ehs" || cookie.SameSite != http.SameSiteLaxMode {
						t.Errorf("the cookie is %s", cookie)
					}
				}
				return response.Header.Get("Location")
			}
			begin := func(page string) (callback string) {
				t.Helper()
				return visit(first, "POST", visit(first, "GET", public+page, http.StatusFound), http.StatusSeeOther)
			}
			signedIn := func(want bool) {
				t.Helper()
				if got := me(t, browser, public, ""); got != map[bool]string{true: "{anna [{[view] []}]}", false: "401 Bearer"}[want] {
					t.Fatalf("got %s, want signed in: %t", got, want)
				}
			}

			const page = "/errors?service=a%26b&q=x"
			callback, otherTab := begin(page), begin("/errors?"+strings.Repeat("id=&", 450))
			signedIn(false)
			visit(second, "GET", strings.Replace(callback, "state=", "state=x", 1), http.StatusUnauthorized)
			if back := visit(second, "GET", callback, http.StatusSeeOther); back != public+page {
				t.Errorf("back at %s", back)
			}
			visit(first, "GET", callback, http.StatusUnauthorized)
			visit(first, "GET", public+page, http.StatusOK)
			signedIn(true)
			home, _ := url.Parse(public + "/")
			copied := jar.Cookies(home)
			visit(second, "POST", public+"/auth/sign-out", http.StatusOK)
			signedIn(false)
			for _, cookie := range copied {
				cookie.Path = "/ops/ehs"
			}
			jar.SetCookies(home, copied)
			for _, on := range []*url.URL{first, second} {
				target.Store(on)
				signedIn(false)
			}

			visit(second, "GET", otherTab, http.StatusSeeOther)
			signedIn(true)
			ahead.Store(int64(8 * time.Hour))
			signedIn(false)
			visit(second, "GET", strings.Replace(begin(""), "code=", "code=x", 1), http.StatusUnauthorized)
		})
	}
}
