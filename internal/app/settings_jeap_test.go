package app

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ehs/ehs/httpapi/access"
)

func readOIDC(more ...string) *Config {
	environment := slices.DeleteFunc(minimalEnv(more...), func(s string) bool { return s == "EHS_AUTH=none" })
	return read(append(environment, "EHS_AUTH=oidc", "EHS_OIDC_ISSUER=https://a", "EHS_OIDC_CLIENT_ID=ehs")...)
}

func TestJEAPIssuersAsPeopleTypeThem(t *testing.T) {
	c := readOIDC("EHS_JEAP_INTROSPECTION_SECRET=s",
		"EHS_JEAP_ISSUERS=https://a, https://b Contexts=user, sys https://c introspect=Lightweight client_id=me;\r\n"+
			`issuer = b2b keys = https://d/keys contexts=b2b`+"\n"+`https://e eIAM=yes keys="https://e/keys?v=2"`)
	want := []access.JEAPIssuer{
		{Issuer: "https://a"}, {Issuer: "https://b", Contexts: []string{"USER", "SYS"}},
		{Issuer: "https://c", Introspect: "lightweight", ClientID: "me"},
		{Issuer: "b2b", KeysURL: "https://d/keys", Contexts: []string{"B2B"}},
		{Issuer: "https://e", EIAM: true, KeysURL: "https://e/keys?v=2"},
	}
	if got := c.OIDC.JEAP.Issuers; c.Validate() != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%v\ngot  %+v\nwant %+v", c.Validate(), got, want)
	}
}

func TestAnUnclearJEAPSettingIsRefused(t *testing.T) {
	for setting, want := range map[string]string{
		"EHS_JEAP_ISSUERS=;":                                              "names no issuer",
		"EHS_JEAP_ISSUERS=keys=https://a":                                 "issuer 1: name it",
		"EHS_JEAP_ISSUERS=issuer=b2b":                                     "URL of the issuer, or of its keys",
		"EHS_JEAP_ISSUERS=https://a https://a":                            "issuer 2: it stands twice",
		"EHS_JEAP_ISSUERS=https://a contexts=ADMIN":                       `"ADMIN" is none of`,
		"EHS_JEAP_ISSUERS=https://a contexts=SYS eiam=true":               "need the context USER",
		"EHS_JEAP_ISSUERS=https://a introspect=true":                      "lightweight or always",
		"EHS_JEAP_ISSUERS=https://a client-id=me":                         "say when to introspect",
		"EHS_JEAP_ISSUERS=https://a introspect=always":                    "needs EHS_JEAP_INTROSPECTION_SECRET",
		"EHS_JEAP_ISSUERS=https://a introspect=always secret-file=absent": "no such file",
		"EHS_JEAP_RESOURCE_ID=ehs":                                        "name an issuer",
		"EHS_METRICS_USER=scraper":                                        "needs EHS_METRICS_PASSWORD",
		"EHS_METRICS_PASSWORD={noop}":                                     "is empty",
		"EHS_METRICS_PASSWORD_FILE=absent":                                "no such file",
	} {
		if err := readOIDC(setting).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
	err := read(minimalEnv("EHS_JEAP_ISSUERS=https://a")...).Validate()
	if err == nil || !strings.Contains(err.Error(), "only with EHS_AUTH=oidc") {
		t.Errorf("without oidc: %v", err)
	}
}
