package kafka

import (
	"errors"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/broker"
)

// probeName stands for a topic, or a part of its name, that does not exist.
const probeName = "ehs-probe"

// topicsAtStart are the topics that there were when a member first reached Kafka. They show which are newer, without any clock.
type topicsAtStart struct {
	matches []string
	// visible are the names that were missing, and the patterns under which no ACL could hide a topic.
	visible []string
}

func (m *member) recordTopicsAtStart(client *client) {
	if m.Bookmarks == nil || m.topicsAtStart.Load() != nil {
		return
	}
	matches, err := client.matching(broker.Selection{Patterns: m.Topics, Except: m.Except})
	if err != nil {
		return
	}
	found := topicsAtStart{matches: matches}
	for _, pattern := range m.Topics {
		// Kafka admits that a topic is missing only to those who may describe it.
		_, err := client.describe(client.LeastLoadedBroker(), strings.ReplaceAll(pattern, "*", probeName))
		switch {
		case errors.Is(err, sarama.ErrUnknownTopicOrPartition):
			found.visible = append(found.visible, pattern)
		case err == nil:
			found.matches = append(found.matches, pattern)
		case !refused(err):
			return
		}
	}
	m.topicsAtStart.Store(&found)
}

// createdSinceStart reports whether the topic is known to have been made while the member ran.
func (m *member) createdSinceStart(topic string) bool {
	start := m.topicsAtStart.Load()
	return start != nil && !slices.Contains(start.matches, topic) && broker.MatchAnyTopic(start.visible, topic)
}
