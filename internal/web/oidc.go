package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/persistence"
)

// CallbackPath is the route that the issuer sends a browser back to.
const CallbackPath = "/auth/callback"

const (
	// loginCookie is followed by the state, so that several tabs can sign in at once.
	loginCookie   = "ehs_login_"
	loginLifetime = 15 * time.Minute
)

// OIDC authenticates by session cookie or bearer token. It asks the issuer when it first needs to.
type OIDC struct {
	config   access.OIDC
	mapping  Mapping
	cookies  *cookies
	client   *http.Client
	provider atomic.Pointer[oidc.Provider]
	// jeap holds the issuers that follow jEAP's rules, by their iss.
	jeap map[string]*jeapIssuer
}

// NewOIDC connects to nothing.
func NewOIDC(config access.OIDC, mapping Mapping, public *url.URL, store persistence.Documents, now func() time.Time) *OIDC {
	if len(config.Scopes) == 0 {
		config.Scopes = []string{"profile", "email"}
	}
	config.SessionLifetime = cmp.Or(config.SessionLifetime, 8*time.Hour)
	// Calls are rare, and an idle connection would outlive Run.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	client := &http.Client{Timeout: 10 * time.Second, Transport: transport}
	return &OIDC{
		config: config, mapping: mapping, cookies: &cookies{store: store, public: public, now: now},
		client: client, jeap: jeapIssuers(config.JEAP, client),
	}
}

// Authenticate implements access.Authenticator.
func (o *OIDC) Authenticate(r *http.Request) (access.Principal, error) {
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return o.readSession(r)
	}
	bearer = strings.TrimSpace(bearer)
	c, err := o.accept(r.Context(), bearer)
	if err != nil {
		return access.Principal{}, err
	}
	return o.mapping.principal(c), nil
}

// accept returns a bearer token's claims, if the token is for us.
func (o *OIDC) accept(ctx context.Context, bearer string) (claims, error) {
	if issuer := o.jeap[claimedIssuer(bearer)]; issuer != nil {
		return issuer.accept(ctx, bearer)
	}
	token, c, err := o.verify(ctx, bearer)
	if err != nil {
		return nil, err
	}
	ours := func(audience string) bool {
		return audience == o.config.ClientID || slices.Contains(o.config.Audiences, audience)
	}
	// Keycloak names the client in azp, and in aud only by a mapper.
	if !slices.ContainsFunc(token.Audience, ours) && c["azp"] != o.config.ClientID {
		return nil, refuse("the token is for %q: have it issued for %s, add its audience to EHS_OIDC_AUDIENCES, "+
			"or name a jEAP issuer in EHS_JEAP_ISSUERS",
			token.Audience, o.config.ClientID)
	}
	return c, nil
}

func (o *OIDC) discover(ctx context.Context) (*oidc.Provider, error) {
	if provider := o.provider.Load(); provider != nil {
		return provider, nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, o.client), o.config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("ask the OIDC issuer %s: %w", o.config.Issuer, err)
	}
	o.provider.Store(provider)
	return provider, nil
}

func (o *OIDC) verify(ctx context.Context, raw string) (*oidc.IDToken, claims, error) {
	provider, err := o.discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	return verify(ctx, provider.Verifier(verifierConfig()), raw)
}

func (o *OIDC) oauth(ctx context.Context) (*oauth2.Config, error) {
	provider, err := o.discover(ctx)
	if err != nil {
		return nil, err
	}
	clientSecret, err := text.ReadSecret(o.config.ClientSecret, o.config.ClientSecretFile)
	endpoint := provider.Endpoint()
	if clientSecret == "" {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: o.config.ClientID, ClientSecret: clientSecret, Endpoint: endpoint,
		RedirectURL: o.cookies.public.String() + CallbackPath, Scopes: append([]string{oidc.ScopeOpenID}, o.config.Scopes...),
	}, err
}

// login is a sign-in that has begun.
type login struct{ Nonce, Verifier, Route string }

// Begin returns the issuer's page to send the browser to. Afterwards it comes back to the route.
func (o *OIDC) Begin(w http.ResponseWriter, r *http.Request, route string) (string, error) {
	config, err := o.oauth(r.Context())
	if err != nil {
		return "", err
	}
	if encoded, _ := json.Marshal(route); len(encoded) > 2000 { // it must fit the cookie
		route = "/"
	}
	state, l := rand.Text(), login{Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Route: route}
	address := config.AuthCodeURL(state, oidc.Nonce(l.Nonce), oauth2.S256ChallengeOption(l.Verifier))
	return address, setCookie(o.cookies, w, r, loginCookie+state, l, loginLifetime)
}

// Finish starts the session from the issuer's callback, and returns the route that Begin was given.
func (o *OIDC) Finish(w http.ResponseWriter, r *http.Request) (route string, err error) {
	query := r.URL.Query()
	l, err := readCookie[login](o.cookies, r, loginCookie+query.Get("state"))
	if err != nil {
		return "", fmt.Errorf("%w: the sign-in has expired, or it began in another browser or at another address than %s",
			err, o.cookies.public)
	}
	o.cookies.remove(w, loginCookie+query.Get("state"))
	if refusal := query.Get("error"); refusal != "" {
		return "", refuse("the issuer answered %s", text.Name(refusal+" "+query.Get("error_description")))
	}
	accessToken, tokens, err := o.exchange(r.Context(), query.Get("code"), l.Value)
	if err != nil {
		return "", err
	}
	return l.Value.Route, o.beginSession(w, r, o.withUserInfo(r.Context(), accessToken, tokens))
}

func (o *OIDC) exchange(ctx context.Context, code string, l login) (accessToken string, _ []claims, _ error) {
	config, err := o.oauth(ctx)
	if err != nil {
		return "", nil, err
	}
	answer, err := config.Exchange(oidc.ClientContext(ctx, o.client), code, oauth2.VerifierOption(l.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		err = refuse("the issuer refused the code with %s %s", refusal.Response.Status, refusal.ErrorCode)
	}
	if err != nil {
		return "", nil, text.HideSecretsIn(err, config.ClientSecret)
	}
	raw, _ := answer.Extra("id_token").(string)
	token, identity, err := o.verify(ctx, raw)
	if err != nil {
		return "", nil, err
	}
	if token.Nonce != l.Nonce || !slices.Contains(token.Audience, o.config.ClientID) {
		return "", nil, refuse("the ID token belongs to another sign-in")
	}
	// Keycloak puts roles in the access token only. Other issuers' access tokens are opaque.
	_, roles, _ := o.verify(ctx, answer.AccessToken)
	if issuer := o.jeap[o.config.Issuer]; issuer != nil {
		issuer.convert(identity)
		if roles != nil {
			issuer.convert(roles)
			err = issuer.introspect(ctx, answer.AccessToken, roles)
		}
	}
	return answer.AccessToken, []claims{identity, roles}, err
}
