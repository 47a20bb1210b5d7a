package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
)

// Contexts returns the values that jEAP's claim ctx can have.
func Contexts() []string { return []string{"USER", "SYS", "B2B"} }

// jeapIssuer checks one issuer's tokens by jEAP's rules.
type jeapIssuer struct {
	access.JEAPIssuer
	resourceID, secret string
	verifier           *oidc.IDTokenVerifier
	client             *http.Client
}

func jeapIssuers(config access.JEAP, client *http.Client) map[string]*jeapIssuer {
	issuers := map[string]*jeapIssuer{}
	for _, i := range config.Issuers {
		keycloak := strings.TrimSuffix(i.Issuer, "/") + "/protocol/openid-connect"
		i.IntrospectionURL = cmp.Or(i.IntrospectionURL, keycloak+"/token/introspect")
		i.ClientID, i.SecretFile = cmp.Or(i.ClientID, config.ResourceID), cmp.Or(i.SecretFile, config.IntrospectionSecretFile)
		if len(i.Contexts) == 0 {
			i.Contexts = []string{"USER", "SYS"}
		}
		i.KeysURL = cmp.Or(i.KeysURL, keycloak+"/certs")
		keys := oidc.NewRemoteKeySet(oidc.ClientContext(context.Background(), client), i.KeysURL)
		verifier := oidc.NewVerifier(i.Issuer, keys, verifierConfig(oidc.RS256, oidc.RS512))
		issuers[i.Issuer] = &jeapIssuer{i, config.ResourceID, config.IntrospectionSecret, verifier, client}
	}
	return issuers
}

func (i *jeapIssuer) accept(ctx context.Context, raw string) (claims, error) {
	token, c, err := verify(ctx, i.verifier, raw)
	if err != nil {
		return nil, err
	}
	i.convert(c)
	notBefore, _ := c["nbf"].(float64) // go-oidc allows five minutes
	audience := slices.DeleteFunc(token.Audience, func(name string) bool { return name == "" })
	switch {
	case notBefore > float64(time.Now().Add(clockSkew).Unix()):
		return nil, refuse("the token is not valid yet")
	case !slices.Contains(i.Contexts, c.text("ctx")):
		return nil, refuse("the token's ctx is %q, and from this issuer it must be one of %v", text.Name(c.text("ctx")), i.Contexts)
	case c.text("ctx") != "B2B" && len(audience) > 0 && !slices.Contains(audience, i.resourceID):
		return nil, refuse("the token is for %q, not for %s (EHS_JEAP_RESOURCE_ID)", audience, i.resourceID)
	}
	return c, i.introspect(ctx, raw, c)
}

// convert gives an eIAM token jEAP's claims.
func (i *jeapIssuer) convert(c claims) {
	if !i.EIAM {
		return
	}
	for theirs, ours := range map[string]string{"role": "userroles", "userExtId": "ext_id"} {
		if c[theirs] != nil {
			c[ours] = c[theirs]
		}
	}
	c["ctx"] = "USER"
}

// introspect refuses a token that is no longer active, and adds the claims that it lacks, if the issuer is set up for that.
func (i *jeapIssuer) introspect(ctx context.Context, raw string, c claims) error {
	_, pruned := c["roles_pruned_chars"]
	if lightweight := pruned || c.has("scope", "lightweight"); i.Introspect == "" || i.Introspect == "lightweight" && !lightweight {
		return nil
	}
	answer, err := i.callIntrospection(ctx, raw)
	if err != nil {
		return fmt.Errorf("introspect a token of %s: %w", i.Issuer, err)
	}
	if answer["active"] != true {
		return refuse("the issuer says that the token is not active")
	}
	i.convert(answer)
	for name, value := range answer {
		if c[name] == nil {
			c[name] = value
		}
	}
	return nil
}

// callIntrospection asks the issuer about the token, as RFC 7662 describes.
func (i *jeapIssuer) callIntrospection(ctx context.Context, raw string) (answer claims, err error) {
	password, err := text.ReadSecret(i.secret, i.SecretFile)
	if err != nil {
		return nil, err
	}
	defer func() { err = text.HideSecretsIn(err, password, raw) }()
	form := url.Values{"token": {raw}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, i.IntrospectionURL, strings.NewReader(form))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	request.SetBasicAuth(url.QueryEscape(i.ClientID), url.QueryEscape(password))
	response, err := i.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered the client %s with %s", i.ClientID, response.Status)
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 8<<20)).Decode(&answer)
	return answer, err
}
