package app

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/internal/web"
)

func (c *Config) jeapSettings() []setting {
	jeap, agir := &c.OIDC.JEAP, &c.agir
	return slices.Concat(section{name: "jeap-tokens", option: "WithOIDC"}.of([]setting{
		{name: "JEAP_ISSUERS", value: parsed(&jeap.Issuers, jeapIssuers), check: c.checkJEAPIssuers,
			help: "The issuers whose bearer tokens follow [jEAP's rules](jeap-api.md#tokens)"},
		{name: "JEAP_RESOURCE_ID", value: verbatim(&jeap.ResourceID), defText: "the service's name",
			help: "The audience of such a token, if it has one"},
		{name: "JEAP_INTROSPECTION_SECRET", value: secret(&jeap.IntrospectionSecret, &jeap.IntrospectionSecretFile),
			sentTo: []string{"JEAP_ISSUERS"},
			help:   "The client secret for issuers with `introspect`"},
	}), section{name: "agir", option: "WithTaskManager"}.of([]setting{
		{name: "AGIR_URL", value: verbatim(&agir.URL), help: "Agir's address, to which `api/tasks` is added"},
		{name: "AGIR_TOKEN_URL", value: verbatim(&agir.TokenURL), defText: "required",
			help: "Where to get a token, by OAuth2's client credentials grant"},
		{name: "AGIR_CLIENT_ID", value: verbatim(&agir.ClientID), defText: "required", help: "The client that asks for the token"},
		{name: "AGIR_CLIENT_SECRET", value: secret(&agir.ClientSecret, &agir.ClientSecretFile), defText: "required",
			help: "That client's secret"},
		{name: "AGIR_SCOPES", value: list(&agir.Scopes), help: "The scopes to ask for"},
		{name: "AGIR_SYSTEM", value: verbatim(&agir.System), defText: "the system", help: "The system of the task type"},
		{name: "AGIR_DOMAIN", value: verbatim(&agir.Domain), defText: "`error-handling`", help: "The domain of the task type"},
		{name: "AGIR_PRIORITY", value: verbatim(&agir.Priority), defText: "`HIGH`", help: "Each task's priority"},
		{name: "AGIR_DUE", value: duration(&agir.Due), defText: "`1d`", help: "How long after its creation a task is due"},
		{name: "AGIR_TIMEOUT", value: duration(&agir.Timeout), defText: "`5s`", help: "How long a request may take"},
	}))
}

// bareURL finds a URL without a key before it. Such a URL starts a new issuer.
var bareURL = regexp.MustCompile(`(?i)(^|[^=\s]\s+|[,;]\s*)(https?://)`)

// jeapIssuers reads "https://a/realms/shop introspect=lightweight; https://b2b contexts=B2B keys=https://b2b/keys".
func jeapIssuers(s string) ([]access.JEAPIssuer, error) {
	lower := func(s string) (string, error) { return strings.ToLower(s), nil }
	upper := func(s string) ([]string, error) { return text.List(strings.ToUpper(s)), nil }
	all, err := rules(bareURL.ReplaceAllString(s, "$1;issuer=$2"), func(i *access.JEAPIssuer) map[string]value {
		return map[string]value{
			"issuer": single(&i.Issuer), "keys": single(&i.KeysURL), "contexts": parsed(&i.Contexts, upper), "eiam": boolean(&i.EIAM),
			"introspect": parsed(&i.Introspect, lower), "introspection-url": single(&i.IntrospectionURL),
			"client-id": single(&i.ClientID), "secret-file": single(&i.SecretFile),
		}
	})
	if err == nil && len(all) == 0 {
		err = fmt.Errorf("%q names no issuer", s)
	}
	return all, err
}

func (c *Config) checkJEAPIssuers(k checker) {
	jeap := c.OIDC.JEAP
	k.require(len(jeap.Issuers) == 0 || c.Auth == "oidc", "they count only with EHS_AUTH=oidc")
	k.require(len(jeap.Issuers) > 0 || jeap.ResourceID+jeap.IntrospectionSecret+jeap.IntrospectionSecretFile == "",
		"name an issuer, since the resource id and the introspection secret count only for these")
	for n, i := range jeap.Issuers {
		check := func(ok bool, format string, args ...any) {
			k.require(ok, "issuer %d: %s", n+1, fmt.Sprintf(format, args...))
		}
		check(i.Issuer != "", "name it, as in its tokens' iss")
		first := slices.IndexFunc(jeap.Issuers, func(other access.JEAPIssuer) bool { return other.Issuer == i.Issuer })
		check(first == n, "it stands twice")
		check(isWebURL(cmp.Or(i.KeysURL, i.Issuer)), "write the URL of the issuer, or of its keys")
		for _, context := range i.Contexts {
			check(slices.Contains(web.Contexts(), context), "the context %q is none of %v", context, web.Contexts())
		}
		check(!i.EIAM || len(i.Contexts) == 0 || slices.Contains(i.Contexts, "USER"), "eIAM's tokens need the context USER")
		if i.Introspect == "" {
			check(i.IntrospectionURL+i.ClientID+i.SecretFile == "", "say when to introspect: lightweight or always")
			continue
		}
		check(i.Introspect == "lightweight" || i.Introspect == "always",
			"introspect is %q: write lightweight or always, or leave it out", i.Introspect)
		check(isWebURL(cmp.Or(i.IntrospectionURL, i.Issuer)), "write the URL for introspection")
		password, err := text.ReadSecret(jeap.IntrospectionSecret, cmp.Or(i.SecretFile, jeap.IntrospectionSecretFile))
		check(err == nil, "%v", err)
		check(err != nil || password != "", "introspection needs EHS_JEAP_INTROSPECTION_SECRET, or a secret-file")
	}
}
