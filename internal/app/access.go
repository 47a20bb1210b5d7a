package app

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/input"
	"github.com/ehs/ehs/internal/web"
)

// Access is the set-up of signing in and masking.
type Access struct {
	// Auth is none, basic, oidc or custom.
	Auth          string
	OIDC          access.OIDC
	Basic         access.Basic
	Authenticator access.Authenticator
	AccessRules   []access.Rule
	Scraper       access.Scraper
	RedactRules   redact.Rules
	Redactor      redact.Redactor
}

func (c *Config) accessSettings() map[string]setting {
	return map[string]setting{
		"AUTH":                    parsed(&c.Auth, wayToSignIn),
		"OIDC_ISSUER":             word(&c.OIDC.Issuer),
		"OIDC_CLIENT_ID":          word(&c.OIDC.ClientID),
		"OIDC_CLIENT_SECRET":      verbatim(&c.OIDC.ClientSecret),
		"OIDC_CLIENT_SECRET_FILE": word(&c.OIDC.ClientSecretFile),
		"OIDC_SCOPES":             list(&c.OIDC.Scopes),
		"OIDC_AUDIENCES":          list(&c.OIDC.Audiences),
		"OIDC_SESSION_LIFETIME":   parsed(&c.OIDC.SessionLifetime, positive),

		"JEAP_ISSUERS":                   parsed(&c.OIDC.JEAP.Issuers, jeapIssuers),
		"JEAP_RESOURCE_ID":               word(&c.OIDC.JEAP.ResourceID),
		"JEAP_INTROSPECTION_SECRET":      verbatim(&c.OIDC.JEAP.IntrospectionSecret),
		"JEAP_INTROSPECTION_SECRET_FILE": word(&c.OIDC.JEAP.IntrospectionSecretFile),

		"METRICS_USER":          word(&c.Scraper.User),
		"METRICS_PASSWORD":      verbatim(&c.Scraper.Password),
		"METRICS_PASSWORD_FILE": word(&c.Scraper.PasswordFile),

		"BASIC_USERS":      word(&c.Basic.Users),
		"BASIC_USERS_FILE": word(&c.Basic.UsersFile),
		"ACCESS_RULES":     parsed(&c.AccessRules, accessRules),
		"REDACT_FIELDS":    list(&c.RedactRules.Fields),
		"REDACT_PATTERNS":  parsed(&c.RedactRules.Patterns, lines),
	}
}

func wayToSignIn(s string) (string, error) {
	if s = strings.ToLower(s); s != "oidc" && s != "basic" && s != "none" {
		return "", fmt.Errorf("%q is not a way to sign in: write oidc, basic or none", s)
	}
	return s, nil
}

// lines splits where a regular expression cannot hold a separator of its own.
func lines(s string) (all []string, _ error) {
	for line := range strings.Lines(s) {
		if line = strings.TrimSpace(line); line != "" {
			all = append(all, line)
		}
	}
	return all, nil
}

// accessRules reads "claim=groups value=ops permissions=view,resend services=billing; user=anna permissions=all".
func accessRules(s string) ([]access.Rule, error) {
	type typedRule struct {
		access.Rule
		user string
	}
	given, err := rules(s, func(rule *typedRule) map[string]setting {
		return map[string]setting{
			"CLAIM": single(&rule.Claim), "VALUE": single(&rule.Value), "USER": single(&rule.user),
			"PERMISSIONS": parsed(&rule.Permissions, permissions), "SERVICES": parsed(&rule.Services, services),
		}
	})
	if err == nil && len(given) == 0 { // without rules, a basic user may do everything
		err = fmt.Errorf("%q names no rule", s)
	}
	var all []access.Rule
	for i, rule := range given {
		if rule.user != "" {
			if rule.Claim != "" || rule.Value != "" {
				return nil, fmt.Errorf("rule %d: name a user, or a claim and a value, not both", i+1)
			}
			rule.Claim, rule.Value = "sub", rule.user
		}
		all = append(all, rule.Rule)
	}
	return all, err
}

func services(s string) ([]string, error) {
	all := input.List(s)
	if len(all) == 0 || slices.Contains(all, "*") {
		return nil, fmt.Errorf("%q names no service: for all services, leave it out", s)
	}
	return all, nil
}

func permissions(s string) (all []access.Permission, _ error) {
	for _, name := range input.List(strings.ReplaceAll(strings.ToLower(s), "_", "-")) {
		if name == "all" {
			all = append(all, access.Permissions()...)
		} else {
			all = append(all, access.Permission(name))
		}
	}
	return all, nil
}

func (c *Config) validateAccess(p *problems) {
	switch c.Auth {
	case "":
		p.unless(false, "EHS_AUTH (WithOIDC, WithBasicAuth, WithAuthenticator, WithoutAuthentication)", "say how operators sign in: oidc, basic or none")
	case "oidc":
		p.unless(isWebURL(c.OIDC.Issuer) && !strings.ContainsAny(c.OIDC.Issuer, "@?"), "EHS_OIDC_ISSUER (WithOIDC)",
			"write the issuer's URL, as in its tokens' iss, without a user or a query")
		p.unless(c.OIDC.ClientID != "", "EHS_OIDC_CLIENT_ID (WithOIDC)", "name the client")
		_, err := input.ReadSecret("", c.OIDC.ClientSecretFile)
		p.add("EHS_OIDC_CLIENT_SECRET_FILE (WithOIDC)", err)
	case "basic":
		_, err := web.BasicUsers(c.Basic)
		p.add("EHS_BASIC_USERS (WithBasicAuth)", err)
	case "custom":
		p.unless(c.Authenticator != nil, "WithAuthenticator", "it is nil")
	}
	c.validateJEAP(p)
	_, err := web.ScraperPassword(c.Scraper)
	p.add("EHS_METRICS_PASSWORD (WithScraper)", err)
	p.unless(c.Scraper.User == "" || c.Scraper.Password+c.Scraper.PasswordFile != "", "EHS_METRICS_USER (WithScraper)", "it needs EHS_METRICS_PASSWORD")
	const where = "EHS_ACCESS_RULES (WithAccessRules)"
	p.unless(len(c.AccessRules) == 0 || c.Auth == "oidc" || c.Auth == "basic", where, "they count only with oidc or basic")
	for i, rule := range c.AccessRules {
		p.unless(rule.Claim != "" && rule.Value != "" && len(rule.Permissions) > 0, where, "rule %d needs a claim and a value, or a user, and permissions", i+1)
		for _, permission := range rule.Permissions {
			p.unless(slices.Contains(access.Permissions(), permission), where, "rule %d: %q is none of %v", i+1, permission, access.Permissions())
		}
	}
}
