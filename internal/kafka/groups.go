package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/IBM/sarama"
)

// GroupInfo is what Kafka lists about a group.
type GroupInfo struct {
	// Running means that it has members, or that the broker is too old to say.
	Running bool
	Share   bool
}

// Groups returns the groups that may be described. It lists them, because
// describing a group of the new protocol (KIP-848) the usual way calls it dead.
func (c *Cluster) Groups(ctx context.Context) (map[string]GroupInfo, error) {
	return call(ctx, c, anyTopic, (*session).groups)
}

func (s *session) groups() (map[string]GroupInfo, error) {
	if _, err := s.RefreshController(); err != nil { // learns today's brokers
		return nil, err
	}
	request := &sarama.ListGroupsRequest{}
	if s.Config().Version.IsAtLeast(sarama.V2_6_0_0) {
		request.Version = 4
	}
	groups := map[string]GroupInfo{}
	for _, broker := range s.Brokers() {
		_ = broker.Open(s.Config()) // it may be open already
		response, err := broker.ListGroups(request)
		if err != nil {
			_ = broker.Close()
			return nil, err
		}
		if !errors.Is(response.Err, sarama.ErrNoError) {
			return nil, response.Err
		}
		for name, protocol := range response.Groups {
			state := response.GroupsData[name].GroupState
			groups[name] = GroupInfo{Running: state != "Empty" && state != "Dead", Share: protocol == "share"}
		}
	}
	return groups, nil
}

// Reader is a consumer group on a topic.
type Reader struct {
	Group string
	// stamps has each partition with a commit, and nil for one without a Stamp.
	stamps map[int32]*Stamp
	// ours means that it has no commit on the topic yet, but that its members run this module's client.
	ours bool
}

// Skips reports whether the group is known to skip a resend for the service on that partition.
func (r Reader) Skips(service string, partition int32) bool {
	skips := func(s *Stamp) bool { return s != nil && s.Service != service }
	if stamp, committed := r.stamps[partition]; committed {
		return skips(stamp)
	}
	return r.ours || slices.ContainsFunc(slices.Collect(maps.Values(r.stamps)), skips)
}

// Serves reports whether the group commits under the service's name.
func (r Reader) Serves(service string) bool {
	return service != "" && slices.ContainsFunc(slices.Collect(maps.Values(r.stamps)), func(s *Stamp) bool { return s != nil && s.Service == service })
}

// Readers returns, by topic, the groups that may be described and have committed an offset on it or subscribe to it.
func (c *Cluster) Readers(ctx context.Context) (map[string][]Reader, error) {
	return call(ctx, c, anyTopic, func(s *session) (map[string][]Reader, error) {
		groups, err := s.groups()
		if err != nil {
			return nil, err
		}
		byGroup, err := s.subscribers(groups)
		if err != nil {
			return nil, err
		}
		readers := map[string][]Reader{}
		for _, group := range slices.Sorted(maps.Keys(groups)) {
			committed, err := s.committed(group, nil)
			if err != nil && !Forbidden(err) || ctx.Err() != nil {
				return nil, errors.Join(err, ctx.Err())
			}
			for topic, ours := range byGroup[group] {
				if committed[topic] == nil {
					readers[topic] = append(readers[topic], Reader{Group: group, ours: ours})
				}
			}
			for topic, partitions := range committed {
				r := Reader{Group: group, stamps: map[int32]*Stamp{}}
				for partition, commit := range partitions {
					r.stamps[partition] = nil
					if stamp, stamped := ReadStamp(commit.Metadata); stamped {
						r.stamps[partition] = &stamp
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
func (s *session) subscribers(groups map[string]GroupInfo) (map[string]map[string]bool, error) {
	running := slices.DeleteFunc(slices.Collect(maps.Keys(groups)), func(name string) bool { return !groups[name].Running || groups[name].Share })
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
