package signature

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ehs/ehs/internal/text"
)

const (
	maxTokens  = 64
	maxMessage = 4096
	maxNesting = 8
	// placeholder stands for data in a title.
	placeholder = "<*>"
)

// token is a word, a punctuation mark, or data.
type token struct {
	text string
	kind kind
	role role
	// spaced means that white space comes before it.
	spaced bool
}

func (t token) isMark(marks string) bool {
	return t.kind == punctuation && strings.IndexByte(marks, t.text[0]) >= 0
}

// lexer reads a message. What it leaves out of the tokens can still add its codes and symptoms to the site.
type lexer struct {
	tokens []token
	site   *hashSet
	spaced bool
	depth  int
}

// tokenize returns the tokens of the message's first line, and of one that explains it.
func tokenize(message string, site *hashSet) []token {
	l := lexer{tokens: make([]token, 0, 24), site: site}
	for rest := l.readLine(relevantPart(message)); rest != ""; {
		first := len(l.tokens)
		l.add(token{text: " ", kind: punctuation})
		rest = l.readLine(rest)
		if line := l.tokens[first+1:]; len(line) == 1 && line[0].kind == word && isLower(line[0].text[0]) {
			line[0].kind = code // validators print a field's name on a line of its own
		}
		if !explains(l.tokens[:first], l.tokens[first+1:]) {
			l.hide(first, symptom)
		}
	}
	if !slices.ContainsFunc(l.tokens, func(t token) bool { return t.kind > value && t.kind < code }) {
		l.readArguments(relevantPart(message))
	}
	tokens := withoutRepeats(l.tokens)
	return tokens[:min(len(tokens), maxTokens)]
}

// explains reports whether a later line gives the reason that the lines before it have announced.
func explains(before, line []token) bool {
	isReason := func(t token) bool {
		return t.kind == wording && t.role.is(symptom) || t.text == "must" || t.text == "is"
	}
	return len(before) > 0 && before[len(before)-1].text == ":" && slices.ContainsFunc(line, isReason)
}

// withoutRepeats keeps one of the equal items of a list, such as one complaint about each line of an order.
func withoutRepeats(tokens []token) []token {
	sameText := func(a, b token) bool { return a.text == b.text }
	for i := 1; i < min(len(tokens), 2*maxTokens); i++ {
		if !tokens[i].isMark(",;.") {
			continue
		}
		for n := min(i, len(tokens)-i-1); n >= 2; n-- {
			if slices.EqualFunc(tokens[i-n:i], tokens[i+1:i+1+n], sameText) {
				tokens, i = slices.Delete(tokens, i, i+1+n), i-1
				break
			}
		}
	}
	return tokens
}

// addCodes adds the codes of a cause's message to the site, and its words with one of the roles.
func addCodes(message string, site *hashSet, roles role) {
	l := lexer{tokens: make([]token, 0, 24), site: site}
	l.readLine(relevantPart(message))
	l.hide(0, roles)
}

// relevantPart ends before the row that PostgreSQL quotes, and before what Python says of a byte: both depend on the data.
func relevantPart(message string) string {
	message = strings.TrimSpace(text.Cut(message, maxMessage))
	if i := max(strings.Index(message, "Failing row contains"), strings.Index(message, "Fehlgeschlagene Zeile")); i > 0 {
		return strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(message[:i]), "Detail:"), "DETAIL:")
	}
	const undecodable = "can't decode byte"
	if i := strings.Index(message, undecodable); i >= 0 {
		return message[:i+len(undecodable)]
	}
	return message
}

// readLine reads up to a line break outside brackets, and returns what follows it.
func (l *lexer) readLine(s string) string {
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case isLower(toLower(s[0])):
			s = l.readWord(s)
		case r == ' ':
			l.spaced, s = true, s[1:]
		case r == '\n' && l.depth == 0:
			return s[size:]
		case unicode.IsSpace(r):
			l.spaced, s = true, s[size:]
		case strings.HasPrefix(s, placeholder):
			l.addValue()
			s = s[len(placeholder):]
		case r == '<' && len(s) > 1 && isDigit(s[1]): // part of an amount
			s = s[size:]
		case r >= utf8.RuneSelf && unicode.Is(unicode.Sc, r), r == '$' && l.spaced && !startsWord(r, s):
			l.addValue()
			s = s[size:]
		case r == '#' && len(s) > 1 && (isUpper(s[1]) || isDigit(s[1])) && (l.spaced || len(l.tokens) == 0): // order #AQASFC
			_, s = cutWord(s[1:])
			l.addValue()
		case closingQuotes(r) != "":
			s = l.readQuoted(s, r)
		case r == '(' || r == '[' || r == '{' || strings.HasPrefix(s, "#<"):
			s = l.readBracketed(s)
		case startsWord(r, s):
			s = l.readWord(s)
		default:
			l.add(token{text: s[:size], kind: punctuation})
			s = s[size:]
		}
	}
	return ""
}

func (l *lexer) add(t token) {
	t.spaced, l.spaced = l.spaced, false
	l.tokens = append(l.tokens, t)
}

// addValue adds data. Values in a row are one, with the marks and units between them: a list, a date, or an amount.
func (l *lexer) addValue() {
	start := len(l.tokens)
	for start > 0 && len(l.tokens)-start < 3 && joinsValues(l.tokens[start-1]) {
		start--
	}
	if start > 0 && l.tokens[start-1].kind == value {
		l.tokens, l.spaced = l.tokens[:start], false
		return
	}
	for n := len(l.tokens); n > start && l.tokens[n-1].kind == name && l.tokens[n-1].role.is(unit); n-- { // Mon Jan 2
		l.tokens, l.spaced = l.tokens[:n-1], l.tokens[n-1].spaced
	}
	l.add(token{text: placeholder, kind: value})
}

func joinsValues(t token) bool {
	return t.isMark(",;:-/>|.#") || t.kind == name && t.role.is(unit)
}

// hide drops the tokens from this one on. Their codes, and their words with one of the roles, go into the site.
func (l *lexer) hide(first int, roles role) {
	for _, t := range l.tokens[first:] {
		if t.kind == code || t.role.is(roles|isCode) && t.kind == wording {
			l.site.add(uint64(symbolOf(t).text()))
		}
	}
	l.tokens = l.tokens[:first]
}

// before returns the nth word before the next, across the marks that stand between a key and its value.
func (l *lexer) before(n int) (t token, assigned bool) {
	for i := len(l.tokens) - 1; i >= 0; i-- {
		t := &l.tokens[i]
		if t.isMark(`:=([#"`) {
			assigned = assigned || t.text == "=" || t.text == ":"
			continue
		}
		n--
		if n == 0 {
			return *t, assigned
		}
	}
	return token{kind: punctuation}, false
}

// render returns the tokens as a title, which names nobody.
func render(tokens []token) string {
	var title strings.Builder
	title.Grow(96)
	for i, t := range tokens {
		if t.kind == introduced {
			if i > 0 && tokens[i-1].kind == introduced {
				continue
			}
			t.text = placeholder
		}
		if t.spaced && i > 0 {
			title.WriteByte(' ')
		}
		title.WriteString(t.text)
	}
	return text.Title(title.String())
}
