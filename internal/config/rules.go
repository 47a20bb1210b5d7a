package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ehs/ehs/internal/typed"
	"github.com/ehs/ehs/resend"
)

func policySettings(p *resend.Policy) map[string]setting {
	return map[string]setting{
		"DELAY":       parsed(&p.Delay, positive),
		"MAX_DELAY":   parsed(&p.MaxDelay, positive),
		"FACTOR":      parsed(&p.Factor, zeroIsNone(typed.Number)),
		"MAX_RETRIES": parsed(&p.MaxRetries, zeroIsNone(typed.Count)),
		"JITTER":      parsed(&p.Jitter, zeroIsNone(typed.Number)),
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

// rules reads "service=billing delay=5s; topic=audit.* max-retries=0".
func rules(s string) ([]resend.Rule, error) {
	var all []resend.Rule
	for line := range strings.FieldsFuncSeq(s, func(r rune) bool { return r == ';' || r == '\n' }) {
		fields, err := pairs(line)
		if err != nil {
			return nil, err
		}
		if len(fields) == 0 {
			continue
		}
		var rule resend.Rule
		settings := policySettings(&rule.Policy)
		settings["SERVICE"], settings["TOPIC"], settings["CODE"] = word(&rule.Service), word(&rule.Topic), word(&rule.Code)
		for key, value := range fields {
			set, known := settings[strings.ToUpper(strings.ReplaceAll(key, "-", "_"))]
			if !known {
				return nil, fmt.Errorf("rule %d: %q is none of service, topic, code, delay, max-delay, factor, max-retries and jitter", len(all)+1, key)
			}
			if err := set(value); err != nil {
				return nil, fmt.Errorf("rule %d: %s: %w", len(all)+1, key, err)
			}
		}
		all = append(all, rule)
	}
	return all, nil
}

var pair = regexp.MustCompile(`^[\s,]*([^\s,=]+)\s*=\s*("[^"]+"|'[^']+'|[^\s,=]+)(?:[\s,]+|$)`)

// pairs reads key=value pairs between spaces or commas. A value with either takes quotes.
func pairs(s string) (map[string]string, error) {
	all := map[string]string{}
	for strings.Trim(s, " \t\r\n,") != "" {
		match := pair.FindStringSubmatch(s)
		if match == nil {
			return nil, fmt.Errorf("%q is not key=value", strings.TrimSpace(s))
		}
		if _, repeated := all[match[1]]; repeated {
			return nil, fmt.Errorf("%s stands twice: give it one value, and end each rule with a semicolon", match[1])
		}
		all[match[1]], s = bare(match[2]), s[len(match[0]):]
	}
	return all, nil
}
