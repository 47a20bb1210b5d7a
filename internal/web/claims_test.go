package web

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ehs/ehs/httpapi/access"
)

func TestRoleStrings(t *testing.T) {
	for want, roles := range map[string]string{
		"view resend close edit-payload erase view-groups edit-groups unmask": "jme jme_%t jme_:t",

		"view resend close":         "jme_@error jme_%t_@error",
		"view view-groups":          "jme_#view jme_!view",
		"view":                      "jme_@error_#view jme_%t_@error_#view jme_@error_!view jme_:t_@error_!view",
		"resend":                    "jme_@error_#retry",
		"close":                     "jme_@error_#delete",
		"view-groups edit-groups":   "jme_@errorgroup",
		"edit-groups":               "jme_@errorgroup_#edit jme_#edit",
		"edit-payload erase unmask": "jme_@errorpayload",
		"": "other JME jmex jme_ _jme jme_@ jme_% jme_error jme_@Error jme_@other jme_* jme_@* jme_@error_#* " +
			"jme_#view_@error jme_@error_%t " +
			"jme_%t_@error_!view jme_:t_@error_#view jme_@error_#view_more jme_@error_#view_ jme__@error jme_@error_@error jme_@error#view",
	} {
		for role := range strings.FieldsSeq(roles) {
			for _, token := range []claims{{"userroles": []any{role}}, {"bproles": map[string]any{"1": []any{"other"}, "2": []any{role}}}} {
				var got []access.Permission
				for _, grant := range (Mapping{System: "jme"}).principal(token).Grants {
					got = append(got, grant.Permissions...)
				}
				if fmt.Sprint(got) != "["+want+"]" {
					t.Errorf("%v gives %v, want %s", token, got, want)
				}
			}
		}
	}
}

func TestRulesMatchClaimsOfEveryShape(t *testing.T) {
	var token claims
	if err := json.Unmarshal([]byte(`{
		"https://example.org/roles": ["ops"], "resource_access": {"my.app": {"roles": ["ops"]}}, "scope": "read write",
		"staff": true, "team": 12345678, "blank": "", "none": [], "name": "two words"
	}`), &token); err != nil {
		t.Fatal(err)
	}
	for rule, want := range map[string]bool{
		"https://example.org/roles=ops": true, "resource_access.my.app.roles=ops": true, "scope=write": true,
		"staff=true": true, "team=12345678": true, "team=*": true,
		"resource_access=ops": false, "name=two": false, "none=*": false, "blank=*": false, "missing=*": false, "staff=false": false,
	} {
		if claim, value, _ := strings.Cut(rule, "="); token.has(claim, value) != want {
			t.Errorf("%s: want %t", rule, want)
		}
	}
}
