package app

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ehs/ehs/internal/input"
	"github.com/ehs/ehs/resend"
)

func policySettings(p *resend.Policy) map[string]setting {
	return map[string]setting{
		"DELAY":       parsed(&p.Delay, positive),
		"MAX_DELAY":   parsed(&p.MaxDelay, positive),
		"FACTOR":      parsed(&p.Factor, zeroIsNone(input.Number)),
		"MAX_RETRIES": parsed(&p.MaxRetries, zeroIsNone(input.Count)),
		"JITTER":      parsed(&p.Jitter, zeroIsNone(input.Number)),
	}
}

// zeroIsNone keeps a written 0 from meaning the default.
func zeroIsNone[T int | float64](parse func(string) (T, error)) func(string) (T, error) {
	return func(s string) (T, error) {
		n, err := parse(s)
		if n == 0 {
			n = resend.None
		}
		return n, err
	}
}

// resendRules reads "service=billing delay=5s; topic=audit.* max-retries=0".
func resendRules(s string) ([]resend.Rule, error) {
	return rules(s, func(rule *resend.Rule) map[string]setting {
		settings := policySettings(&rule.Policy)
		settings["SERVICE"], settings["TOPIC"], settings["CODE"] = single(&rule.Service), single(&rule.Topic), single(&rule.Code)
		return settings
	})
}

// single takes a comma only within quotes, as in a directory's group names.
func single(field *string) setting {
	return func(value string) error {
		if *field = bare(value); *field == value && strings.Contains(value, ",") {
			return fmt.Errorf("%q is a list: write a rule for each", value)
		}
		return nil
	}
}

// rules reads lists of pairs, between semicolons or line breaks.
func rules[Rule any](s string, settingsOf func(*Rule) map[string]setting) ([]Rule, error) {
	var all []Rule
	for line := range strings.FieldsFuncSeq(s, func(r rune) bool { return r == ';' || r == '\n' }) {
		fields, err := quotedPairs(line, func(key string) string { return strings.ToLower(strings.ReplaceAll(key, "_", "-")) })
		if err != nil {
			return nil, err
		}
		if len(fields) == 0 {
			continue
		}
		var rule Rule
		settings := settingsOf(&rule)
		for key, value := range fields {
			set, known := settings[strings.ToUpper(strings.ReplaceAll(key, "-", "_"))]
			if !known {
				names := strings.ToLower(strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(settings)), ", "), "_", "-"))
				return nil, fmt.Errorf("rule %d: %q is none of %s", len(all)+1, key, names)
			}
			if err := set(value); err != nil {
				return nil, fmt.Errorf("rule %d: %s: %w", len(all)+1, key, err)
			}
		}
		all = append(all, rule)
	}
	return all, nil
}

var (
	pair     = regexp.MustCompile(`^[\s,]*([^\s,=]+)\s*=\s*("[^"]+"|'[^']+'|[^\s,=]+)`)
	listItem = regexp.MustCompile(`^\s*,\s*([^\s,=]+)(\s*=)?`)
)

// pairs reads key=value pairs between spaces or commas. A value can be a list with commas, or stand in quotes.
func pairs(s string) (map[string]string, error) {
	all, err := quotedPairs(s, strings.Clone)
	for key, value := range all {
		all[key] = bare(value)
	}
	return all, err
}

// quotedPairs is pairs with the quotes left on, and each key in one spelling.
func quotedPairs(s string, spell func(string) string) (map[string]string, error) {
	all := map[string]string{}
	for strings.Trim(s, " \t\r\n,") != "" {
		match := pair.FindStringSubmatch(s)
		if match == nil {
			return nil, fmt.Errorf("%q is not key=value", strings.TrimSpace(s))
		}
		key := spell(match[1])
		if _, repeated := all[key]; repeated {
			return nil, fmt.Errorf("%s stands twice: give it one value, and end each rule with a semicolon", key)
		}
		all[key], s = match[2], s[len(match[0]):]
		for item := listItem.FindStringSubmatch(s); item != nil && item[2] == ""; item = listItem.FindStringSubmatch(s) {
			all[key], s = bare(all[key])+","+item[1], s[len(item[0]):]
		}
	}
	return all, nil
}
