package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/broker"
)

// anyTopic names the session for questions about many topics, which would otherwise need a client each.
const anyTopic = ""

// topicInfo is what a broker knows of a topic.
type topicInfo struct {
	partitions int32
	// id is as TopicID returns it.
	id string
}

func (s *session) info() (topicInfo, error) {
	info, err := s.describe(s.LeastLoadedBroker(), s.topic)
	s.located.Store(err == nil)
	return info, err
}

// LeastLoadedBroker takes the topic's leaders in turn, once they are known.
// sarama's own would wait for, and may pick, a hung broker that the topic does not need.
func (s *session) LeastLoadedBroker() *sarama.Broker {
	if s.located.Load() {
		return s.leaderOf(s.topic, s.turn.Add(1))
	}
	return s.client.LeastLoadedBroker()
}

// describe asks the broker afresh, since the topic may have been deleted or recreated.
// The client's own refresh would wait and retry for a missing topic, and hold up other callers.
func (c *client) describe(node *sarama.Broker, topic string) (topicInfo, error) {
	found, err := c.metadata(node, topic)
	if err != nil && node != nil {
		if err = c.RefreshMetadata(topic); err == nil { // tries every broker
			found, err = c.metadata(c.leaderOf(topic, 0), topic)
		}
	}
	switch {
	case err != nil:
	case !errors.Is(found.Err, sarama.ErrNoError):
		err = found.Err
	default:
		if cached, _ := c.Partitions(topic); len(cached) != len(found.Partitions) {
			err = c.RefreshMetadata(topic)
		}
	}
	if err != nil {
		return topicInfo{}, fmt.Errorf("topic %s: %w", topic, err)
	}
	partitions, err := c.Partitions(topic)
	return topicInfo{int32(len(partitions)), formatTopicID(found.Uuid)}, err //nolint:gosec // a partition number has 32 bits
}

// metadata returns what one broker says of the topic, which may be an error. It closes a connection that gives no such answer.
func (c *client) metadata(node *sarama.Broker, topic string) (*sarama.TopicMetadata, error) {
	if node == nil {
		return nil, sarama.ErrOutOfBrokers
	}
	request := sarama.NewMetadataRequest(c.Config().Version, []string{topic})
	request.AllowAutoTopicCreation = false
	response, err := node.GetMetadata(request)
	if err != nil || len(response.Topics) != 1 {
		_ = node.Close()
		return nil, cmp.Or(err, sarama.ErrIncompleteResponse)
	}
	return response.Topics[0], nil
}

// leaderOf returns the broker that leads the topic's partition whose turn it is, or else any.
func (c *client) leaderOf(topic string, turn uint64) *sarama.Broker {
	if led, _ := c.WritablePartitions(topic); len(led) > 0 {
		if leader, err := c.Leader(topic, led[turn%uint64(len(led))]); err == nil {
			return leader
		}
	}
	return c.LeastLoadedBroker()
}

func formatTopicID(id sarama.Uuid) string {
	if id == (sarama.Uuid{}) {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// matching returns the topics that the selection's patterns add to its names, in order.
func (c *client) matching(selection broker.Selection) (matches []string, err error) {
	names, open := selection.Names()
	if !open {
		return nil, nil
	}
	node := c.LeastLoadedBroker()
	if node == nil {
		return nil, sarama.ErrOutOfBrokers
	}
	response, err := node.GetMetadata(sarama.NewMetadataRequest(c.Config().Version, nil))
	if err != nil {
		_ = node.Close()
		return nil, errors.Join(sarama.ErrOutOfBrokers, err) // a new client tries the others
	}
	for _, topic := range response.Topics {
		if selection.Has(topic.Name) && !slices.Contains(names, topic.Name) {
			matches = append(matches, topic.Name)
		}
	}
	slices.Sort(matches)
	return matches, nil
}

// Topics returns the selection's names, and the topics that match its patterns now.
func (c *Cluster) Topics(ctx context.Context, selection broker.Selection) ([]string, error) {
	names, open := selection.Names()
	if !open {
		return names, nil
	}
	matches, err := call(ctx, c, anyTopic, func(s *session) ([]string, error) { return s.matching(selection) })
	return append(names, matches...), err
}

// CheckTopic returns nil if the topic exists and may be described.
func (c *Cluster) CheckTopic(ctx context.Context, topic string) error {
	_, err := call(ctx, c, topic, (*session).info)
	return err
}

// Compacted implements broker.Inspector.
func (c *Cluster) Compacted(ctx context.Context, topic string) (bool, error) {
	policy, err := c.CleanupPolicy(ctx, topic)
	return strings.Contains(policy, "compact"), err
}

// CleanupPolicy returns compact, delete or both.
func (c *Cluster) CleanupPolicy(ctx context.Context, topic string) (string, error) {
	return c.topicSetting(ctx, topic, "cleanup.policy")
}

// SizeLimit implements broker.Inspector.
func (c *Cluster) SizeLimit(ctx context.Context, topic string) (int, error) {
	limit, err := c.topicSetting(ctx, topic, "max.message.bytes")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(limit)
}

// topicSetting returns one of a topic's settings. It needs the right DESCRIBE_CONFIGS.
func (c *Cluster) topicSetting(ctx context.Context, topic, name string) (string, error) {
	return call(ctx, c, topic, func(s *session) (string, error) {
		admin, err := sarama.NewClusterAdminFromClient(s.Client)
		if err != nil {
			return "", err
		}
		resource := &sarama.ConfigResource{Type: sarama.TopicResource, Name: topic, ConfigNames: []string{name}}
		results, err := admin.DescribeConfigs([]*sarama.ConfigResource{resource}, sarama.DescribeConfigsOptions{})
		for _, result := range results {
			if result.ErrorCode != sarama.ErrNoError {
				err = result.ErrorCode
			}
			for _, entry := range result.Configs {
				if entry.Name == name {
					return entry.Value, nil
				}
			}
		}
		return "", fmt.Errorf("topic %s does not show %s: %w", topic, name, cmp.Or(err, errors.ErrUnsupported))
	})
}
