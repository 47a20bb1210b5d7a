package signature

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// closingQuotes returns the marks that can end a quotation which starts with this one.
func closingQuotes(opening rune) string {
	switch opening {
	case '"':
		return `"`
	case '\'':
		return "'"
	case '`':
		return "`'"
	case '“', '„':
		return "”“"
	case '‘', '‚':
		return "’‘"
	case '«', '»':
		return "»«"
	case '「':
		return "」"
	}
	return ""
}

// cutQuoted splits after the quotation that s starts with. One that is not closed, as in a message that was cut, runs to the end.
func cutQuoted(s string, opening rune) (quoted, rest string) {
	closing, start := closingQuotes(opening), utf8.RuneLen(opening)
	if strings.HasPrefix(s[start:], "['") { // Python puts a list of quotations in quotes
		if list, rest, found := strings.Cut(s[start:], "]'"); found && opening == '\'' {
			return list, rest
		}
	}
	if strings.HasPrefix(s, `"{"`) { // Spring puts a response's body in quotes, and does not escape those within
		if end := strings.Index(s, `}"`); end > 0 {
			return s[start : end+1], s[end+2:]
		}
	}
	for i := start; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		end := i + size
		if r == '\\' {
			end++
		} else if strings.ContainsRune(closing, r) && (end == len(s) || !isLower(toLower(s[end]))) { // not the one in O'Brien
			return s[start:i], s[end:]
		}
		i = end
	}
	return s[start:], ""
}

// readQuoted takes a quotation for data, unless the words around it say otherwise.
func (l *lexer) readQuoted(s string, opening rune) (rest string) {
	quoted, rest := cutQuoted(s, opening)
	whole, quoted := s[:len(s)-len(rest)], strings.TrimSpace(quoted)
	previous, assigned := l.before(1)
	isIdentifier := isIdentifier(quoted)
	switch {
	case isIdentifier && (previous.role.is(beforeSchema) || l.continuesName() || hasAnyPrefix(rest, " is required", " must ", `."`)):
		l.add(token{text: withoutIndexes(whole), kind: wording, role: isCode})
	case isIdentifier && previous.role.is(beforeKey) && (!isUpper(quoted[0]) || strings.ToUpper(quoted) == quoted) &&
		!looksLikeValue(quoted):
		l.add(token{text: whole, kind: word})
	case previous.role.is(beforeCode|theWordCode) && len(quoted) <= 5 && l.depth < maxNesting,
		assigned && previous.role.is(beforeText) && !previous.role.is(beforeSchema) && l.depth < maxNesting:
		l.addMarks(`"`)
		l.readInside(quoted)
		l.addMarks(`"`)
	case hasAnyPrefix(quoted, "{", "GET ", "POST ", "PUT ", "PATCH ", "DELETE ") && l.depth < maxNesting: // a response's body, a request
		l.readInside(quoted)
	default:
		l.addValue()
	}
	return rest
}

// readArguments reads the sentence in a message that would be all data, such as (2006, 'it has gone away') or {'zip': ['is not valid']}.
func (l *lexer) readArguments(s string) {
	var key string
	for i := strings.IndexAny(s, `"'`); i > 0; i = strings.IndexAny(s, `"'`) {
		isArgument := s[i-1] == '[' || strings.Contains(s[:i], "(") // rather than a record's member, or a missing key
		var quoted string
		quoted, s = cutQuoted(s[i:], rune(s[i]))
		if isArgument && isSentence(quoted) {
			l.tokens = slices.DeleteFunc(l.tokens, func(t token) bool { return t.kind != code })
			if key != "" {
				l.add(token{text: key, kind: wording, role: isCode})
			}
			if len(l.tokens) > 0 {
				l.addMarks(":")
			}
			l.spaced = true
			l.readInside(strings.ReplaceAll(quoted, `\"`, `"`))
			return
		}
		if strings.HasPrefix(s, ":") && isIdentifier(quoted) {
			key = quoted
		}
	}
}

func isSentence(s string) bool {
	words := strings.Fields(s)
	return len(words) >= 3 && slices.ContainsFunc(words, func(w string) bool { return roleOf(w).is(particle | symptom) })
}

// isIdentifier reports whether s can name a part of a program. A long number in it would be data.
func isIdentifier(s string) bool {
	digits := 0
	for _, r := range withoutIndexes(s) {
		if unicode.IsDigit(r) {
			digits++
		} else if !unicode.IsLetter(r) && !strings.ContainsRune("_.$()[]?!", r) {
			return false
		}
	}
	return s != "" && !isDigit(s[0]) && digits <= 2
}

// withoutIndexes turns items[4].price into items[].price.
func withoutIndexes(path string) string {
	if strings.Contains(path, "[") {
		return withoutDigits(path)
	}
	return path
}

