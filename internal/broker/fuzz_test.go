package broker

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzPatterns(f *testing.F) {
	for _, seed := range [][2]string{
		{"*.DLT", "a.DLT.DLT"}, {"a*b*", "abab"}, {"*", "__consumer_offsets"}, {"*", "a/b"}, {"a", "a"},
		{"a*", "a*"}, {"[", "["}, {"*", ".."},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, topic string) {
		star, matched := MatchTopic(pattern, topic)
		if CheckTopicPattern(pattern) != nil {
			return
		}
		allowed, own := TopicPolicy{Allowed: []string{pattern}}.Check(topic) == nil, TopicPolicy{Own: []string{pattern}}.Check(topic) == nil
		if CheckTopicName(topic) != nil {
			if allowed || own {
				t.Errorf("%q is no name, but is allowed", topic)
			}
			return
		}
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, "(.*)") + "$").FindStringSubmatch(topic)
		if matched != (want != nil) || matched != MatchAnyTopic([]string{pattern}, topic) || len(want) > 1 && star != want[1] {
			t.Errorf("Match(%q, %q) = %q, %t, want %q", pattern, topic, star, matched, want)
		}
		selected := matched && (topic[0] != '_' || topic == pattern)
		if allowed != selected || own && matched || (Selection{Patterns: []string{pattern}}).Has(topic) != selected {
			t.Errorf("%q under %q: allowed is %t, and %t as our own", topic, pattern, allowed, own)
		}
	})
}
