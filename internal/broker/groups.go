package broker

import (
	"maps"
	"slices"
)

// GroupInfo is what a broker lists about a consumer group.
type GroupInfo struct {
	// Running means that it has members, or that the broker is too old to say.
	Running bool
	// SelfAssigned means that it has only ever had commits, as from consumers that assign their partitions themselves.
	SelfAssigned bool
	// Share means that it is a share group, which commits no offsets.
	Share bool
}

// Stamp is what a group says about itself in a commit. A group that writes one skips the resends of other services.
type Stamp struct {
	// TopicID names the topic that the offset belongs to. It may be empty.
	TopicID string
	// Service is the name whose resends the group accepts. It may be empty.
	Service string
}

// Subscriber is a consumer group on a topic.
type Subscriber struct {
	Group string
	// Stamps has each partition with a commit, and nil for one without a Stamp.
	Stamps map[int32]*Stamp
	// OwnClient means that it has no commit on the topic yet, but that its members run package consumer.
	OwnClient bool
}

// Skips reports whether the group is known to skip a resend for the service on that partition.
func (s Subscriber) Skips(service string, partition int32) bool {
	skips := func(stamp *Stamp) bool { return stamp != nil && stamp.Service != service }
	if stamp, committed := s.Stamps[partition]; committed {
		return skips(stamp)
	}
	return s.OwnClient || s.anyStamp(skips)
}

// Serves reports whether the group commits under the service's name.
func (s Subscriber) Serves(service string) bool {
	return service != "" && s.anyStamp(func(stamp *Stamp) bool { return stamp != nil && stamp.Service == service })
}

func (s Subscriber) anyStamp(test func(*Stamp) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.Stamps)), test)
}

// Offsets are a topic's, by partition.
type Offsets = map[int32]int64

// GroupPosition is where a consumer group stands on a topic.
type GroupPosition struct {
	// Committed lacks the partitions that the group has no valid offset for.
	Committed Offsets
	// Stamps are those of the commits that have one.
	Stamps map[int32]Stamp
	// TopicID is empty if it is unknown.
	TopicID string
	// Oldest are the first offsets, Stable those up to which every transaction is decided, and Ends those of the next records.
	Oldest, Stable, Ends Offsets
	// Leaderless are the partitions whose leader did not show these three.
	Leaderless []int32
	// Err is why the rest is missing.
	Err error
}

// Next returns the offset that the group reads next.
func (p GroupPosition) Next(partition int32) int64 {
	return max(p.Committed[partition], p.Oldest[partition])
}

// Lag returns the number of offsets that the group could read and has not committed.
func (p GroupPosition) Lag() (lag int64) {
	for partition, end := range p.Stable {
		lag += max(end-p.Next(partition), 0)
	}
	return lag
}
