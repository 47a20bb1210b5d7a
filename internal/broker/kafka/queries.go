package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/IBM/sarama"
)

// TopicID returns what tells a topic from an earlier one of its name, spelled as Kafka's tools do. It is empty before Kafka 2.8.
func (c *Cluster) TopicID(ctx context.Context, topic string) (string, error) {
	return call(ctx, c, topic, func(s *session) (string, error) { return s.topicID(topic, 0) })
}

// topicID asks the partition's leader, since the records come from there.
func (s *session) topicID(topic string, partition int32) (string, error) {
	var found *sarama.TopicMetadata
	err := s.askLeader(topic, partition, func(leader *sarama.Broker) (err error) {
		found, err = s.metadata(leader, topic)
		return err
	})
	if err != nil {
		return "", err
	}
	if !errors.Is(found.Err, sarama.ErrNoError) {
		return "", fmt.Errorf("topic %s: %w", topic, found.Err)
	}
	return formatTopicID(found.Uuid), nil
}

// offset returns a partition's oldest offset, or its last stable one.
func (c *Cluster) offset(ctx context.Context, topic string, partition int32, which int64) (int64, error) {
	return call(ctx, c, anyTopic, func(s *session) (offset int64, err error) {
		request := sarama.NewOffsetRequest(s.Config().Version)
		request.IsolationLevel = sarama.ReadCommitted
		request.AddBlock(topic, partition, which, 1)
		err = s.askLeader(topic, partition, func(leader *sarama.Broker) error {
			response, err := leader.GetAvailableOffsets(request)
			if err != nil {
				return err
			}
			block := response.GetBlock(topic, partition)
			if block == nil {
				return sarama.ErrIncompleteResponse
			} else if !errors.Is(block.Err, sarama.ErrNoError) {
				return block.Err
			}
			offset = block.Offset
			return nil
		})
		return offset, err
	})
}

// askLeader asks twice if need be, since the leader may have moved or closed an idle connection.
func (c *client) askLeader(topic string, partition int32, ask func(*sarama.Broker) error) error {
	for again := false; ; again = true {
		leader, err := c.Leader(topic, partition)
		if err != nil {
			return err
		}
		if err = ask(leader); err == nil {
			return nil
		}
		if _, answered := errors.AsType[sarama.KError](err); !answered {
			_ = leader.Close()
		}
		if stale := c.RefreshMetadata(topic); again || stale != nil {
			return errors.Join(err, stale)
		}
	}
}

// commit returns a group's committed offset, or -1, with its metadata.
func (c *Cluster) commit(ctx context.Context, group, topic string, partition int32) (*sarama.OffsetFetchResponseBlock, error) {
	return call(ctx, c, anyTopic, func(s *session) (*sarama.OffsetFetchResponseBlock, error) {
		admin, err := sarama.NewClusterAdminFromClient(s.Client)
		if err != nil {
			return nil, err
		}
		response, err := admin.ListConsumerGroupOffsets(group, map[string][]int32{topic: {partition}})
		if err != nil {
			return nil, fmt.Errorf("group %s: %w", group, errors.Join(err, s.RefreshCoordinator(group)))
		}
		block := response.GetBlock(topic, partition)
		if block == nil {
			return nil, sarama.ErrIncompleteResponse
		} else if !errors.Is(block.Err, sarama.ErrNoError) {
			return nil, fmt.Errorf("group %s on topic %s: %w", group, topic, block.Err)
		}
		return block, nil
	})
}
