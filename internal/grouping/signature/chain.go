package signature

import (
	"slices"
	"strings"
)

// exception is one of a trace's.
type exception struct {
	// heading is the line that names it. It has the class, and the first line of the message.
	heading, class, message string
	// laterLines are the rest of the message.
	laterLines string
	// thrower is the innermost of the application's frames, and place is its hash, or zero if there is none.
	thrower frame
	place   uint64
}

func (e *exception) wholeMessage() string {
	if e.laterLines == "" {
		return e.message
	}
	return e.message + "\n" + e.laterLines
}

// unwrap returns the message as it would be if the error had come without wrappers, and drops those of the application.
func (t *trace) unwrap(message string) string {
	if len(t.chain) == 0 {
		return message
	}
	first := &t.chain[0]
	if outer, found := strings.CutSuffix(message, t.wrapping); found && t.wrapping != "" && first.message != "" {
		if t.wrapping == first.heading || t.composite || t.aggregate && t.isUniform() {
			message = outer + first.message
		}
	}
	n := t.callersWrappers()
	if n == 0 {
		return message
	}
	for _, wrapper := range t.chain[:n] {
		addCodes(wrapper.message, t.site, 0)
	}
	t.chain, t.own.thrownAt = t.chain[n:], t.own.thrownAt[:0]
	for _, e := range t.chain {
		if e.place != 0 {
			t.own.thrownAt.add(e.place)
			t.own.thrower = e.thrower
		}
	}
	if outer, _, found := strings.Cut(message, first.message); found && first.message != "" {
		outer = strings.Replace(outer, first.class, t.chain[0].class, 1)
		return strings.Replace(outer, simpleName(first.class), simpleName(t.chain[0].class), 1) + t.chain[0].wholeMessage()
	}
	return message
}

// isUniform reports whether an aggregate's errors differ only in their data.
func (t *trace) isUniform() bool {
	first := &t.chain[0]
	return !slices.ContainsFunc(t.chain[1:], func(e exception) bool {
		if e.class != first.class || e.message == first.message {
			return e.class != first.class
		}
		general := generalise(templateOf(tokenize(first.message, new(hashSet))), templateOf(tokenize(e.message, new(hashSet))))
		return general.anchors() == 0 || general.count(wideSlot) > 0
	})
}

// callersWrappers counts the outer exceptions that callers threw on purpose around that of a function which is at fault.
// They say as little as those callers do.
func (t *trace) callersWrappers() int {
	inner := len(t.chain) - 1
	for inner > 0 && t.chain[inner].place == 0 {
		inner--
	}
	if t.aggregate || inner == 0 {
		return 0
	}
	thrower, n := &t.chain[inner].thrower, 0
	for i := range inner {
		e := &t.chain[i]
		if e.place == 0 {
			continue
		}
		if hasStumbled(&e.thrower, e.class) || e.thrower.hash() == thrower.hash() { // a handler has a fault of its own, or it is no caller
			break
		}
		n = i + 1
	}
	if n == 0 || !isAtFault(thrower, t.chain[n].heading, t.chain[len(t.chain)-1].heading) {
		return 0
	}
	return n
}

// isSyntaxError reports whether a parser of JSON or XML gave up within a document. Its words then depend on where the damage is.
// Text that is no such document at all, such as a proxy's error page, is another fault.
func (e *exception) isSyntaxError() bool {
	isParser := hasAnySuffix(e.class, "JsonParseException", "JsonEOFException", "JsonReaderException", "MalformedJsonException",
		"JSONDecodeError", "JSON::ParserError", ".XmlException", "SAXParseException", "ElementTree.ParseError") ||
		e.class == "SyntaxError" && strings.Contains(e.message, "JSON")
	return isParser && !containsAny(e.message, "Unexpected token", "Unexpected character", "Unrecognized token", "Non-standard token",
		"invalid start", "(char 0)", "at '<", "root level", "in prolog")
}

func simpleName(class string) string {
	return class[max(strings.LastIndexByte(class, '.'), strings.LastIndexByte(class, ':'))+1:]
}
