// Package topics says which topics the service may touch.
package topics

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// CheckName returns an error unless Kafka allows the name.
func CheckName(topic string) error {
	if !legalName.MatchString(topic) || topic == "." || topic == ".." {
		return fmt.Errorf("%q is not a topic name: use at most 249 letters, digits, dots, _ and -", topic)
	}
	return nil
}

// CheckPattern returns an error unless the pattern is a name, with * for any characters.
func CheckPattern(pattern string) error {
	if !legalName.MatchString(strings.ReplaceAll(pattern, "*", "x")) {
		return fmt.Errorf("%q is not a topic pattern: use a name, with * for any characters", pattern)
	}
	return nil
}

// Policy limits where a report can make the service write and read.
type Policy struct {
	// Own are the error topics and the dead letter topic.
	Own []string
	// Allowed are patterns. Without any, all but the internal topics are allowed.
	Allowed []string
}

// Check says why the service may not resend to the topic, or read from it.
func (p Policy) Check(topic string) error {
	matches := func(pattern string) bool {
		matched, _ := path.Match(pattern, topic)
		return matched
	}
	switch {
	case slices.Contains(p.Own, topic):
		return fmt.Errorf("topic %s belongs to the Error Handling Service itself", topic)
	case len(p.Allowed) > 0 && !slices.ContainsFunc(p.Allowed, matches):
		return fmt.Errorf("topic %s is not among the allowed topics", topic)
	case strings.HasPrefix(topic, "_") && !slices.Contains(p.Allowed, topic):
		return fmt.Errorf("topic %s is internal: to allow it, list it by name among the allowed topics", topic)
	}
	return CheckName(topic)
}
