package app

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/internal/web"
)

type accessConfig struct {
	// Auth is none, basic, oidc or custom.
	Auth          string
	OIDC          access.OIDC
	Basic         access.Basic
	Authenticator access.Authenticator
	AccessRules   []access.Rule
	Scraper       access.Scraper
	Redactor      redact.Redactor
	Approval      operator.Approval

	// redactRules count unless an option has given a Redactor.
	redactRules redact.Rules
}

func (c *Config) accessSettings() []setting {
	oidc, scraper := &c.OIDC, &c.Scraper
	ifOIDC := func(check func(checker)) func(checker) {
		return func(k checker) {
			if c.Auth == "oidc" {
				check(k)
			}
		}
	}
	return slices.Concat(section{name: "access"}.of([]setting{
		{name: "AUTH", value: parsed(&c.Auth, authMethod), defText: "required", check: c.checkAuth,
			option: "WithOIDC, WithBasicAuth, WithAuthenticator, WithoutAuthentication",
			help:   "How operators sign in: `oidc`, `basic` or `none`"},
		{name: "BASIC_USERS", value: verbatim(&c.Basic.Users).orFile(&c.Basic.UsersFile), check: c.checkBasicUsers, option: "WithBasicAuth",
			help: "`name:password` entries, for `basic`. A password may be a bcrypt hash."},
		{name: "ACCESS_RULES", value: parsed(&c.AccessRules, accessRules), check: c.checkAccessRules, option: "WithAccessRules",
			help: "[Rules](#rules) that give [permissions](access.md#permissions) by claim or by user"},
		{name: "REDACT_FIELDS", value: list(&c.redactRules.Fields), option: "WithRedactor",
			help: "Names of fields and headers to [mask](access.md#masking)"},
		{name: "REDACT_PATTERNS", value: parsed(&c.redactRules.Patterns, lines), option: "WithRedactor",
			help: "Regular expressions to mask, one to a line"},
		{name: "APPROVAL", value: parsed(&c.Approval.Of, approvals), check: c.checkApproval, option: "WithApproval",
			help: "What [a second user must approve](repair.md#approval): any of `edit`, `erase` and `bulk`"},
		{name: "APPROVAL_BULK_SIZE", value: parsed(&c.Approval.BulkSize, bulkSize), def: "100", option: "WithApproval",
			help: "With `bulk`, the most errors of an operation that needs no approval"},
		{name: "METRICS_PASSWORD", value: secret(&scraper.Password, &scraper.PasswordFile), check: c.checkScraper, option: "WithScraper",
			help: "Protects `/metrics` and `/actuator/prometheus`. It may be a bcrypt hash, " +
				"and may start with Spring's `{noop}` or `{bcrypt}`."},
		{name: "METRICS_USER", value: verbatim(&scraper.User), defText: "`prometheus`", option: "WithScraper",
			check: func(k checker) {
				k.require(scraper.User == "" || scraper.Password+scraper.PasswordFile != "", "it needs EHS_METRICS_PASSWORD")
			},
			help: "The user for that password"},
	}), section{name: "oidc", option: "WithOIDC"}.of([]setting{
		{name: "OIDC_ISSUER", value: verbatim(&oidc.Issuer), defText: "required", check: ifOIDC(c.checkIssuer),
			help: "The issuer's URL, as in its tokens' `iss`"},
		{name: "OIDC_CLIENT_ID", value: verbatim(&oidc.ClientID), defText: "required",
			check: ifOIDC(func(k checker) { k.require(oidc.ClientID != "", "name the client") }),
			help:  "This service's client at the issuer"},
		{name: "OIDC_CLIENT_SECRET", value: secret(&oidc.ClientSecret, &oidc.ClientSecretFile), sentTo: []string{"OIDC_ISSUER"},
			check: ifOIDC(func(k checker) { checkFile(k, oidc.ClientSecretFile) }),
			help:  "The client's secret. A public client needs none."},
		{name: "OIDC_SCOPES", value: list(&oidc.Scopes), defText: "`profile, email`", help: "The scopes to ask for besides `openid`"},
		{name: "OIDC_AUDIENCES", value: list(&oidc.Audiences), help: "The audiences to accept in bearer tokens besides the client id"},
		{name: "OIDC_SESSION_LIFETIME", value: duration(&oidc.SessionLifetime), defText: "`8h`",
			help: "How long a sign-in lasts, and with it the permissions that were read then"},
	}))
}

