package signature

import (
	"slices"
	"strings"
)

// Callers are hashes of the frames on the way to a site, innermost first. There are none if the way does not matter.
type Callers []uint32

const maxCallers = 32

// Agree reports whether the ways never fork. One can have frames more, as after a release that adds a wrapper, or be cut short.
// Two ways that each have a frame of their own at one point come from two parts of a program.
func (c Callers) Agree(other Callers) bool {
	for i, j := 0, 0; i < len(c) && j < len(other); {
		extra, otherExtra := !slices.Contains(other, c[i]), !slices.Contains(c, other[j])
		switch {
		case extra && otherExtra:
			return false
		case extra:
			i++
		case otherExtra:
			j++
		default:
			i, j = i+1, j+1
		}
	}
	return true
}

// isAtFault reports whether the function has stumbled over a value, so that one fix cures it for all its callers.
// A function that throws on purpose, serves any purpose, or calls another system may only report the faults of its callers.
func isAtFault(thrower *frame, outer, root string) bool {
	if !hasStumbled(thrower, root) || isGeneric(thrower.name) {
		return false
	}
	// A database that rejects a row is not down: the value is wrong.
	isRejectedRow := containsAny(outer, "Integrity", "ConstraintViolation") || strings.Contains(root, " violates ")
	return isRejectedRow || !namesPeer(root) && (outer == root || !namesPeer(outer))
}

// hasStumbled reports whether the runtime or a library has thrown the exception, rather than the function itself.
func hasStumbled(thrower *frame, exception string) bool {
	return thrower.passive || containsAny(exception, "NullPointer", "NullReference", "CastException", "OutOfBounds", "IndexOutOfRange",
		"ArithmeticException", "DivideByZero", "System.OverflowException", "TypeError", "NoMethodError", "runtime error: ")
}

// plainName returns a function's name without its class, in lower case. A lambda has that of the function around it.
func plainName(function string) string {
	function = strings.TrimSuffix(strings.TrimSuffix(function, ".MoveNext"), "[...]")
	name := strings.TrimLeft(strings.TrimPrefix(function[strings.LastIndexAny(function, ".#")+1:], "lambda$"), "<_")
	if end := strings.IndexAny(name, "$>"); end > 0 {
		name = name[:end]
	}
	return strings.ToLower(name)
}

// isGeneric reports whether a function's name is that of a guard or a utility, or says nothing.
func isGeneric(function string) bool {
	name := plainName(function)
	return name == "" || hasAnyPrefix(name, "class:", "module", "main", "lambda",
		"require", "check", "ensure", "assert", "valid", "verify", "must", "expect", "guard", "not", "non", "fail", "raise", "throw",
		"get", "post", "put", "send", "publish", "call", "invoke", "request", "fetch", "query", "exec", "run", "do", "with", "retry", "try",
		"unwrap", "parse", "decode", "deserial", "convert", "read", "write", "load", "save", "render") ||
		containsAny(strings.ToLower(function), "util", "helper", "http", "json", "client")
}

// namesPeer reports whether an exception seems to be about a call to another system.
func namesPeer(heading string) bool {
	lower := []byte(heading[:min(len(heading), 200)])
	for i, b := range lower { // several times as fast as strings.ToLower
		lower[i] = toLower(b)
	}
	return containsAny(string(lower), "http", "status", "response", "request", "fetch", "network", "conn", "socket", "timeout", "timed out",
		"rpc", "sql", "unavailable", "gateway")
}
