package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/broker"
)

// Groups implements broker.Inspector. It lists them, because
// describing a group of the new protocol (KIP-848) the usual way calls it dead.
func (c *Cluster) Groups(ctx context.Context) (map[string]broker.GroupInfo, error) {
	return call(ctx, c, anyTopic, (*session).groups)
}

func (s *session) groups() (map[string]broker.GroupInfo, error) {
	if _, err := s.RefreshController(); err != nil { // learns today's brokers
		return nil, err
	}
	request := &sarama.ListGroupsRequest{}
	if s.Config().Version.IsAtLeast(sarama.V2_6_0_0) {
		request.Version = 4
	}
	groups := map[string]broker.GroupInfo{}
	for _, node := range s.Brokers() {
		_ = node.Open(s.Config()) // it may be open already
		response, err := node.ListGroups(request)
		if err != nil {
			_ = node.Close()
			return nil, err
		}
		if !errors.Is(response.Err, sarama.ErrNoError) {
			return nil, response.Err
		}
		for name, protocol := range response.Groups {
			state := response.GroupsData[name].GroupState
			groups[name] = broker.GroupInfo{
				Running: state != "Empty" && state != "Dead", SelfAssigned: protocol == "", Share: protocol == "share",
			}
		}
	}
	return groups, nil
}

// Subscribers implements broker.Inspector.
func (c *Cluster) Subscribers(ctx context.Context) (map[string][]broker.Subscriber, error) {
	return call(ctx, c, anyTopic, func(s *session) (map[string][]broker.Subscriber, error) {
		groups, err := s.groups()
		if err != nil {
			return nil, err
		}
		byGroup, err := s.subscribers(groups)
		if err != nil {
			return nil, err
		}
		readers := map[string][]broker.Subscriber{}
		for _, group := range slices.Sorted(maps.Keys(groups)) {
			committed, err := s.committed(group, nil)
			if err != nil && !forbidden(err) || ctx.Err() != nil {
				return nil, errors.Join(err, ctx.Err())
			}
			for topic, ours := range byGroup[group] {
				if committed[topic] == nil {
					readers[topic] = append(readers[topic], broker.Subscriber{Group: group, OwnClient: ours})
				}
			}
			for topic, partitions := range committed {
				r := broker.Subscriber{Group: group, Stamps: map[int32]*broker.Stamp{}}
				for partition, commit := range partitions {
					r.Stamps[partition] = nil
					if stamp, stamped := ReadStamp(commit.Metadata); stamped {
						r.Stamps[partition] = &stamp
					}
				}
				readers[topic] = append(readers[topic], r)
			}
		}
		return readers, nil
	})
}

// subscribers returns, by group and topic, whether all its members that subscribe run this module's client.
// Groups of the new protocol show no members this way.
func (s *session) subscribers(groups map[string]broker.GroupInfo) (map[string]map[string]bool, error) {
	var running []string
	for name, group := range groups {
		if group.Running && !group.Share {
			running = append(running, name)
		}
	}
	admin, err := sarama.NewClusterAdminFromClient(s.Client)
	if err != nil || len(running) == 0 {
		return nil, err
	}
	described, err := admin.DescribeConsumerGroups(running)
	byGroup := map[string]map[string]bool{}
	for _, group := range described {
		topics := map[string]bool{}
		for _, member := range group.Members {
			// Connect's workers, for one, form a group with metadata of another kind.
			if subscription, err := member.GetMemberMetadata(); group.ProtocolType == "consumer" && err == nil && subscription != nil {
				for _, topic := range subscription.Topics {
					ours, seen := topics[topic]
					topics[topic] = (ours || !seen) && member.ClientId == "ehs"
				}
			}
		}
		byGroup[group.GroupId] = topics
	}
	return byGroup, err
}