func approvals(s string) ([]string, error) {
	if on, err := text.Bool(s); err == nil && !on || strings.EqualFold(s, "none") {
		return nil, nil
	}
	return text.List(strings.ToLower(s)), nil
}

func bulkSize(s string) (int, error) {
	n, err := text.Count(s)
	if err == nil && n == 0 {
		err = errors.New("make it 1 or more")
	}
	return n, err
}

func (c *Config) checkApproval(k checker) {
	for _, what := range c.Approval.Of {
		k.require(slices.Contains([]string{"edit", "erase", "bulk"}, what), "%q is none of edit, erase and bulk", what)
	}
	k.require(c.Approval.BulkSize >= 0, "the size of a bulk operation is negative")
	k.require(len(c.Approval.Of) == 0 || c.Auth != "none", "without sign-in all are one user, so nobody could approve: set EHS_AUTH")
}

func (c *Config) completeRedactor() {
	if c.Redactor == nil && len(c.redactRules.Fields)+len(c.redactRules.Patterns) > 0 {
		var err error
		c.Redactor, err = redact.New(c.redactRules)
		c.checker("REDACT_*", "").add(err)
	}
}

func authMethod(s string) (string, error) {
	s = strings.ToLower(s)
	if s != "oidc" && s != "basic" && s != "none" {
		return "", fmt.Errorf("%q is not a way to sign in: write oidc, basic or none", s)
	}
	return s, nil
}

// lines splits only at line breaks, because a regular expression may hold commas and spaces.
func lines(s string) (all []string, _ error) {
	for line := range strings.Lines(s) {
		line = strings.TrimSpace(line)
		if line != "" {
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
	given, err := rules(s, func(rule *typedRule) map[string]value {
		return map[string]value{
			"claim": single(&rule.Claim), "value": single(&rule.Value), "user": single(&rule.user),
			"permissions": parsed(&rule.Permissions, permissions), "services": parsed(&rule.Services, services),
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
	all := text.List(s)
	if len(all) == 0 || slices.Contains(all, "*") {
		return nil, fmt.Errorf("%q names no service: for all services, leave it out", s)
	}
	return all, nil
}

func permissions(s string) (all []access.Permission, _ error) {
	for _, name := range text.List(strings.ReplaceAll(strings.ToLower(s), "_", "-")) {
		if name == "all" {
			all = append(all, access.Permissions()...)
		} else {
			all = append(all, access.Permission(name))
		}
	}
	return all, nil
}

func (c *Config) checkAuth(k checker) {
	k.require(c.Auth != "", "say how operators sign in: oidc, basic or none")
	k.under("", "WithAuthenticator").require(c.Auth != "custom" || c.Authenticator != nil, "it is nil")
}

func (c *Config) checkIssuer(k checker) {
	k.require(isWebURL(c.OIDC.Issuer) && !strings.ContainsAny(c.OIDC.Issuer, "@?"),
		"write the issuer's URL, as in its tokens' iss, without a user or a query")
}

func (c *Config) checkBasicUsers(k checker) {
	if c.Auth == "basic" {
		_, err := web.BasicUsers(c.Basic)
		k.add(err)
	}
}

func (c *Config) checkScraper(k checker) {
	_, err := web.ScraperPassword(c.Scraper)
	k.add(err)
}

func (c *Config) checkAccessRules(k checker) {
	k.require(len(c.AccessRules) == 0 || c.Auth == "oidc" || c.Auth == "basic", "they count only with oidc or basic")
	for i, rule := range c.AccessRules {
		complete := rule.Claim != "" && rule.Value != "" && len(rule.Permissions) > 0
		k.require(complete, "rule %d needs a claim and a value, or a user, and permissions", i+1)
		for _, permission := range rule.Permissions {
			k.require(slices.Contains(access.Permissions(), permission), "rule %d: %q is none of %v", i+1, permission, access.Permissions())
		}
	}
}
