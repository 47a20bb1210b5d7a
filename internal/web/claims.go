package web

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
)

// Mapping turns claims into a principal, by jEAP's role strings and by rules.
type Mapping struct {
	System string
	Rules  []access.Rule
}

type claims map[string]any

// principal takes the name from the first token, and grants from all.
func (m Mapping) principal(tokens ...claims) access.Principal {
	p := access.Principal{Name: tokens[0].name(), Identity: identity(tokens)}
	var roles []string
	for _, token := range tokens {
		roles = slices.Concat(roles, token.values("userroles"), flatten(token["bproles"]))
	}
	if permissions := m.rolePermissions(roles); len(permissions) > 0 {
		p.Grants = append(p.Grants, access.Grant{Permissions: permissions})
	}
	for _, rule := range m.Rules {
		if slices.ContainsFunc(tokens, func(token claims) bool { return token.has(rule.Claim, rule.Value) }) {
			p.Grants = append(p.Grants, rule.Grant)
		}
	}
	if slices.ContainsFunc(tokens, claims.omitsGroups) && slices.Contains(m.missingClaims(tokens), "groups") {
		p.Hint = "The issuer left the groups out of the token, as Entra ID does above 200. " +
			"Have it send only the groups that are assigned to the application, or grant by app roles."
	}
	return p
}

// missingClaims returns the claims that rules ask about and no token has.
func (m Mapping) missingClaims(tokens []claims) (missing []string) {
	for _, rule := range m.Rules {
		if !slices.ContainsFunc(tokens, func(token claims) bool { return len(token.values(rule.Claim)) > 0 }) {
			missing = append(missing, rule.Claim)
		}
	}
	return missing
}

// omitsGroups recognises the two marks that Entra ID leaves in place of too many groups.
func (c claims) omitsGroups() bool {
	return c.has("_claim_names.groups", "*") || c.has("hasgroups", "true")
}

func (c claims) text(claim string) string {
	value, _ := c[claim].(string)
	return value
}

func (c claims) name() string {
	return text.Name(cmp.Or(c.text("preferred_username"), c.text("email"), c.text("upn"), c.text("ext_id"), c.text("sub")))
}

// identity takes each claim from the first token that has it. Only a user has names.
func identity(tokens []claims) errorstate.Identity {
	first := func(claim string) (value string) {
		for _, token := range tokens {
			value = cmp.Or(value, token.text(claim))
		}
		return text.Name(value)
	}
	who := errorstate.Identity{Subject: first("sub")}
	if slices.Contains(Contexts(), first("ctx")) { // other issuers use the claim ctx for other purposes
		who.Context = first("ctx")
	}
	if cmp.Or(who.Context, "USER") == "USER" {
		who.ExtID, who.GivenName, who.FamilyName = first("ext_id"), first("given_name"), first("family_name")
	}
	return who
}

func (c claims) has(claim, value string) bool {
	values := c.values(claim)
	if claim == "scope" || claim == "scp" {
		values = strings.Fields(strings.Join(values, " "))
	}
	return slices.Contains(values, value) || value == "*" && strings.Join(values, "") != ""
}

// values follows dots into objects. A name can hold dots itself, as a URL does.
func (c claims) values(path string) (values []string) {
	for name, value := range c {
		object, isObject := value.(map[string]any)
		if rest, inside := strings.CutPrefix(path, name+"."); inside && isObject {
			values = append(values, claims(object).values(rest)...)
		} else if name == path && !isObject {
			values = append(values, flatten(value)...)
		}
	}
	return values
}

func flatten(value any) (values []string) {
	switch v := value.(type) {
	case nil:
	case float64: // fmt would write a long number with an exponent
		values = append(values, strconv.FormatFloat(v, 'f', -1, 64))
	case []any:
		for _, item := range v {
			values = append(values, flatten(item)...)
		}
	case map[string]any:
		for _, item := range v {
			values = append(values, flatten(item)...)
		}
	default:
		values = append(values, fmt.Sprint(v))
	}
	return values
}

// roleNames gives each permission's resource and operation.
var roleNames = map[access.Permission][2]string{
	access.View: {"error", "view"}, access.Resend: {"error", "retry"}, access.Close: {"error", "delete"},
	access.EditPayload: {"errorpayload", "modify"}, access.Erase: {"errorpayload", "erase"}, access.Unmask: {"errorpayload", "unmask"},
	access.ViewGroups: {"errorgroup", "view"}, access.EditGroups: {"errorgroup", "edit"},
}

func (m Mapping) rolePermissions(roles []string) []access.Permission {
	return slices.DeleteFunc(access.Permissions(), func(permission access.Permission) bool {
		name := roleNames[permission]
		return !slices.ContainsFunc(roles, func(role string) bool {
			resource, operation, ok := m.parseRole(role)
			return ok && cmp.Or(resource, name[0]) == name[0] && cmp.Or(operation, name[1]) == name[1]
		})
	})
}

// parseRole reads system_%tenant_@resource_#operation, or the same with : and !. A part that is left out matches all.
func (m Mapping) parseRole(role string) (resource, operation string, ok bool) {
	rest, ours := strings.CutPrefix(role+"_", m.System+"_")
	for _, signs := range []string{"%@#", ":@!"} {
		var parts [3]string
		left := rest
		for i := range parts {
			if part, after, _ := strings.Cut(left, "_"); len(part) > 1 && part[0] == signs[i] {
				parts[i], left = part[1:], after
			}
		}
		if ours && left == "" {
			return parts[1], parts[2], true
		}
	}
	return "", "", false
}
