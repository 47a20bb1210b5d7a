package web_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/testkit/issuertest"
)

const viewer, roleless, unauthorized, unavailable = "{subject [{[view] []}]}", "{subject []}", "401 Bearer", "503 "

var viewRole = []string{"test_@error_#view"}

func startWithJEAP(t *testing.T, main *issuertest.Issuer, jeap access.JEAP) *ehstest.Instance {
	return ehstest.Start(t, ehs.WithOIDC(access.OIDC{Issuer: main.URL, ClientID: issuertest.ClientID, JEAP: jeap}))
}

func TestJEAPTokens(t *testing.T) {
	plain, keycloak, gateway, eiam := issuertest.Start(t), issuertest.Start(t), issuertest.Start(t), issuertest.Start(t)
	in := startWithJEAP(t, plain, access.JEAP{Issuers: []access.JEAPIssuer{
		{Issuer: keycloak.URL}, {Issuer: "b2b", KeysURL: gateway.URL + "/keys", Contexts: []string{"B2B"}}, {Issuer: eiam.URL, EIAM: true},
	}})
	user := claims{"ctx": "USER", "aud": nil, "userroles": viewRole}
	partner := claims{"iss": "b2b", "ctx": "B2B", "bproles": claims{"12345": viewRole}}
	now := time.Now().Unix()
	for name, c := range map[string]struct{ token, want string }{
		"no audience":            {keycloak.Token(user), viewer},
		"an empty audience":      {keycloak.Token(user, claims{"aud": []string{}}), viewer},
		"our resource":           {keycloak.Token(user, claims{"aud": []string{"shop", issuertest.Resource}}), viewer},
		"another resource":       {keycloak.Token(user, claims{"aud": "shop", "azp": issuertest.ClientID}), unauthorized},
		"a system":               {keycloak.Token(user, claims{"ctx": "SYS"}), viewer},
		"no context":             {keycloak.Token(user, claims{"ctx": nil, "aud": issuertest.Resource}), unauthorized},
		"a context out of reach": {keycloak.Token(user, claims{"ctx": "B2B"}), unauthorized},
		"RS512":                  {keycloak.Sign("RS512", user), viewer},
		"RS384":                  {keycloak.Sign("RS384", user), unauthorized},
		"just expired":           {keycloak.Token(user, claims{"exp": now - 1}), viewer},
		"expired":                {keycloak.Token(user, claims{"exp": now - 31}), unauthorized},
		"about to be valid":      {keycloak.Token(user, claims{"nbf": now + 29}), viewer},
		"not yet valid":          {keycloak.Token(user, claims{"nbf": now + 200}), unauthorized},
		"another issuer's key":   {gateway.Token(user, claims{"iss": keycloak.URL}), unauthorized},

		"a partner, whatever the audience": {gateway.Token(partner, claims{"aud": "shop"}), viewer},
		"a user at the gateway":            {gateway.Token(partner, user), unauthorized},

		"eIAM":                   {eiam.Token(claims{"aud": nil, "role": viewRole, "userExtId": "4711"}), "{4711 [{[view] []}]}"},
		"eIAM's role elsewhere":  {keycloak.Token(claims{"aud": nil, "ctx": "USER", "role": viewRole}), roleless},
		"a partner through eIAM": {eiam.Token(claims{"ctx": "B2B", "aud": "shop"}), unauthorized},

		"plain OIDC":                     {plain.Token(claims{"userroles": viewRole}), viewer},
		"plain OIDC without an audience": {plain.Token(user), unauthorized},
		"plain OIDC that claims a B2B":   {plain.Token(user, claims{"ctx": "B2B", "aud": "shop"}), unauthorized},
		"plain OIDC for jEAP's resource": {plain.Token(user, claims{"aud": issuertest.Resource}), unauthorized},
	} {
		if got := me(t, http.DefaultClient, in.URL(), "Bearer "+c.token); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestUnreachableKeysAreAnOutageAndNoBadToken(t *testing.T) {
	plain, keycloak := issuertest.Start(t), issuertest.Start(t)
	in := startWithJEAP(t, plain, access.JEAP{ResourceID: issuertest.ClientID, Issuers: []access.JEAPIssuer{{Issuer: keycloak.URL}}})
	for _, issuer := range []*issuertest.Issuer{plain, keycloak} {
		for i, want := range []string{unavailable, roleless} {
			issuer.Down.Store(i == 0)
			if got := me(t, http.DefaultClient, in.URL(), "Bearer "+issuer.Token(claims{"ctx": "SYS"})); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
}

func TestIntrospection(t *testing.T) {
	light, always, never := issuertest.Start(t), issuertest.Start(t), issuertest.Start(t)
	file := filepath.Join(t.TempDir(), "secret")
	write := func(secret string) {
		if err := os.WriteFile(file, []byte(secret+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("old")
	in := startWithJEAP(t, light, access.JEAP{IntrospectionSecret: issuertest.ResourceSecret, Issuers: []access.JEAPIssuer{
		{Issuer: light.URL, Introspect: "lightweight"}, {Issuer: always.URL, Introspect: "always", SecretFile: file}, {Issuer: never.URL},
	}})
	check := func(what string, issuer *issuertest.Issuer, c claims, want string) {
		t.Helper()
		issuer.Introspected.Store("subject", claims{"userroles": viewRole})
		if got := me(t, http.DefaultClient, in.URL(), "Bearer "+issuer.Token(claims{"ctx": "SYS", "aud": nil}, c)); got != want {
			t.Errorf("%s: got %s, want %s", what, got, want)
		}
	}
	pruned := claims{"roles_pruned_chars": 9000}
	check("pruned", light, pruned, viewer)
	check("by scope", light, claims{"scope": "openid lightweight"}, viewer)
	check("a whole token", light, claims{"scope": "openid"}, roleless)
	check("its own claims stay", light, claims{"scope": "lightweight", "userroles": []string{}}, roleless)
	check("not set up", never, pruned, roleless)
	check("a wrong secret", always, nil, unavailable)
	write(issuertest.ResourceSecret)
	check("a rotated secret", always, nil, viewer)
	check("not active", always, claims{"sub": "revoked", "userroles": viewRole}, unauthorized)
	always.Down.Store(true)
	check("out of reach", always, nil, unavailable)
}

func TestAnOldLinkLeadsThroughSignInAndTheTrailNamesTheUser(t *testing.T) {
	issuer := issuertest.Start(t)
	issuer.Identity, issuer.Access = claims{"userExtId": "4711", "given_name": "Anna"}, claims{"scope": "lightweight"}
	issuer.Introspected.Store("subject", claims{"role": []string{"test"}})
	in := startWithJEAP(t, issuer, access.JEAP{
		IntrospectionSecret: issuertest.ResourceSecret,
		Issuers:             []access.JEAPIssuer{{Issuer: issuer.URL, EIAM: true, Introspect: "lightweight"}},
	})
	in.Produce(consumer.Record{Topic: ehstest.ErrorTopic, Headers: []consumer.Header{{Key: "ehs-topic", Value: []byte("orders")}}})
	e := in.Errors()[0]
	jar, _ := cookiejar.New(nil)
	visit := func(method, address string) (landed, body string) {
		t.Helper()
		request, _ := http.NewRequestWithContext(t.Context(), method, address, nil)
		response, err := (&http.Client{Jar: jar}).Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		content, _ := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %d %s", response.Request.URL, response.StatusCode, content)
		}
		return response.Request.URL.String(), string(content)
	}
	for link, page := range map[string]string{
		"/error-details/" + e.ID.String():            "/errors/" + e.ID.String(),
		"/error-group-details/" + e.GroupID.String(): "/groups/" + e.GroupID.String(),
	} {
		visit("POST", in.URL()+"/auth/sign-out")
		form, _ := visit("GET", in.URL()+link)
		if landed, _ := visit("POST", form); landed != in.URL()+page {
			t.Errorf("%s led to %s", link, landed)
		}
	}
	visit("DELETE", in.URL()+"/api/error/"+e.ID.String())
	_, details := visit("GET", in.URL()+"/api/error/"+e.ID.String()+"/details")
	if !strings.Contains(details, `"authContext":"USER","subject":"subject"`) ||
		!strings.Contains(details, `"extId":"4711","givenName":"Anna"`) {
		t.Error(details)
	}
}
