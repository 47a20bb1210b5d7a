package web

import (
	"cmp"
	"context"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/ehs/ehs/httpapi/access"
)

// withUserInfo returns a sign-in's principal. It asks UserInfo if the tokens lack a rule's claim, as Okta's lack the groups.
// A failure only costs grants, since UserInfo may be on a host that is out of reach, or may not take our access token.
func (o *OIDC) withUserInfo(ctx context.Context, accessToken string, tokens []claims) access.Principal {
	principal, provider := o.mapping.principal(tokens...), o.provider.Load()
	missing := o.mapping.missingClaims(tokens)
	if provider.UserInfoEndpoint() == "" || len(missing) == 0 {
		return principal
	}
	var more claims
	info, err := provider.UserInfo(oidc.ClientContext(ctx, o.client), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: accessToken}))
	if err != nil || info.Subject != tokens[0].text("sub") || info.Claims(&more) != nil {
		// The error could quote the token.
		principal.Hint = cmp.Or(principal.Hint,
			"The issuer's UserInfo gave no usable answer at sign-in, so permissions may be missing. Sign out, and sign in again.")
		return principal
	}
	// An issuer may have filtered a claim for this client, so UserInfo adds to none that the tokens have.
	added := claims{}
	for _, claim := range missing {
		var values []any
		for _, value := range more.values(claim) {
			values = append(values, value)
		}
		added[claim] = values
	}
	return o.mapping.principal(append(tokens, added)...)
}
