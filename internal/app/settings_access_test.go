package app

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func readRules(rules string) *Config {
	environment := slices.DeleteFunc(minimalEnv(), func(s string) bool { return strings.HasPrefix(s, "EHS_AUTH=") })
	return read(append(environment, "EHS_AUTH=basic", "EHS_BASIC_USERS=anna:one", "EHS_ACCESS_RULES="+rules)...)
}

func TestAccessRulesAsPeopleTypeThem(t *testing.T) {
	c := readRules("claim=realm_access.roles value=ops permissions=View, edit_payload services=billing, payroll;\r\n" +
		`Claim = groups, Value = "CN=Ops Team,OU=IT", Permissions = "view resend"` + "\nuser=anna permissions=ALL;")
	const want = "[{realm_access.roles ops {[view edit-payload] [billing payroll]}} {groups CN=Ops Team,OU=IT {[view resend] []}} " +
		"{sub anna {[view resend close edit-payload erase view-groups edit-groups unmask] []}}]"
	if got := fmt.Sprint(c.AccessRules); c.Validate() != nil || got != want {
		t.Errorf("%v\ngot  %s\nwant %s", c.Validate(), got, want)
	}
}

func TestAnUnclearAccessRuleIsRefused(t *testing.T) {
	for rules, want := range map[string]string{
		"user=anna":                                       "needs a claim and a value, or a user, and permissions",
		"claim=groups permissions=view":                   "needs a claim and a value",
		"user=anna permissions=veiw":                      `"veiw" is none of`,
		"user=anna permissions=all service=a":             `"service" is none of`,
		"user=anna permissions=all services=":             "is not key=value",
		`user=anna permissions=all services=" "`:          "names no service",
		"user=anna permissions=all\nservices=a":           "rule 2 needs",
		"user=anna,bob permissions=all":                   "is a list",
		"claim=groups value=dev,ops permissions=all":      "is a list",
		"user=anna claim=groups permissions=all":          "not both",
		"user=anna value=* permissions=all":               "not both",
		"user=anna permissions=view Permissions=all":      "stands twice",
		"user=anna permissions=all services=*":            "leave it out",
		"user=anna permissions=view user=bob services=a,": "stands twice",
		";": "names no rule",
	} {
		err := readRules(rules).Validate()
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "EHS_ACCESS_RULES") {
			t.Errorf("%s: got %v, want %q", rules, err, want)
		}
	}
}
