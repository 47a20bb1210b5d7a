package app

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// single is one value in a rule. It takes a comma only within quotes, as in a directory's group names.
func single(target *string) value {
	v := field(target)
	v.parse = func(s string) error {
		*target = unquote(s)
		if quoted := *target != s; !quoted && strings.Contains(s, ",") {
			return fmt.Errorf("%q is a list: write a rule for each", s)
		}
		return nil
	}
	return v
}

// rules reads lists of key=value pairs, between semicolons or line breaks. keysOf binds each key to a field of the rule.
func rules[Rule any](s string, keysOf func(*Rule) map[string]value) ([]Rule, error) {
	var all []Rule
	for line := range strings.FieldsFuncSeq(s, func(r rune) bool { return r == ';' || r == '\n' }) {
		given, err := quotedPairs(line, ruleKey)
		if err != nil {
			return nil, fmt.Errorf("rule %d: %w", len(all)+1, err)
		}
		if len(given) == 0 {
			continue
		}
		var rule Rule
		keys := keysOf(&rule)
		for key, typed := range given {
			v, known := keys[key]
			if !known {
				return nil, fmt.Errorf("rule %d: %q is none of %s", len(all)+1, key, strings.Join(slices.Sorted(maps.Keys(keys)), ", "))
			}
			if err := v.parse(typed); err != nil {
				return nil, fmt.Errorf("rule %d: %s: %w", len(all)+1, key, err)
			}
		}
		all = append(all, rule)
	}
	return all, nil
}

// ruleKey returns a key's one spelling: MAX_DELAY is max-delay.
func ruleKey(key string) string { return strings.ToLower(strings.ReplaceAll(key, "_", "-")) }

var (
	// Only a URL and a webhook's secret may hold = without quotes. Elsewhere, it shows that a value is missing.
	pair     = regexp.MustCompile(`^[\s,]*([^\s,=]+)\s*=\s*("[^"]+"|'[^']+'|(?:https?://|whsec_)[^\s,]+|[^\s,=]+)`)
	listItem = regexp.MustCompile(`^\s*,\s*([^\s,=]+)(\s*=)?`)

	quotation   = regexp.MustCompile(`"(?:[^"\\]|\\.)*"( is none of)?|\S+ stands twice`)
	mistypedKey = regexp.MustCompile(`^("[a-z-]{1,20}" is none of|[a-z-]{1,20} stands twice)$`)
)

// hideTyped takes what was typed out of a message, except for a word that stands as a key.
func hideTyped(message string) string {
	return quotation.ReplaceAllStringFunc(message, func(typed string) string {
		if mistypedKey.MatchString(typed) {
			return typed
		}
		return `"***"` + typed[max(strings.LastIndex(typed, `"`)+1, strings.LastIndex(typed, " stands twice")):]
	})
}

// pairs reads key=value pairs between spaces or commas. A value can be a list with commas, or stand in quotes.
func pairs(s string) (map[string]string, error) {
	all, err := quotedPairs(s, strings.Clone)
	for key, quoted := range all {
		all[key] = unquote(quoted)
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
			all[key], s = unquote(all[key])+","+item[1], s[len(item[0]):]
		}
	}
	return all, nil
}
