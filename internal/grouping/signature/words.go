package signature

import (
	"net/http"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// firstIdeograph is where the scripts begin that have no spaces between words.
const firstIdeograph = 0x2e80

func isAlphanumeric(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.IsMark(r)
}

func startsWord(r rune, s string) bool {
	if isAlphanumeric(r) {
		return true
	}
	next, _ := utf8.DecodeRuneInString(s[1:])
	return strings.ContainsRune(`_/\$`, r) && (isAlphanumeric(next) || next == '\\') || (r == '-' || r == '+') && unicode.IsDigit(next)
}

// cutWord splits after the word that s starts with. An address, a path or a time is one word.
func cutWord(s string) (word, rest string) {
	first, end := utf8.DecodeRuneInString(s)
	numeric := unicode.IsDigit(first)
	if first >= firstIdeograph && unicode.Is(unicode.Han, first) { // nothing shows where their words end
		return s[:end], s[end:]
	}
	for i := end; i < len(s); {
		if b := s[i]; first < firstIdeograph && (isLower(toLower(b)) || isDigit(b)) {
			i, end, numeric = i+1, i+1, numeric || isDigit(b)
			continue
		} else if b == ' ' {
			break
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case isAlphanumeric(r) && (r >= firstIdeograph) == (first >= firstIdeograph) && (r < firstIdeograph || !unicode.Is(unicode.Han, r)):
			end, numeric = i+size, numeric || unicode.IsDigit(r)
		case r == ':' && hasAnyPrefix(s[i:], "://", `:\`):
			end = strings.IndexAny(s[i:]+" ", " \t\r\n\"')]>") + i
			return strings.TrimRight(s[:end], ".,:;"), s[len(strings.TrimRight(s[:end], ".,:;")):]
		case r == ':' && (numeric || endsInHexPair(s[:i]) || hasAnyPrefix(s[i:], "::") || s[i-1] == ':' || isPort(s[:i], s[i+1:])):
		case first == '/' && (r == '?' || r == '='):
		case r == '/' || r == '%' || r == '_':
			end = i + size
		case first < firstIdeograph && strings.ContainsRune(`-.@+'’\$&`, r):
		default:
			return s[:end], s[end:]
		}
		i += size
	}
	return s[:end], s[end:]
}

func endsInHexPair(s string) bool {
	last := s[strings.LastIndexByte(s, ':')+1:]
	return len(last) == 2 && isHex(last)
}

// isMojibake reports whether the word ends within a character of UTF-8 that was read as Latin-1, as in "Â£".
func isMojibake(w, rest string) bool {
	return rest != "" && rest[0] >= utf8.RuneSelf && hasAnySuffix(w, "Â", "Ã", "Ä", "Å", "â")
}

func isPort(host, rest string) bool {
	return rest != "" && isDigit(rest[0]) && strings.Contains(host, ".")
}

func (l *lexer) readWord(s string) (rest string) {
	w, rest := cutWord(s)
	if isMojibake(w, rest) {
		l.addValue()
		return strings.TrimLeftFunc(rest, func(r rune) bool { return r >= utf8.RuneSelf || isAlphanumeric(r) })
	}
	t := token{text: w, role: roleOf(w)}
	previous, assigned := l.before(1)
	shape := shapeOf(w)
	switch {
	case shape.digits > 0 && l.isCode(w, rest):
		t.kind, t.role = wording, isCode
		if isHTTPStatus(w) {
			t.kind = code
		}
	case t.role.is(unit) && len(l.tokens) > 0 && l.tokens[len(l.tokens)-1].kind == value && !hasAnyPrefix(rest, "=", " not"):
		l.spaced = false
		return rest
	case strings.HasPrefix(w, "HTTP/"):
		t.kind, t.role = wording, beforeStatus
	case previous.text == "constant" && shape.dots > 0: // the JVM appends the value that an enum lacks to its class
		l.add(token{text: w[:strings.LastIndexByte(w, '.')+1], kind: code})
		t.kind = value
	case previous.text == "index" && assigned && isIdentifier(w):
		t.kind = wording
	case t.role == 0 && shape.isValue(w), strings.HasPrefix(rest, "== ") || rest == "==":
		t.kind, rest = value, withoutPadding(rest)
	case strings.HasPrefix(rest, "="):
		t.kind = wording
	case l.continuesList():
		t.kind = value
		l.tokens[len(l.tokens)-2] = token{text: placeholder, kind: value}
	case previous.role.is(beforeName) && !previous.role.is(particle) && !assigned &&
		shape.capitals > 1 && shape.capitals+shape.marks == len(w):
		t.kind = name // branch NEW YORK
	case t.role.is(symptom|particle) && (!t.role.is(unit) || !isUpper(w[0])):
		t.kind = l.knownKind(t)
	case hasAnySuffix(w, "Exception", "Error"):
		t.kind = code
		if w != "KeyError" {
			t.role |= beforeStatus
		}
	case shape.capitals+shape.marks > 0 && isSymbolicCode(w) || assigned && previous.role.is(beforeText|beforeCode) && !l.spaced:
		t.kind, t.role = wording, t.role|symptom
	default:
		t.kind = l.guess(t, shape, previous, assigned)
		if t.kind == word && (previous.text == "to" || hasAnyPrefix(rest, " is missing", " is required", " must ")) { // a verb, a field
			t.kind = term
		}
	}
	if t.kind == value {
		l.addValue()
		if shape.slashes > 1 && strings.HasPrefix(rest, ": ") { // GET http://a/b: 404
			l.tokens[len(l.tokens)-1].role = beforeStatus
		}
		return rest
	}
	if shape.capitals+shape.marks > 0 && namesCode(w) {
		t.role |= beforeCode
	}
	l.add(t)
	return rest
}

// namesCode knows keys such as http_status and resultCode, but not postalCode.
func namesCode(key string) bool {
	qualifier := strings.TrimSuffix(strings.TrimSuffix(key, "_code"), "Code")
	isCode := qualifier != key && roleOf(qualifier[strings.LastIndexAny(qualifier, "_.")+1:]).is(qualifiesCode)
	return isCode || hasAnySuffix(key, "_status", "Status")
}

// continuesList reports whether the next word is an item of a list such as "tags=red,green".
func (l *lexer) continuesList() bool {
	n := len(l.tokens)
	return n >= 3 && !l.spaced && l.tokens[n-1].text == "," && l.tokens[n-2].kind <= name && l.tokens[n-3].text == "="
}

func (l *lexer) startsSentence() bool {
	return len(l.tokens) == 0 || l.tokens[len(l.tokens)-1].text == "."
}

// knownKind returns the kind of a word in the vocabulary.
func (l *lexer) knownKind(t token) kind {
	switch {
	case isUpper(t.text[0]) && len(l.tokens) > 0 && (len(t.text) == 2 || !isUpper(t.text[len(t.text)-1])):
		if t.role.is(symptom) {
			return term
		}
		return name
	case t.role.is(symptom) || strings.EqualFold(t.text, "not"):
		return wording
	}
	return link
}

// guess returns the kind of a word that is not in the vocabulary, by its shape and its place.
func (l *lexer) guess(t token, shape shape, previous token, assigned bool) kind {
	first, _ := utf8.DecodeRuneInString(t.text)
	isCamelCase := shape.humps > 0 && !hasAnyPrefix(t.text, "Mc", "Mac")
	capitalised, named := unicode.IsUpper(first), previous.role.is(beforeName)
	switch {
	case previous.role.is(beforeSchema) && (!capitalised || strings.Contains(t.text, ".")) && !assigned && t.role == 0:
		return wording
	case capitalised && !assigned && previous.kind == introduced:
		return introduced
	case capitalised && !assigned && previous.kind == name:
		return name
	case hasAnySuffix(t.text, "ed", "ing") && len(t.text) > 5:
		if named || capitalised && len(l.tokens) > 0 || strings.HasSuffix(t.text, "ing") {
			return term
		}
		return wording
	case assigned && !l.spaced:
		return name
	case isCamelCase && named:
		return word
	case isCamelCase:
		return term
	case named && capitalised && !previous.role.is(particle):
		return introduced
	case named, capitalised && t.role.is(unit), t.text == "true", t.text == "false":
		return name
	case shape.dots > 0 && shape.capitals == 0: // a host or a file
		return name
	case capitalised && !l.startsSentence():
		return name
	}
	return word
}

// isCode reports whether a word with digits is a code rather than an id or an amount.
func (l *lexer) isCode(w, rest string) bool {
	if hasAnyPrefix(w, "ORA-", "PLS-", "TNS-", "SQL", "HHH", "AMQ", "SRMSG", "AADSTS", "PGRST", "ERR") ||
		w[0] == 'E' && len(w) <= 6 && len(l.tokens) == 0 {
		return true
	}
	previous, _ := l.before(1)
	qualifier, _ := l.before(2)
	afterCode := previous.role.is(theWordCode) && l.meansErrorCode(qualifier)
	if afterCode || previous.role.is(beforeCode) || qualifier.text == "exited" && previous.text == "with" {
		digits := strings.TrimLeft(w, "-_ABCDEFGHIJKLMNOPQRSTUVWXYZ")
		isShort := len(digits) <= 5 || len(digits) == 6 && afterCode && qualifier.role.is(qualifiesCode)
		return isShort && !strings.ContainsAny(digits, ".:/-abcdefghijklmnopqrstuvwxyz") || len(w) == 10 && hasAnyPrefix(w, "0x8", "0x0000")
	}
	if !isHTTPStatus(w) || w < "400" {
		return false
	}
	status, _ := strconv.Atoi(w)
	reason, after := http.StatusText(status), strings.TrimLeft(rest, ` ("':-)`)
	next, _ := cutWord(after + " ")
	counts := strings.HasPrefix(rest, " ") && isLower(next[0]) && !roleOf(next).is(particle|symptom) // as in "returned 500 rows"
	introduced := previous.text == "" || previous.role.is(beforeStatus) || previous.text == "of" && qualifier.role.is(theWordCode)
	return introduced && !counts || reason != "" && strings.HasPrefix(after, reason) ||
		hasAnyPrefix(rest, " Client Error", " Server Error", " 4.", " 5.")
}

// meansErrorCode tells "exit code" and "code=" from "postal code".
func (l *lexer) meansErrorCode(qualifier token) bool {
	isKey := l.tokens[len(l.tokens)-1].isMark("=:") && !l.spaced
	return qualifier.kind != word && qualifier.kind != name || qualifier.role.is(qualifiesCode) || isKey
}

// withoutPadding drops what ends a value in base64.
func withoutPadding(rest string) string {
	if after := strings.TrimLeft(rest, "="); after == "" || after[0] == ' ' || after[0] == ',' {
		return after
	}
	return rest
}

func isHTTPStatus(w string) bool {
	return len(w) == 3 && '1' <= w[0] && w[0] <= '5' && isDigit(w[1]) && isDigit(w[2])
}

// isSymbolicCode knows names such as ECONNRESET, OUT_OF_STOCK and card_declined.
func isSymbolicCode(w string) bool {
	if hasAnyPrefix(w, "ECONN", "ETIMED", "ENO", "EACCES", "EPERM", "EPIPE", "EHOST", "ENET", "EADDR", "EISDIR", "EEXIST", "EMFILE") {
		return true
	}
	if !strings.Contains(w, "_") {
		return false
	}
	for part := range strings.SplitSeq(w, "_") {
		if roleOf(part).is(symptom) {
			return true
		}
	}
	return strings.ToUpper(w) == w
}
