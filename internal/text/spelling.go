package text

import (
	"encoding/json"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// escape finds JSON's escapes of a slash or of one character. JSON inside a string has more backslashes.
var escape = regexp.MustCompile(`\\+(?:/|u[dD][89abAB][[:xdigit:]]{2}\\+u[dD][c-fC-F][[:xdigit:]]{2}|u[[:xdigit:]]{4})`)

// Spell writes each character in one way: composed, and not as a JSON escape. It leaves
// the escapes of quotes, backslashes and control characters, so that a quoted value ends where it did.
func Spell(s string) string {
	if strings.Contains(s, `\`) {
		s = escape.ReplaceAllStringFunc(s, unescape)
	}
	return norm.NFC.String(s)
}

func unescape(escaped string) string {
	parts := strings.FieldsFunc(escaped, func(r rune) bool { return r == '\\' })
	var character string
	err := json.Unmarshal([]byte(`"\`+strings.Join(parts, `\`)+`"`), &character)
	if err != nil || character < " " || character == `"` || character == `\` {
		return escaped
	}
	return character
}

// remainingEscapes undoes what Spell leaves, in a string or in a string within one.
var remainingEscapes = strings.NewReplacer(
	`\\\\`, `\`, `\\\"`, `"`, `\\u0022`, `"`, `\\`, `\`, `\"`, `"`, `\u0022`, `"`, `\u005c`, `\`, `\n`, "\n", `\r`, "\r", `\t`, "\t",
)

// Contains reports whether s holds the words, in any letter case and however either is spelled.
func Contains(s, words string) bool {
	lower, spelled := strings.ToLower(s), Spell(ToUTF8(s))
	if strings.Contains(lower, strings.ToLower(words)) {
		return true
	}
	if spelled != s {
		lower = strings.ToLower(spelled)
	}
	words = strings.ToLower(Spell(words))
	return strings.Contains(lower, words) || strings.Contains(lower, `\`) && strings.Contains(remainingEscapes.Replace(lower), words)
}