// continuesName reports whether the next token is a further part of a name such as "SHOP"."ORDERS".
func (l *lexer) continuesName() bool {
	n := len(l.tokens)
	return n >= 2 && !l.spaced && l.tokens[n-1].text == "." && l.tokens[n-2].role.is(isCode)
}

func (l *lexer) readInside(s string) {
	l.depth++
	l.readLine(s)
	l.depth--
}

// cutBracketed splits after the bracket that s starts with, or at the end.
func cutBracketed(s string, opening, closing byte) (inside, rest string) {
	depth := 0
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '"':
			if _, after := cutQuoted(s[i:], '"'); after != "" {
				i = len(s) - len(after) - 1
			}
		case opening:
			depth++
		case closing:
			depth--
			if depth == 0 {
				return s[1:i], s[i+1:]
			}
		}
	}
	return s[1:], ""
}

// readBracketed takes lists, rows and objects for data.
func (l *lexer) readBracketed(s string) (rest string) {
	s = strings.TrimPrefix(s, "#") // Ruby's #<Order …>
	opening := s[:1]
	closing := string(")]}>"[strings.Index("([{<", opening)])
	inside, rest := cutBracketed(s, opening[0], closing[0])
	start, spaced := len(l.tokens), l.spaced
	isKeysValue := opening == "(" && start > 1 && l.tokens[start-1].text == "=" && l.tokens[start-2].kind != wording // Key (id)=(7)
	if opening == "<" || isKeysValue || l.depth >= maxNesting {
		l.addValue()
		return rest
	}
	l.add(token{text: opening, kind: punctuation})
	if opening == "{" {
		l.readMembers(inside)
	} else {
		l.readInside(inside)
	}
	switch content := l.tokens[start+1:]; {
	case opening == "(" && spaced && start > 0 && l.tokens[start-1].text == ".": // an aside, or one error of an aggregate
		l.hide(start, symptom)
	case opening == "{" && len(content) == 0, opening != "{" && isData(content, opening, spaced):
		l.hide(start, 0)
		l.spaced = spaced
		l.addValue()
	default:
		l.spaced = false
		l.add(token{text: closing, kind: punctuation})
	}
	return rest
}

// isData reports whether what stands in brackets is a list or a row rather than a remark.
func isData(content []token, opening string, spaced bool) bool {
	commas, values := 0, 0
	for _, t := range content {
		switch t.text {
		case ",":
			commas++
		case placeholder:
			values++
		case "{":
			return false // an error's body
		}
	}
	isRemark := slices.ContainsFunc(content, func(t token) bool { return t.kind >= term && t.kind <= code && t.text != "null" })
	hasWords := slices.ContainsFunc(content, func(t token) bool { return t.kind > value && t.kind <= code })
	return commas >= 2 || !isRemark && (commas > 0 || values > 0 || spaced && !hasWords || opening == "[" && len(content) != 1)
}

// readMembers reads those members of a JSON object, at any depth, that describe an error.
func (l *lexer) readMembers(s string) {
	start := len(l.tokens)
	for {
		i := strings.IndexFunc(s, func(r rune) bool { return r == '"' || r == '\'' || unicode.IsLetter(r) })
		if i < 0 {
			return
		}
		var key, member, quote string
		if s[i] == '"' || s[i] == '\'' {
			key, s = cutQuoted(s[i:], rune(s[i]))
		} else {
			key, s = cutWord(s[i:])
		}
		s = strings.TrimLeft(s, " ")
		if !hasAnyPrefix(s, ":", "=") {
			continue
		}
		s = strings.TrimLeft(s[1:], " \r\n\t")
		role, isField := roleOf(key), key == "field" || (key == "path" || key == "loc") && strings.HasPrefix(s, "[")
		switch {
		case isField && strings.HasPrefix(s, "["):
			member, s = cutBracketed(s, '[', ']')
			member = "[" + member + "]"
		case role.is(beforeText) && hasAnyPrefix(s, `"`, "'"):
			member, s = cutQuoted(s, rune(s[0]))
			quote = `"`
		case role.is(beforeCode|beforeText) && s != "" && isDigit(s[0]):
			member = s[:len(s)-len(strings.TrimLeft(s, "0123456789"))]
		default:
			continue
		}
		if len(l.tokens) > start {
			l.addMarks(",")
		}
		l.add(token{text: `"` + key + `"`, kind: wording, role: role})
		l.addMarks(":" + quote)
		if isField {
			l.add(token{text: withoutDigits(strings.Join(strings.Fields(member), "")), kind: wording, role: isCode})
		} else {
			l.readInside(member)
		}
		l.addMarks(quote)
	}
}

func (l *lexer) addMarks(marks string) {
	for i := range len(marks) {
		l.add(token{text: marks[i : i+1], kind: punctuation})
	}
}
