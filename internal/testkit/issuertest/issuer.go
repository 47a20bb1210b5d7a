// Package issuertest is an OIDC issuer for tests. It requires the code flow with PKCE.
package issuertest

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"
)

// ClientID is the one client, which is public.
const ClientID = "ehs"

// Resource is the client that may introspect tokens. Its secret has characters that form encoding must escape.
const (
	Resource       = "test-error-handling-service"
	ResourceSecret = "s3cr3t+/ &"
)

// Claims are the claims of a token.
type Claims = map[string]any

// Issuer signs in whoever presses the button on its page.
type Issuer struct {
	URL string
	// Identity and Access go into the ID token and the access token of each sign-in.
	Identity, Access Claims
	// UserInfo is what that endpoint answers. Without it, the endpoint refuses every token.
	UserInfo Claims

	// Down makes it answer everything but discovery with 503.
	Down atomic.Bool
	// Introspected holds, by a token's sub, the claims that introspection adds. Other tokens are not active.
	Introspected sync.Map

	key   *rsa.PrivateKey
	codes sync.Map
}

// Start runs an issuer until the test ends.
func Start(t testing.TB) *Issuer {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	i, mux := &Issuer{key: key}, http.NewServeMux()
	discovery := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "key", Algorithm: oidc.RS256}}}
	mux.Handle("/", discovery)
	mux.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		recorded, document := httptest.NewRecorder(), Claims{}
		discovery.ServeHTTP(recorded, r)
		_ = json.Unmarshal(recorded.Body.Bytes(), &document)
		document["userinfo_endpoint"] = i.URL + "/userinfo"
		_ = json.NewEncoder(w).Encode(document)
	})
	mux.HandleFunc("GET /userinfo", func(w http.ResponseWriter, r *http.Request) {
		if i.UserInfo == nil || !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer ey") {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_ = json.NewEncoder(w).Encode(i.UserInfo)
	})
	mux.HandleFunc("GET /auth", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!doctype html><title>Issuer</title><form method="post"><button id="sign-in">Sign in</button></form>`)
	})
	mux.HandleFunc("POST /auth", i.authorize)
	mux.HandleFunc("POST /token", i.exchange)
	mux.HandleFunc("GET /protocol/openid-connect/certs", func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = "/keys"
		discovery.ServeHTTP(w, r)
	})
	mux.HandleFunc("POST /protocol/openid-connect/token/introspect", i.introspect)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i.Down.Load() && !strings.HasPrefix(r.URL.Path, "/.well-known/") {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	i.URL = server.URL
	discovery.SetIssuer(server.URL)
	return i
}

// Token signs a token that is valid for the client for an hour, unless the claims say otherwise.
func (i *Issuer) Token(claims ...Claims) string { return i.Sign(oidc.RS256, claims...) }

// Sign is Token with another algorithm for RSA keys.
func (i *Issuer) Sign(algorithm string, claims ...Claims) string {
	all := Claims{"iss": i.URL, "aud": ClientID, "sub": "subject", "exp": time.Now().Add(time.Hour).Unix()}
	for _, c := range claims {
		maps.Copy(all, c)
	}
	payload, _ := json.Marshal(all)
	return oidctest.SignIDToken(i.key, "key", algorithm, string(payload))
}

func (i *Issuer) introspect(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
	client, encoded, _ := r.BasicAuth()
	if secret, _ := url.QueryUnescape(encoded); client != Resource || secret != ResourceSecret {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	var token struct{ Sub string }
	payload, _ := base64.RawURLEncoding.DecodeString(strings.Split(r.PostFormValue("token")+"..", ".")[1])
	_ = json.Unmarshal(payload, &token)
	stored, active := i.Introspected.Load(token.Sub)
	answer := Claims{"active": active}
	if active {
		maps.Copy(answer, stored.(Claims))
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	request, code := r.URL.Query(), rand.Text()
	if request.Get("client_id") != ClientID || request.Get("response_type") != "code" || request.Get("code_challenge_method") != "S256" {
		http.Error(w, "the code flow with PKCE is required", http.StatusBadRequest)
		return
	}
	i.codes.Store(code, request)
	w.Header().Set("Location", request.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {request.Get("state")}}.Encode())
	w.WriteHeader(http.StatusSeeOther)
}

func (i *Issuer) exchange(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
	stored, _ := i.codes.LoadAndDelete(r.FormValue("code"))
	request, _ := stored.(url.Values)
	if request.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) ||
		request.Get("redirect_uri") != r.FormValue("redirect_uri") {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"error": "invalid_grant"}`)
		return
	}
	_, _ = fmt.Fprintf(w, `{"token_type": "Bearer", "id_token": %q, "access_token": %q}`,
		i.Token(Claims{"nonce": request.Get("nonce")}, i.Identity), i.Token(i.Access))
}
