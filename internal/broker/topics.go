package broker

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// CheckTopicName returns an error unless Kafka allows the name.
func CheckTopicName(topic string) error {
	if !legalName.MatchString(topic) || topic == "." || topic == ".." {
		return fmt.Errorf("%q is not a topic name: use at most 249 letters, digits, dots, _ and -", topic)
	}
	return nil
}

// CheckTopicPattern returns an error unless the pattern is a name, with * for any characters.
func CheckTopicPattern(pattern string) error {
	if !legalName.MatchString(strings.ReplaceAll(pattern, "*", "x")) {
		return fmt.Errorf("%q is not a topic pattern: use a name, with * for any characters", pattern)
	}
	return nil
}

// MatchTopic reports whether the pattern matches the topic, and what its first * stood for.
func MatchTopic(pattern, topic string) (star string, matched bool) {
	before, after, open := strings.Cut(pattern, "*")
	rest, matched := strings.CutPrefix(topic, before)
	if !open || !matched {
		return "", pattern == topic
	}
	for end := len(rest); end >= 0; end-- {
		if matched, _ := path.Match(after, rest[end:]); matched {
			return rest[:end], true
		}
	}
	return "", false
}

// MatchAnyTopic reports whether one of the patterns matches the topic.
func MatchAnyTopic(patterns []string, topic string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, topic)
		return matched
	})
}

// Selection is a set of topics that can grow.
type Selection struct {
	Patterns []string
	// Except matches no pattern. Neither does an internal topic.
	Except string
}

// Names returns the patterns that are plain names, and whether there are others.
func (s Selection) Names() (names []string, open bool) {
	names = slices.DeleteFunc(slices.Clone(s.Patterns), func(pattern string) bool { return strings.Contains(pattern, "*") })
	return names, len(names) < len(s.Patterns)
}

// Has reports whether the topic is selected.
func (s Selection) Has(topic string) bool {
	return slices.Contains(s.Patterns, topic) && !strings.Contains(topic, "*") ||
		topic != s.Except && !strings.HasPrefix(topic, "_") && CheckTopicName(topic) == nil && MatchAnyTopic(s.Patterns, topic)
}

// TopicPolicy limits where a report can make the service write and read.
type TopicPolicy struct {
	// Own are patterns for the error topics and the dead letter topic.
	Own []string
	// Allowed are patterns. Without any, all but the internal topics are allowed.
	Allowed []string
	// ErrorQueues are patterns for those of the JMS broker, if there is one.
	ErrorQueues []string
}

// CheckOn is Check for a topic or a queue of that cluster. A queue's name has no rules, and can follow its address and ::.
func (p TopicPolicy) CheckOn(cluster, topic string) error {
	if cluster != JMS || len(p.ErrorQueues) == 0 {
		return p.Check(topic)
	}
	names := append(strings.Split(topic, "::"), topic)
	switch {
	case topic == "":
		return errors.New("nothing names the queue that the message came from")
	case slices.ContainsFunc(names, func(name string) bool { return MatchAnyQueue(p.ErrorQueues, name) }):
		return fmt.Errorf("queue %s is an error queue", topic)
	case len(p.Allowed) > 0 && !slices.ContainsFunc(names, func(name string) bool { return MatchAnyQueue(p.Allowed, name) }):
		return fmt.Errorf("queue %s is not among the allowed topics", topic)
	}
	return nil
}

// plainInQueues takes from all but * the meaning that it has in package path.
var plainInQueues = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `?`, `\?`, "/", "\x00")

// MatchAnyQueue is MatchAnyTopic for names that can have any character.
func MatchAnyQueue(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(plainInQueues.Replace(pattern), strings.ReplaceAll(name, "/", "\x00"))
		return matched
	})
}

// Check says why the service may not resend to the topic, or read from it.
func (p TopicPolicy) Check(topic string) error {
	switch {
	case topic == "":
		return errors.New("the report names no topic that the message came from")
	case MatchAnyTopic(p.Own, topic):
		return fmt.Errorf("topic %s belongs to the Error Handling Service itself", topic)
	case len(p.Allowed) > 0 && !MatchAnyTopic(p.Allowed, topic):
		return fmt.Errorf("topic %s is not among the allowed topics", topic)
	case strings.HasPrefix(topic, "_") && !slices.Contains(p.Allowed, topic):
		return fmt.Errorf("topic %s is internal: to allow it, list it by name among the allowed topics", topic)
	}
	return CheckTopicName(topic)
}
