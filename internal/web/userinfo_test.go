package web_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/testkit/issuertest"
)

// signIn returns the page that a new browser gets after signing in.
func signIn(t *testing.T, address string) (status int, page string) {
	t.Helper()
	jar, _ := cookiejar.New(nil)
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		request, _ := http.NewRequestWithContext(t.Context(), method, address, nil)
		response, err := (&http.Client{Jar: jar}).Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		status, page, address = response.StatusCode, string(body), response.Request.URL.String()
	}
	return status, page
}

func TestGroupsThatTheTokensLack(t *testing.T) {
	issuer := issuertest.Start(t)
	in := ehstest.Start(t, ehs.WithOIDC(access.OIDC{Issuer: issuer.URL, ClientID: issuertest.ClientID}),
		ehs.WithAccessRules(rule("groups", "ops", access.View), rule("roles", "viewer", access.View)))
	ops, nothing := claims{"sub": "subject", "groups": []string{"ops"}}, claims{"sub": "subject"}
	overage := claims{"_claim_names": claims{"groups": "src1"}, "_claim_sources": claims{"src1": claims{"endpoint": issuer.URL}}}
	for name, c := range map[string]struct {
		identity, userInfo claims
		status             int
		words              string
	}{
		"Okta has them in UserInfo":   {nil, ops, http.StatusOK, ""},
		"UserInfo has none":           {nil, nothing, http.StatusForbidden, "lacks.<"},
		"UserInfo is another user's":  {nil, claims{"sub": "other", "groups": []string{"ops"}}, http.StatusForbidden, "no usable answer"},
		"UserInfo refuses":            {nil, nil, http.StatusForbidden, "no usable answer"},
		"it refuses, and a role fits": {claims{"roles": "viewer"}, nil, http.StatusOK, ""},
		"Entra has too many":          {overage, nothing, http.StatusForbidden, "app roles"},
		"Entra's other mark":          {claims{"hasgroups": true}, nil, http.StatusForbidden, "app roles"},
		"too many, and a role fits":   {claims{"hasgroups": true, "roles": "viewer"}, nothing, http.StatusOK, ""},
		"the tokens lack another":     {claims{"groups": "none"}, ops, http.StatusForbidden, "lacks.<"},
		"the tokens lack nothing":     {claims{"roles": "none", "groups": "none"}, ops, http.StatusForbidden, "lacks.<"},
	} {
		issuer.Identity, issuer.UserInfo = c.identity, c.userInfo
		if status, page := signIn(t, in.URL()+"/errors"); status != c.status || !strings.Contains(page, c.words) {
			t.Errorf("%s: got %d %s", name, status, page)
		}
	}
}
