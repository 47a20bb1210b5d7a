package app

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/input"
	"github.com/ehs/ehs/internal/web"
)

// bareURL finds a URL that is no key's value, and so begins an issuer.
var bareURL = regexp.MustCompile(`(?i)(^|[^=\s]\s+|[,;]\s*)(https?://)`)

// jeapIssuers reads "https://a/realms/shop introspect=lightweight; https://b2b contexts=B2B keys=https://b2b/keys".
func jeapIssuers(s string) ([]access.JEAPIssuer, error) {
	lower := func(s string) (string, error) { return strings.ToLower(s), nil }
	upper := func(s string) ([]string, error) { return input.List(strings.ToUpper(s)), nil }
	all, err := rules(bareURL.ReplaceAllString(s, "$1;issuer=$2"), func(i *access.JEAPIssuer) map[string]setting {
		return map[string]setting{
			"ISSUER": single(&i.Issuer), "KEYS": single(&i.KeysURL), "CONTEXTS": parsed(&i.Contexts, upper), "EIAM": parsed(&i.EIAM, input.Bool),
			"INTROSPECT": parsed(&i.Introspect, lower), "INTROSPECTION_URL": single(&i.IntrospectionURL),
			"CLIENT_ID": single(&i.ClientID), "SECRET_FILE": single(&i.SecretFile),
		}
	})
	if err == nil && len(all) == 0 {
		err = fmt.Errorf("%q names no issuer", s)
	}
	return all, err
}

func (c *Config) validateJEAP(p *problems) {
	const where = "EHS_JEAP_ISSUERS (WithOIDC)"
	jeap := c.OIDC.JEAP
	p.unless(len(jeap.Issuers) == 0 || c.Auth == "oidc", where, "they count only with EHS_AUTH=oidc")
	p.unless(len(jeap.Issuers) > 0 || jeap.ResourceID+jeap.IntrospectionSecret+jeap.IntrospectionSecretFile == "", where,
		"name an issuer, since the resource id and the introspection secret count only for these")
	for n, i := range jeap.Issuers {
		check := func(ok bool, format string, args ...any) {
			p.unless(ok, fmt.Sprintf("%s: issuer %d", where, n+1), format, args...)
		}
		check(i.Issuer != "", "name it, as in its tokens' iss")
		check(slices.IndexFunc(jeap.Issuers, func(other access.JEAPIssuer) bool { return other.Issuer == i.Issuer }) == n, "it stands twice")
		check(isWebURL(cmp.Or(i.KeysURL, i.Issuer)), "write the URL of the issuer, or of its keys")
		for _, context := range i.Contexts {
			check(slices.Contains(web.Contexts(), context), "the context %q is none of %v", context, web.Contexts())
		}
		check(!i.EIAM || len(i.Contexts) == 0 || slices.Contains(i.Contexts, "USER"), "eIAM's tokens need the context USER")
		if i.Introspect == "" {
			check(i.IntrospectionURL+i.ClientID+i.SecretFile == "", "say when to introspect: lightweight or always")
			continue
		}
		check(i.Introspect == "lightweight" || i.Introspect == "always", "introspect is %q: write lightweight or always, or leave it out", i.Introspect)
		check(isWebURL(cmp.Or(i.IntrospectionURL, i.Issuer)), "write the URL for introspection")
		password, err := input.ReadSecret(jeap.IntrospectionSecret, cmp.Or(i.SecretFile, jeap.IntrospectionSecretFile))
		check(err == nil, "%v", err)
		check(err != nil || password != "", "introspection needs EHS_JEAP_INTROSPECTION_SECRET, or a secret-file")
	}
}
