package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/broker"
)

// Positions asks once for all of a group's offsets on the topics.
func (c *Cluster) Positions(ctx context.Context, group string, topics ...string) (map[string]broker.GroupPosition, error) {
	return call(ctx, c, anyTopic, func(s *session) (map[string]broker.GroupPosition, error) {
		positions, partitions := map[string]broker.GroupPosition{}, map[string][]int32{}
		for _, topic := range topics {
			info, err := s.describe(s.LeastLoadedBroker(), topic)
			positions[topic] = broker.GroupPosition{TopicID: info.id, Err: classify(err)}
			if err != nil && !refused(err) {
				return nil, err
			}
			for partition := range info.partitions {
				partitions[topic] = append(partitions[topic], partition)
			}
		}
		if len(partitions) == 0 {
			return positions, nil
		}
		committed, err := s.committed(group, partitions)
		if err != nil {
			return nil, err
		}
		// Read after the commits, so that a commit past the end must stem from before the topic was recreated.
		led := s.led(partitions)
		oldest := s.listOffsets(led, sarama.OffsetOldest, sarama.ReadUncommitted)
		stable := s.listOffsets(led, sarama.OffsetNewest, sarama.ReadCommitted)
		ends := s.listOffsets(led, sarama.OffsetNewest, sarama.ReadUncommitted)
		for topic, numbers := range partitions {
			p := broker.GroupPosition{
				TopicID: positions[topic].TopicID, Stamps: map[int32]broker.Stamp{},
				Committed: broker.Offsets{}, Oldest: broker.Offsets{}, Stable: broker.Offsets{}, Ends: broker.Offsets{},
			}
			for _, n := range numbers {
				at := topicPartition{topic, n}
				_, hasOldest := oldest[at]
				_, hasStable := stable[at]
				_, hasEnd := ends[at]
				if !hasOldest || !hasStable || !hasEnd {
					p.Leaderless = append(p.Leaderless, n)
					continue
				}
				p.Oldest[n], p.Stable[n], p.Ends[n] = oldest[at], stable[at], ends[at]
				if commit, found := committed[topic][n]; found && commit.Offset <= ends[at] {
					p.Committed[n] = commit.Offset
					if stamp, stamped := ReadStamp(commit.Metadata); stamped {
						p.Stamps[n] = stamp
					}
				}
			}
			positions[topic] = p
			if len(p.Leaderless) > 0 {
				// A leader may only have moved, and the next call should know.
				err = errors.Join(err, fmt.Errorf("topic %s, partitions %v: %w", topic, p.Leaderless, broker.ErrNoLeader),
					s.RefreshMetadata(topic))
			}
		}
		return positions, err
	})
}

// led leaves out the partitions without a leader, of which one would fail a request for all.
func (s *session) led(partitions map[string][]int32) map[string][]int32 {
	led := map[string][]int32{}
	for topic := range partitions {
		led[topic], _ = s.WritablePartitions(topic)
	}
	return led
}

// commits are a group's, by topic and partition.
type commits map[string]map[int32]*sarama.OffsetFetchResponseBlock

// committed returns the group's commits on the partitions or, given none, on all.
func (s *session) committed(group string, partitions map[string][]int32) (commits, error) {
	admin, err := sarama.NewClusterAdminFromClient(s.Client)
	if err != nil {
		return nil, err
	}
	response, err := admin.ListConsumerGroupOffsets(group, partitions)
	if errors.Is(err, sarama.ErrGroupIDNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("group %s: %w", group, err)
	}
	blocks := response.Blocks
	if len(response.Groups) > 0 {
		blocks = response.Groups[0].Blocks
	}
	all := commits{}
	for topic, byPartition := range blocks {
		for partition, block := range byPartition {
			if !errors.Is(block.Err, sarama.ErrNoError) {
				return nil, fmt.Errorf("group %s on topic %s: %w", group, topic, block.Err)
			}
			if block.Offset < 0 {
				continue
			}
			if all[topic] == nil {
				all[topic] = map[int32]*sarama.OffsetFetchResponseBlock{}
			}
			all[topic][partition] = block
		}
	}
	return all, nil
}

// listOffsets returns the offsets that the leaders show.
func (s *session) listOffsets(partitions map[string][]int32, which int64, isolation sarama.IsolationLevel) map[topicPartition]int64 {
	admin, err := sarama.NewClusterAdminFromClient(s.Client)
	if err != nil {
		return nil
	}
	request, shown := map[string]broker.Offsets{}, map[topicPartition]int64{}
	for topic, numbers := range partitions {
		request[topic] = broker.Offsets{}
		for _, partition := range numbers {
			request[topic][partition] = which
		}
	}
	results, _ := admin.ListOffsets(request, &sarama.ListOffsetsOptions{IsolationLevel: isolation})
	for topic, byPartition := range results {
		for partition, result := range byPartition {
			if result.Err == nil || errors.Is(result.Err, sarama.ErrNoError) {
				shown[topicPartition{topic, partition}] = result.Offset
			}
		}
	}
	return shown
}
