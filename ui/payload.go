package ui

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html/template"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
)

// A page shows this much of a value. The download has all of it.
const (
	maxText = 256 << 10
	maxHex  = 16 << 10
	// maxInline is for a key or a header.
	maxInline = 4 << 10
)

// JSON is indented up to this depth, and by at most this many bytes.
const (
	maxIndentDepth = 100
	maxIndentation = 4 << 20
)

// pane is one way to look at a value.
type pane struct {
	Name   string
	Tokens []token
	Cut    bool
	// Note says how it was decoded.
	Note string
	// Form names its download. It is empty for the stored bytes.
	Form string
}

type token struct{ Class, Text string }

func panes(value operator.Bytes) (all []pane) {
	if len(value) <= maxText && operator.IsJSON(value) {
		all = append(all, jsonPane("JSON", value))
	}
	if value.IsText() {
		all = append(all, textPane("Text", value))
	}
	return append(all, hexPane("Hex", value))
}

func jsonPane(name string, document []byte) pane {
	if len(document) > maxText || !text.Is(document) {
		return textPane(name, document)
	}
	return pane{Name: name, Tokens: highlight(readable(document))}
}

func textPane(name string, content []byte) pane {
	return pane{Name: name, Tokens: []token{{Text: text.Cut(string(content), maxText)}}, Cut: len(content) > maxText}
}

func hexPane(name string, content []byte) pane {
	return pane{Name: name, Tokens: []token{{Text: hex.Dump(content[:min(len(content), maxHex)])}}, Cut: len(content) > maxHex}
}

var jsonToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?|[\w.+-]+|[^"\w.+-]+`)

// readable indents JSON as text, so that every digit stays. What would grow too much stays as it is.
func readable(value operator.Bytes) string {
	if !value.IsText() {
		return ""
	}
	var indented bytes.Buffer
	if !indentable(value) || !operator.IsJSON(value) || json.Indent(&indented, value, "", "  ") != nil {
		return string(value)
	}
	return indented.String()
}

func indentable(document []byte) bool {
	depth, growth, quoted := 0, 0, false
	for i := 0; i < len(document); i++ {
		switch b := document[i]; {
		case b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case quoted:
		case b == '{' || b == '[':
			depth++
			growth += 1 + 2*depth
		case b == '}' || b == ']':
			depth--
			growth += 1 + 2*depth
		case b == ',' || b == ':':
			growth += 1 + 2*depth
		}
		if depth > maxIndentDepth || growth > maxIndentation {
			return false
		}
	}
	return true
}

func highlight(document string) (tokens []token) {
	for _, t := range jsonToken.FindAllString(document, -1) {
		class := ""
		switch {
		case t[0] == '"' && t[len(t)-1] == ':':
			class = "name"
		case t[0] == '"':
			class = "string"
		case strings.ContainsAny(t[:1], "-0123456789tfn"):
			class = "literal"
		}
		tokens = append(tokens, token{class, t})
	}
	return tokens
}

// inline shows a key or a header's value on one line.
func inline(b operator.Bytes) token {
	_, charset := text.Decode(b)
	switch {
	case b == nil:
		return token{"absent", "null"}
	case len(b) == 0:
		return token{"absent", "empty"}
	case charset == "":
		return token{"literal", text.Cut("0x"+hex.EncodeToString(b[:min(len(b), maxInline)]), maxInline)}
	}
	shown := text.Cut(string(b), maxInline)
	if isPlain(shown) {
		return token{"", shown}
	}
	return token{"literal", quote(shown)}
}

// mayBeCut reports whether the bytes can be too long for a line, where hex takes two characters for each.
func mayBeCut(b []byte) bool { return len("0x")+2*len(b) > maxInline }

// isPlain reports whether a line of a page shows all of s. It would hide line breaks, some spaces and unprintable characters.
func isPlain(s string) bool {
	return utf8.ValidString(s) && s == strings.Join(strings.Fields(s), " ") && !strings.ContainsFunc(s, isHidden)
}

func isHidden(r rune) bool { return !strconv.IsPrint(r) || isBlankLetter(r) }

// isBlankLetter finds what counts as printable and yet shows nothing, such as the Hangul filler.
func isBlankLetter(r rune) bool { return unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r) }

// quote writes s as Go would, and keeps a page from folding its spaces.
func quote(s string) string {
	quoted := strconv.Quote(s)
	if strings.ContainsFunc(quoted, isBlankLetter) {
		quoted = strconv.QuoteToASCII(s)
	}
	return strings.ReplaceAll(quoted, "  ", ` \x20`)
}

// verbatim escapes text so that a copy of it keeps each CR, which a browser would turn into LF.
// It labels each character that would not show. The label is the style sheet's work, so a copy has none.
func verbatim(s string) template.HTML {
	var labelled strings.Builder
	for _, r := range template.HTMLEscapeString(strings.ReplaceAll(s, "\x00", "␀")) { // a page cannot hold NUL
		if isHidden(r) && !strings.ContainsRune("\t\r\n", r) {
			fmt.Fprintf(&labelled, `<span data-code="%U">%c</span>`, r, r)
		} else {
			labelled.WriteRune(r)
		}
	}
	escaped := strings.NewReplacer("\r\n", "&#13;\n", "\r", "&#13;<br>").Replace(labelled.String())
	return template.HTML(escaped) //nolint:gosec // escaped above
}
