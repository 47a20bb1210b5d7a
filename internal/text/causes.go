package text

import (
	"regexp"
	"strings"
)

// Cause is one exception of a Java trace.
type Cause struct {
	Class, Message string
	// Trace is the trace from this exception on.
	Trace string
}

// maxCauses is far beyond any real chain.
const maxCauses = 100

var thrown = regexp.MustCompile(`^((?:[\pL_$][\pL\pN_$]*\.)+[\pL_$][\pL\pN_$]*|[\pL_$][\pL\pN_$]*(?:Exception|Error))(?:: ?|\s*$)`)

// Thrown splits the way Java prints an exception, "class: message". The class is empty if the text does not start with one.
func Thrown(s string) Cause {
	head, _, _ := strings.Cut(s, "\n")
	match := thrown.FindStringSubmatch(head)
	if match == nil {
		return Cause{Message: strings.TrimSpace(s)}
	}
	return Cause{Class: match[1], Message: strings.TrimSpace(s[len(match[0]):])}
}

// Causes returns the exceptions of a Java trace, outermost first.
func Causes(trace string) (causes []Cause) {
	for trace = strings.TrimSpace(trace); trace != "" && len(causes) < maxCauses; {
		own, rest, _ := strings.Cut(trace, "\nCaused by: ")
		heading, _, _ := strings.Cut(own, "\n\t")
		if cause := Thrown(heading); cause.Class != "" {
			cause.Trace = trace
			causes = append(causes, cause)
		}
		trace = rest
	}
	return causes
}

// SimpleName is the class without its package.
func (c Cause) SimpleName() string { return c.Class[strings.LastIndexByte(c.Class, '.')+1:] }
